package agent

import (
	"bytes"
	"fmt"
)

// An excerpt is a writer that keeps the start and the end of what it is given.
type excerpt struct {
	headSize, tailSize int
	head, tail         []byte
	total              int64
}

func (e *excerpt) Write(p []byte) (int, error) {
	e.total += int64(len(p))
	n := min(len(p), e.headSize-len(e.head))
	e.head = append(e.head, p[:n]...)
	e.tail = append(e.tail, p[n:]...)
	if extra := len(e.tail) - e.tailSize; extra > 0 {
		e.tail = e.tail[:copy(e.tail, e.tail[extra:])]
	}
	return len(p), nil
}

func (e *excerpt) String() string {
	if missing := e.total - int64(len(e.head)+len(e.tail)); missing > 0 {
		return fmt.Sprintf("%s\n[%d bytes left out]\n%s", e.head, missing, e.tail)
	}
	return string(e.head) + string(e.tail)
}

// maxAgentLine bounds one line of an agent's log, which may hold a whole file or image.
const maxAgentLine = 64 << 20

// lines is a writer that hands on each whole line, and skips one that is too long.
type lines struct {
	each     func(line []byte)
	line     []byte
	skipping bool
}

func (l *lines) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		if l.skipping = l.skipping || len(l.line)+len(part) > maxAgentLine; !l.skipping {
			l.line = append(l.line, part...)
		}
		if part[len(part)-1] != '\n' {
			break
		}
		if !l.skipping {
			l.each(l.line)
		}
		l.line, l.skipping = l.line[:0], false
	}
	return len(p), nil
}

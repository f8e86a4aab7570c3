package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sark/sark/domain"
)

const (
	// maxPushHeader bounds all that precedes a push's pack.
	maxPushHeader = 1 << 20
	flushPacket   = "0000"
	branchRefs    = "refs/heads/"
)

// A push is the part of a receive-pack request that says what is to change. gitprotocol-pack(5) has its grammar.
type push struct {
	updates      []update
	capabilities []string
	options      []string
	// header is the bytes that were read, which are the ones to send on.
	header []byte
}

type update struct {
	ref     string
	deletes bool
}

// These take less than git's own parser does, so that it cannot read a line in another way.
var (
	shallowLine = regexp.MustCompile(`^shallow [0-9a-f]{40}\n?$`)
	commandLine = regexp.MustCompile(`^[0-9a-f]{40} ([0-9a-f]{40}) ([^\x00-\x20\x7f]+)(\x00[ -~]*)?\n?$`)
)

var errBadPush = errors.New("not a plain push")

// readPacket returns nil for a flush.
func readPacket(r io.Reader) ([]byte, error) {
	var digits [4]byte
	if _, err := io.ReadFull(r, digits[:]); err != nil {
		return nil, err
	}
	size, err := strconv.ParseUint(string(digits[:]), 16, 16)
	if err != nil || size == 0 {
		return nil, err
	} else if size <= 4 {
		return nil, errBadPush
	}
	packet := make([]byte, size-4)
	_, err = io.ReadFull(r, packet)
	return packet, err
}

func packet(text string) string { return fmt.Sprintf("%04x%s", len(text)+4, text) }

// readPush reads up to the pack, and no further. A signed push is an error, as its commands are elsewhere.
func readPush(body io.Reader) (p push, err error) {
	var header bytes.Buffer
	body = io.TeeReader(io.LimitReader(body, maxPushHeader), &header)
	for {
		line, err := readPacket(body)
		if err != nil {
			return p, err
		} else if line == nil {
			break
		}
		if len(p.updates) == 0 && shallowLine.Match(line) {
			continue
		}
		m := commandLine.FindStringSubmatch(string(line))
		if m == nil || m[3] != "" && len(p.updates) > 0 {
			return p, errBadPush
		}
		p.updates = append(p.updates, update{ref: m[2], deletes: strings.Trim(m[1], "0") == ""})
		p.capabilities = append(p.capabilities, strings.Fields(strings.TrimPrefix(m[3], "\x00"))...)
	}
	for p.asked("push-options") {
		line, err := readPacket(body)
		if err != nil {
			return p, err
		} else if line == nil {
			break
		}
		p.options = append(p.options, string(line))
	}
	p.header = header.Bytes()
	return p, nil
}

// asked matches as git does, for which a capability may have a value.
func (p push) asked(capability string) bool {
	return slices.ContainsFunc(p.capabilities, func(c string) bool { return c == capability || strings.HasPrefix(c, capability+"=") })
}

// objection says why the push may not go ahead, or is "". Options are refused since a server may give
// them any meaning, such as to skip a check.
func (p push) objection(by domain.Author) string {
	for _, u := range p.updates {
		if branch, ok := strings.CutPrefix(u.ref, branchRefs); !ok || !by.Owns(branch) {
			return fmt.Sprintf("sark lets this thread push only to the branches %[1]s and %[1]s-*", by.Branch)
		}
	}
	if len(p.options) > 0 {
		return "sark passes on no push options"
	}
	return ""
}

// rejection is the report in which git expects to hear that each ref was refused.
func (p push) rejection(reason string) string {
	lines := []string{packet("unpack ok\n")}
	for _, u := range p.updates {
		lines = append(lines, packet("ng "+u.ref[:min(len(u.ref), 1000)]+" "+reason+"\n"))
	}
	lines = append(lines, flushPacket)
	if !p.asked("side-band-64k") {
		return strings.Join(lines, "")
	}
	var banded strings.Builder
	for _, line := range lines {
		banded.WriteString(packet("\x01" + line))
	}
	return banded.String() + flushPacket
}

// pushed returns the last branch that the server's report says it has written, or "".
func (p push) pushed(report []byte) (branch string) {
	if p.asked("side-band-64k") {
		banded := bytes.NewReader(report)
		report = nil
		for line, err := readPacket(banded); err == nil && line != nil; line, err = readPacket(banded) {
			if line[0] == 1 {
				report = append(report, line[1:]...)
			}
		}
	}
	for _, u := range p.updates {
		if !u.deletes && bytes.Contains(report, []byte(packet("ok "+u.ref+"\n"))) {
			branch = strings.TrimPrefix(u.ref, branchRefs)
		}
	}
	return branch
}

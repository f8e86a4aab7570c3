package chaos

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sark/sark/internal/boattest"
)

// A manner is how the agent deals with an ask.
type manner int

const (
	// posts answers with a tool.
	posts manner = iota
	// silent leaves its answer for sark to recover.
	silent
	// edits posts a draft that takes two messages, shortens it, and replaces it with the answer.
	edits
	// uploads shares a file and reacts, and then posts.
	uploads
	// endless works until it is stopped.
	endless
)

const uploadName = "upload-"

// An ask is one message to the agent. Its text names it, and so does its answer's.
type ask struct {
	number int
	thread *thread
	manner manner
	work   time.Duration
	// cue, if set, is what an agent that edits waits for before its last edit.
	cue <-chan struct{}
	// wanted is how often it should run, and begun how often it has.
	wanted, begun atomic.Int32
	// uploaded counts the files that sark took.
	uploaded atomic.Int32
}

func (a *ask) text() string   { return "ask-" + strconv.Itoa(a.number) + "." }
func (a *ask) answer() string { return "answer-" + strconv.Itoa(a.number) + "." }
func (a *ask) file() string   { return uploadName + strconv.Itoa(a.number) + ".txt" }

var askPattern = regexp.MustCompile(`ask-(\d+)\.`)

// asksOf returns a run's new messages, leaving out its history.
func (l *lab) asksOf(run *boattest.Run) (asks []*ask) {
	_, messages, _ := strings.Cut(run.Prompt, "\n<message ")
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, match := range askPattern.FindAllStringSubmatch(messages, -1) {
		n, _ := strconv.Atoi(match[1])
		asks = append(asks, l.asks[n])
	}
	return asks
}

// agent answers all of a run's asks in one message, in the manner of the last. If a tool fails, it ends
// with the answer instead.
func (l *lab) agent(run *boattest.Run) {
	var (
		answers []string
		last    = &ask{}
		repeat  bool
	)
	for _, last = range l.asksOf(run) {
		repeat = last.begun.Add(1) > last.wanted.Load() || repeat
		answers = append(answers, last.answer())
	}
	answer, work := strings.Join(answers, " "), last.work
	switch {
	case last.manner == endless:
		work = time.Hour
	case repeat:
		work = patience / 4 // A real agent is slow enough for a stray run to be interrupted.
	}
	if run.Tool("Bash", map[string]any{"command": "make"}, func() error { pause(run, work); return nil }) != nil {
		return
	}
	if last.manner != silent && speak(run, last, answer) == nil {
		answer = "Done."
	}
	run.Say(answer)
}

func speak(run *boattest.Run, a *ask, answer string) error {
	switch a.manner {
	case edits:
		ts, err := draft(run, a)
		if err == nil {
			return update(run, ts, answer)
		}
		_ = run.Tool("Bash", map[string]any{"command": "make"}, nil) // It works on without its draft.
		return err
	case uploads:
		if err := os.WriteFile(filepath.Join(run.Box.Home, a.file()), []byte("results"), 0o600); err != nil {
			return err
		}
		if _, err := run.Call("slack_upload_file", map[string]any{"filename": a.file(), "path": a.file()}); err == nil {
			a.uploaded.Add(1)
		}
		_, _ = run.Call("slack_add_reaction", map[string]any{"name": "tada"})
	}
	return run.Post(answer)
}

const longDraft, shortDraft = "A long draft.\n\n", "Second-draft."

func draft(run *boattest.Run, a *ask) (ts string, err error) {
	shown := func(text string) {
		for tries := 100; tries > 0 && len(a.thread.Showing(text)) == 0 && pause(run, 50*time.Millisecond); {
			tries--
		}
	}
	result, err := run.Call("slack_post_message", map[string]any{"text": strings.Repeat(longDraft, 1000) + "Its end."})
	if err != nil {
		return "", err
	}
	shown("Its end.")
	ts = gjson.Get(result, "ts").Str
	if err := update(run, ts, shortDraft); err != nil {
		return "", err
	}
	if shown(shortDraft); a.cue != nil {
		select {
		case <-a.cue:
		case <-run.Done():
		}
	}
	return ts, nil
}

func update(run *boattest.Run, ts, text string) error {
	_, err := run.Call("slack_update_message", map[string]any{"ts": ts, "text": text})
	return err
}

// pause reports whether the run outlasted the wait.
func pause(run *boattest.Run, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-run.Done():
		return false
	}
}

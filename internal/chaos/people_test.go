package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sark/sark/internal/boattest"
	"github.com/sark/sark/internal/slacktest"
)

const person = "U0ANN"

// A thread is a Slack thread and the person in it. Each has a channel to itself, and shares it with its forks.
type thread struct {
	*slacktest.Thread
	lab  *lab
	dice *rand.Rand
	asks []*ask
	// last is the newest ask's message.
	last slacktest.Message
	// forks is how many were asked for.
	forks int
}

// newThread returns one that is yet to be started.
func (l *lab) newThread() *thread {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.threads)
	t := &thread{Thread: l.slack.Thread(fmt.Sprintf("C%05d", n)), lab: l, dice: dice(n + 100)}
	l.threads = append(l.threads, t)
	return t
}

// ask returns once sark has acknowledged the message.
func (t *thread) ask(m manner, work time.Duration, files ...*slacktest.File) *ask {
	return t.send(&ask{manner: m, work: work}, files...)
}

func (t *thread) send(a *ask, files ...*slacktest.File) *ask {
	l := t.lab
	a.thread = t
	a.wanted.Store(1)
	l.mu.Lock()
	a.number, l.asks = len(l.asks), append(l.asks, a)
	l.mu.Unlock()
	t.asks = append(t.asks, a)
	t.last = t.Write(slacktest.Message{User: person, Text: slacktest.Mention + " " + a.text(), Files: files})
	for _, event := range l.slack.Events(t.last) {
		l.slack.Deliver(event)
	}
	return a
}

func (t *thread) askBriefly(m manner, files ...*slacktest.File) *ask {
	return t.ask(m, upTo(t.dice, time.Second), files...)
}

func (t *thread) react(emoji string) { t.lab.slack.React(person, emoji, t.last) }

func (t *thread) answered(a *ask) bool { return len(t.Showing(a.answer())) >= int(a.wanted.Load()) }

// statuses counts the turns that Slack shows as under way, and as over.
func (t *thread) statuses() (going, over int) {
	for _, m := range t.Showing("") {
		if actions := m.Actions(); slices.Contains(actions, "stop") {
			going++
		} else if slices.Contains(actions, "rerun") {
			over++
		}
	}
	return going, over
}

func (t *thread) boxes() []*boattest.Box {
	return slices.DeleteFunc(t.lab.boat.Boxes(), func(x *boattest.Box) bool { return x.Env()["SLACK_THREAD_TS"] != t.TS })
}

// finish has a turn of one message run to its end, and reports whether it did. The controls act on that.
func (t *thread) finish() bool {
	if len(t.asks) > 0 {
		if before := t.asks[len(t.asks)-1]; before.manner != endless && !t.lab.await(func() bool { return t.answered(before) }) {
			return false
		}
	}
	a := t.askBriefly(posts)
	return t.lab.await(func() bool { return t.answered(a) && t.marked("white_check_mark") })
}

// marked reports whether the newest ask's turn has ended in a way, as far as Slack can show it. A mark is
// a courtesy, which a fault may cost, so a box that was archived will do.
func (t *thread) marked(emoji string) bool {
	return slices.Contains(t.lab.slack.Current(t.last).Reactions, emoji) || t.archived()
}

func (t *thread) archived() bool {
	return !slices.ContainsFunc(t.boxes(), func(x *boattest.Box) bool { return x.State() != "archived" })
}

// An act is something that a person does in a thread. It has a weight among the others.
type act struct {
	weight int
	do     func(*thread)
}

var upload = act{4, func(t *thread) { t.askBriefly(uploads) }}

var acts = []act{
	{50, func(t *thread) { t.askBriefly(posts) }},
	{20, func(t *thread) { t.ask(silent, 0) }},
	{4, func(t *thread) { t.ask(posts, 4*time.Second) }},
	{4, func(t *thread) { t.askBriefly(edits) }},
	upload,
	{4, func(t *thread) { t.askBriefly(posts, &slacktest.File{Name: "notes.txt", Content: []byte("notes")}) }},
	// Boat takes a file of this size in pieces. It is too heavy for the storm.
	{0, func(t *thread) {
		t.askBriefly(posts, &slacktest.File{Name: "data.bin", Stub: true, Content: make([]byte, 3<<20+1)})
	}},
	{4, (*thread).chatThenAsk},
	{3, (*thread).watchAndStop},
	{2, (*thread).rerun},
	{2, (*thread).archiveAndResume},
	{1, (*thread).fork},
}

func (t *thread) anyAct() {
	total := 0
	for _, a := range acts {
		total += a.weight
	}
	n := t.dice.IntN(total)
	for _, a := range acts {
		if n -= a.weight; n < 0 {
			a.do(t)
			return
		}
	}
}

func (t *thread) chatThenAsk() {
	t.Say(person, "<@U0BEN> have you seen this?")
	t.askBriefly(posts)
}

func (t *thread) watchAndStop() {
	if !t.finish() {
		return
	}
	a := t.ask(endless, 0)
	t.lab.await(func() bool { return a.begun.Load() > 0 })
	t.react("desktop_computer")
	t.Say(person, slacktest.Mention+" stop")
	t.lab.await(func() bool { return t.marked("black_square_for_stop") })
	t.askBriefly(posts)
}

func (t *thread) rerun() {
	if !t.finish() {
		return
	}
	a := t.asks[len(t.asks)-1]
	a.wanted.Add(1)
	t.react("recycle")
	t.lab.await(func() bool { return t.answered(a) })
}

func (t *thread) archiveAndResume() {
	if t.finish() {
		t.react("zzz")
		t.lab.await(t.archived)
		t.askBriefly(posts)
	}
}

func (t *thread) fork() {
	if !t.finish() {
		return
	}
	t.forks++
	t.react("fork_and_knife")
	l := t.lab
	if !l.await(func() bool { return len(l.slack.Threads(t.Channel)) > t.forks }) {
		return
	}
	fork := &thread{Thread: l.slack.Threads(t.Channel)[t.forks], lab: l, dice: t.dice}
	l.await(func() bool { return len(fork.boxes()) > 0 })
	fork.askBriefly(posts)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forks = append(l.forks, fork)
}

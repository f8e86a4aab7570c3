package chaos

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sark/sark/internal/boattest"
)

// What is counted. All but the last must be zero.
const (
	lostMessages    = "lost messages"
	lostAnswers     = "lost answers"
	repeatedAnswers = "repeated answers"
	repeatedRuns    = "repeated runs"
	overlappingRuns = "overlapping runs"
	leakedBoxes     = "leaked boxes"
	stuckThreads    = "stuck threads"
	undone          = "frozen sends undone"
)

var counted = []string{lostMessages, lostAnswers, repeatedAnswers, repeatedRuns, overlappingRuns, leakedBoxes, stuckThreads, undone}

// A tally has the cases of each count.
type tally map[string][]string

func (c tally) add(count string, n int, format string, args ...any) {
	for range n {
		c[count] = append(c[count], fmt.Sprintf(format, args...))
	}
}

// judge ends the faults and counts. It then asks each thread once more, and counts again.
func (l *lab) judge() result {
	l.people.Wait()
	l.wire.meddle(nil)
	l.awaitReplicas()
	threads := slices.Concat(l.threads, l.forks)
	counts := l.settle(threads)
	if counts.faults() == 0 { // Another message could mend what went wrong, and so hide it.
		for _, t := range threads {
			l.people.Go(func() { t.ask(posts, 0) })
		}
		l.people.Wait()
		counts = l.settle(threads)
	}
	for _, count := range counted {
		if cases := counts[count]; count != undone && len(cases) > 0 {
			l.t.Errorf("%d %s:\n%s", len(cases), count, strings.Join(cases[:min(len(cases), 5)], "\n"))
		}
	}
	return result{messages: len(l.asks), threads: len(threads), runs: len(l.boat.Runs()), counts: counts, notes: l.notes.String()}
}

// settle counts until all is well, or until things have stopped mending.
func (l *lab) settle(threads []*thread) tally {
	counts := l.count(threads)
	for fewest, since := counts.faults(), time.Now(); counts.faults() > 0 && time.Since(since) < patience/2; {
		sleep(l.ctx, sized(time.Second/4, time.Second))
		if counts = l.count(threads); counts.faults() < fewest {
			fewest, since = counts.faults(), time.Now()
		}
	}
	return counts
}

func (c tally) faults() (n int) {
	for count, cases := range c {
		if count != undone {
			n += len(cases)
		}
	}
	return n
}

// count asks sark nothing. It reads the doubles, and the wire for who sent what.
func (l *lab) count(threads []*thread) tally {
	counts := tally{}
	sends := locked(&l.wire.mu, func() []*call { return slices.Clone(l.wire.sends) })
	runs := l.countRuns(counts, sends)
	boxes := map[string][]*boattest.Box{}
	for _, x := range l.boat.Boxes() {
		ts := x.Env()["SLACK_THREAD_TS"]
		boxes[ts] = append(boxes[ts], x)
		if x.State() != "archived" || len(boxes[ts]) > 1 {
			counts.add(leakedBoxes, 1, "%s is %s, and is box %d of the thread %s", x.ID, x.State(), len(boxes[ts]), ts)
		}
	}
	shown := map[string]int{}
	for _, t := range threads {
		t.count(counts, runs, shown)
	}
	for _, t := range l.threads {
		forks := len(l.slack.Threads(t.Channel)) - 1
		counts.add(lostAnswers, t.forks-forks, "a fork of %s", t.ID())
		counts.add(repeatedAnswers, forks-t.forks, "a fork of %s", t.ID())
	}
	countPosts(counts, sends, shown)
	return counts
}

// countRuns returns how often each ask ran, less the runs that were undone.
func (l *lab) countRuns(counts tally, sends []*call) map[*ask]int {
	prompts, runs, overlaps := map[string]*call{}, map[*ask]int{}, l.boat.Overlaps()
	for _, c := range sends {
		if c.op == opPrompt {
			prompts[gjson.GetBytes(c.reply, "promptId").Str] = c
		}
	}
	for _, run := range l.boat.Runs() {
		asks, c := l.asksOf(run), prompts[run.ID]
		repeats := slices.ContainsFunc(asks, func(a *ask) bool { return runs[a] >= int(a.wanted.Load()) })
		cutShort := run.Status() == "interrupted" || run.Status() == "failed" // The latter if its box was archived first.
		if repeats && cutShort && c != nil && c.replica.frozeDuring(c) {
			if counts.add(undone, 1, "run %s", run.ID); c.overlapped {
				overlaps--
			}
			continue
		}
		for _, a := range asks {
			runs[a]++
		}
	}
	counts.add(overlappingRuns, overlaps, "a prompt reached a busy box")
	return runs
}

// count also adds to shown how many of the thread's messages have each key.
func (t *thread) count(counts tally, runs map[*ask]int, shown map[string]int) {
	var text strings.Builder
	files := map[string]int{}
	for _, m := range t.Messages() {
		if !m.Bot {
			continue
		}
		text.WriteString(m.Shown() + "\n")
		for _, f := range m.Files {
			files[f.Name]++
		}
		payload, _ := m.Metadata["event_payload"].(map[string]any)
		shown[fmt.Sprint(payload["key"])]++
	}
	for _, a := range t.asks {
		wanted, answers := int(a.wanted.Load()), strings.Count(text.String(), a.answer())
		counts.add(lostMessages, wanted-runs[a], "%s in %s", a.text(), t.ID())
		counts.add(repeatedRuns, runs[a]-wanted, "%s in %s", a.text(), t.ID())
		if a.manner != endless {
			counts.add(lostAnswers, wanted-answers, "%s in %s", a.answer(), t.ID())
		}
		counts.add(repeatedAnswers, answers-wanted, "%s in %s", a.answer(), t.ID())
		counts.add(lostAnswers, int(a.uploaded.Load())-files[a.file()], "%s in %s", a.file(), t.ID())
		counts.add(repeatedAnswers, files[a.file()]-wanted, "%s in %s", a.file(), t.ID())
	}
	if going, _ := t.statuses(); going > 0 || !t.answered(t.asks[len(t.asks)-1]) {
		counts.add(stuckThreads, 1, "%s shows %.2000q", t.ID(), strings.ReplaceAll(text.String(), longDraft, ""))
	}
}

// countPosts finds any message that was posted twice, even if one copy has gone. That is forgiven only
// where a frozen replica sent it.
func countPosts(counts tally, sends []*call, shown map[string]int) {
	posted := map[string]bool{}
	for _, c := range sends {
		if c.op == opPrompt {
			continue
		}
		form, _ := url.ParseQuery(string(c.body))
		key := gjson.Get(form.Get("metadata"), "event_payload.key").Str
		switch {
		case !posted[key]:
			posted[key] = true
		case c.replica.frozeDuring(c) && shown[key] <= 1:
			counts.add(undone, 1, "post %s", key)
		case c.op != opAnswer || shown[key] <= 1: // An answer that shows twice is counted already.
			counts.add(repeatedAnswers, 1, "%s, key %s, in %s", c.op, key, form.Get("channel"))
		}
	}
}

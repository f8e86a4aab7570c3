package bench

import (
	"time"

	"github.com/sark/sark/internal/slacktest"
)

// Each of the controls is timed from the person's act until its effect shows in Slack.
var controls = []operation{
	{"mention", everywhere, afterTurn("chat.postMessage", hello, func(c chat) { c.Ask(ann, quick) })},
	{"mention-in-new-thread", everywhere, func(w *world) sampler {
		return func() time.Duration {
			return w.untilShown("chat.postMessage", hello, func() { w.slack.Thread(fresh("C")).Ask(ann, quick) })
		}
	}},
	{"mention-after-500-replies", onBoat, func(w *world) sampler {
		return func() time.Duration {
			thread := w.slack.Thread(fresh("C"))
			for range 501 {
				thread.Write(slacktest.Message{User: ann, Text: "Has anyone seen why the build fails?"})
			}
			return w.untilShown("chat.postMessage", hello, func() { thread.Ask(ann, quick) })
		}
	}},
	{"stop-word", everywhere, duringTurn("chat.update", "Stopped", func(c chat) { c.Say(ann, "stop") })},
	{"stop-word-in-a-DM", onBoat, duringTurn("chat.update", "Stopped", func(c chat) { c.w.slack.Thread(c.Channel).Say(ann, "stop") })},
	{"stop-button", onBoat, duringTurn("chat.update", "Stopped", click("stop", ""))},
	{"stop-reaction", onBoat, duringTurn("chat.update", "Stopped", react("octagonal_sign"))},
	{"watch-button", everywhere, duringTurn("chat.postEphemeral", "http", click("watch", ""))},
	{"watch-reaction", onBoat, duringTurn("chat.postEphemeral", "http", react("desktop_computer"))},
	{"rerun-button", everywhere, afterTurn("chat.postMessage", hello, click("rerun", ""))},
	{"rerun-reaction", onBoat, afterTurn("chat.postMessage", hello, react("recycle"))},
	{"effort-menu", onBoat, afterTurn("chat.postMessage", hello, click("effort", "high"))},
	{"effort-reaction", onBoat, afterTurn("chat.postEphemeral", "effort", react("brain"))},
	{"fork-button", onBoat, afterTurn("chat.postEphemeral", "Forked", click("fork", ""))},
	{"fork-reaction", onBoat, afterTurn("chat.postEphemeral", "Forked", react("fork_and_knife"))},
	{"archive-button", onBoat, afterTurn("chat.postEphemeral", "Archiving", click("archive", ""))},
	{"archive-reaction", onBoat, afterTurn("chat.postEphemeral", "Archiving", react("zzz"))},
	{"choice-button", onBoat, func(w *world) sampler {
		return func() time.Duration {
			c := w.finishedChat()
			w.question(c.ID())
			c.shown = w.shown(c.Thread, "Which one?", 1)
			return w.untilShown("chat.postMessage", hello, func() { click("choose-1", "")(c) })
		}
	}},
}

// A chat is a Slack thread, with the message whose controls are used.
type chat struct {
	*slacktest.Thread
	w     *world
	shown slacktest.Message
}

func click(action, option string) func(chat) {
	return func(c chat) { c.w.slack.Click(ann, c.shown, action, option) }
}

func react(emoji string) func(chat) { return func(c chat) { c.w.slack.React(ann, emoji, c.shown) } }

func (w *world) untilShown(method, words string, act func()) time.Duration {
	taken, began := w.expect(method, words), time.Now()
	act()
	return taken().Sub(began)
}

// shown waits for the nth of the bot's messages with these words.
func (w *world) shown(thread *slacktest.Thread, words string, n int) slacktest.Message {
	w.Await(words+" to show", func() bool { return len(thread.Showing(words)) >= n })
	return thread.Showing(words)[n-1]
}

// turn takes a thread's nth turn, and returns its last status.
func (w *world) turn(thread *slacktest.Thread, n int) slacktest.Message {
	thread.Ask(ann, quick)
	w.shown(thread, hello, n)
	return w.shown(thread, "Re-run", n)
}

func (w *world) finishedChat() chat {
	thread := w.slack.Thread(fresh("C"))
	return chat{thread, w, w.turn(thread, 1)}
}

func afterTurn(method, words string, act func(chat)) func(*world) sampler {
	return func(w *world) sampler {
		return func() time.Duration {
			c := w.finishedChat()
			return w.untilShown(method, words, func() { act(c) })
		}
	}
}

func duringTurn(method, words string, act func(chat)) func(*world) sampler {
	return func(w *world) sampler {
		return func() time.Duration {
			thread := w.slack.Thread(fresh("D"))
			thread.Ask(ann, endless)
			c := chat{thread, w, w.shown(thread, "Watch", 1)}
			w.Running(c.ID())
			took := w.untilShown(method, words, func() { act(c) })
			if len(c.Showing("Stopped")) == 0 {
				c.Say(ann, "stop")
				w.shown(thread, "Stopped", 1)
			}
			return took
		}
	}
}

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/slacktest"
)

func TestSlackDelayedControlsSpareWhatWasAskedAfterThem(t *testing.T) {
	for _, emoji := range []string{"zzz", "octagonal_sign"} {
		t.Run(emoji, func(t *testing.T) {
			w := newSlackWorld(t)
			thread := w.slack.Thread("C1")
			w.hold("ask-a")
			root := thread.Ask(ann, "ask-a")
			first := w.run("ask-a")
			lift := w.slack.Inject(slacktest.Fault{Method: "users.info", Only: callWith(ben), Hang: true})
			w.slack.React(ben, emoji, root)
			next := thread.Ask(ann, "ask-b")
			w.Await("the next message to be queued", func() bool { return len(w.slack.Current(next).Reactions) > 0 })
			lift()
			w.once(thread, "ask-b")
			require.Equal(t, "interrupted", first.Status())
		})
	}
}

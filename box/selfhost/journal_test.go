package selfhost

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

func journalled(t *testing.T) *sandbox {
	b := &Backend{config: Config{DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}, hints: newHints(), ctx: t.Context()}
	s := b.newSandbox("bx_00000000000000000000", b.path("boxes", "bx_00000000000000000000"))
	require.NoError(t, os.MkdirAll(s.Dir, 0o700))
	s.link = &link{}
	_, err := s.openRun(box.Prompt{Marker: "run"})
	require.NoError(t, err)
	return s
}

// Whatever a sandbox reports, a run ends once, stays ended, and reads back as it stood.
func TestJournalTakesAnyEvents(t *testing.T) {
	t.Parallel()
	events := rapid.Custom(func(t *rapid.T) agent.Event {
		return agent.Event{
			Run: rapid.SampledFrom([]string{"run", "run", "run", "other"}).Draw(t, "run"),
			Seq: rapid.IntRange(-1, 30).Draw(t, "seq"),
			Type: rapid.SampledFrom([]string{
				agent.EventPrompt, agent.EventConversation, agent.EventToolCall, agent.EventToolFailed, agent.EventResponse, agent.EventEnd, "odd",
			}).Draw(t, "type"),
			Text:       rapid.String().Draw(t, "text"),
			Call:       rapid.SampledFrom([]*domain.ToolCall{nil, {Tool: "tool"}}).Draw(t, "call"),
			CallNumber: rapid.IntRange(-1, 3).Draw(t, "callNumber"),
			Status:     rapid.SampledFrom([]box.Status{"", box.Running, box.Finished, box.Failed}).Draw(t, "status"),
		}
	})
	rapid.Check(t, func(rt *rapid.T) {
		s := journalled(t)
		var final string
		for _, event := range rapid.SliceOf(events).Draw(rt, "events") {
			s.hear(nil, event)
			run := s.journal.latest
			require.Equal(rt, "run", run.id)
			require.Equal(rt, run.progress.Status != box.Running, run.ctx.Err() != nil, "the model is in reach just while the run is open")
			now, _ := json.Marshal(run.progress)
			if final == "" && run.progress.Status != box.Running {
				final = string(now)
			}
			require.Contains(rt, string(now), final)
		}
		reread := journal{path: s.journal.path}
		require.NoError(rt, reread.load(t.Context()))
		require.Equal(rt, s.journal.latest.progress, reread.latest.progress)
	})
}

func TestEventsArePagedAndBounded(t *testing.T) {
	t.Parallel()
	s := journalled(t)
	for seq := 1; seq < agent.MaxRunEvents+100; seq++ {
		s.hear(nil, agent.Event{Run: "run", Seq: seq, Type: agent.EventResponse})
	}
	count := 0
	for page := (box.EventPage{HasMore: true}); page.HasMore; {
		var err error
		page, err = s.b.Events(t.Context(), s.ID, box.EventQuery{Cursor: page.NextCursor})
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.Events), pageEvents)
		for _, event := range page.Events {
			require.Equal(t, fmt.Sprint("run-", count), event.ID)
			count++
		}
	}
	require.Equal(t, agent.MaxRunEvents, count)

	_, err := s.b.Events(t.Context(), s.ID, box.EventQuery{Cursor: "-1"})
	require.Equal(t, domain.Invalid, domain.CodeOf(err))
}

func TestAnEndIsAnnouncedUntilItIsPolled(t *testing.T) {
	t.Parallel()
	h := newHints()
	h.add("box", true)
	announced := 0
	require.Eventually(t, func() bool {
		ids, _ := h.take()
		announced += len(ids)
		return announced == 3
	}, runnerLimit, firstRepeat)
	h.seen("box")
	h.take()
	require.Empty(t, h.pending)
}

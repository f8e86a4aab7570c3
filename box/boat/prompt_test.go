package boat

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/boattest"
)

func TestPromptCarriesItsSettings(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{}, func(c *Config) { c.Model = "opus" })
	x := b.create(newSpec())
	first, second := b.start(x), b.start(x)
	require.NotEqual(t, first.Conversation, second.Conversation)

	prompt := box.Prompt{Text: "go", Effort: "high", Conversation: first.Conversation}
	_, err := b.Prompt(t.Context(), x.ID, prompt)
	require.NoError(t, err)
	got := x.Runs()[2]
	require.Equal(t, []string{claudeCode, "opus", "high", first.Conversation}, []string{got.Provider, got.Model, got.Effort, got.Conversation})

	x.LoseConversations()
	_, err = b.Prompt(t.Context(), x.ID, prompt)
	require.ErrorIs(t, err, box.ErrNoConversation)
}

func TestAPromptInDoubtIsSentOnceAndThenFound(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]boattest.Fault{
		"reply lost":   {LoseReply: true},
		"502 after":    {LoseReply: true, Status: http.StatusBadGateway},
		"500 before":   {Status: http.StatusInternalServerError},
		"request lost": {Drop: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, prompt := setup(t, boattest.Options{EventLag: 300 * time.Millisecond}), boxtest.NewPrompt("go")
			x := b.create(newSpec()) // leaves a connection to reuse, which is when Go repeats requests
			fault.Op = boattest.Prompt
			b.boat.Inject(fault)
			_, err := b.Prompt(t.Context(), x.ID, prompt)
			require.Equal(t, domain.Unsure, domain.CodeOf(err))
			require.Equal(t, 1, b.boat.Count(boattest.Prompt))

			run, found, err := b.FindRun(t.Context(), x.ID, prompt.Marker)
			require.NoError(t, err)
			require.Equal(t, fault.LoseReply, found)
			if found {
				require.Equal(t, []string{x.Runs()[0].ID, x.Runs()[0].Conversation}, []string{run.ID, run.Conversation})
			}
		})
	}
}

func TestFindRunWillNotDenyAPromptWhoseEventIsLate(t *testing.T) {
	t.Parallel()
	b, prompt := setup(t, boattest.Options{EventLag: time.Hour}), boxtest.NewPrompt("go")
	x := b.create(newSpec())
	_, err := b.Prompt(t.Context(), x.ID, prompt)
	require.NoError(t, err)
	_, _, err = b.FindRun(t.Context(), x.ID, prompt.Marker)
	require.Equal(t, domain.Unavailable, domain.CodeOf(err))
}

func TestInterruptTellsAnOutageFromAnArchivedBox(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{Agent: hold})
	x := b.create(newSpec())
	b.start(x)
	b.boat.Inject(boattest.Fault{Op: boattest.Interrupt, Times: 1, Status: http.StatusInternalServerError})
	require.Equal(t, domain.Unsure, domain.CodeOf(b.Interrupt(t.Context(), x.ID)))
	b.boat.Inject(boattest.Fault{Op: boattest.Interrupt, Times: 1, Status: http.StatusConflict, Code: "busy"})
	require.Equal(t, domain.Unavailable, domain.CodeOf(b.Interrupt(t.Context(), x.ID)))
	x.Archive()
	require.NoError(t, b.Interrupt(t.Context(), x.ID))
}

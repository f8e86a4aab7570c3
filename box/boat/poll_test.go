package boat

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/boattest"
)

// puppet starts a run whose agent the test plays, and which finishes on calling finish.
func (b bundle) puppet(x *boattest.Box) (run box.Run, agent *boattest.Run, finish func()) {
	agents, release := make(chan *boattest.Run, 1), make(chan struct{})
	b.boat.Set(func(o *boattest.Options) {
		o.Agent = func(run *boattest.Run) {
			agents <- run
			select {
			case <-release:
			case <-run.Done():
			}
		}
	})
	run = b.start(x)
	agent = <-agents
	return run, agent, func() { close(release); <-agent.Done() }
}

func (b bundle) poll(x *boattest.Box, run box.Run) box.Progress {
	b.t.Helper()
	progress, err := b.Poll(b.t.Context(), x.ID, run)
	require.NoError(b.t, err)
	return progress
}

func steps(agent *boattest.Run, n int) (summaries []string) {
	for i := range n {
		summaries = append(summaries, "step "+strconv.Itoa(i))
		_ = agent.Tool("Bash", object{"command": summaries[i]}, nil)
	}
	return summaries
}

func summaries(calls []domain.ToolCall) (all []string) {
	for _, call := range calls {
		all = append(all, call.Summary)
	}
	return all
}

func TestPollReportsWhatTheAgentDid(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	rapid.Check(t, func(t *rapid.T) {
		run, agent, finish := b.puppet(x)
		var want []string
		var answer string
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, 30), 0, 4).Draw(t, "steps between texts") {
			answer = "text " + strconv.Itoa(i)
			want = append(want, steps(agent, n+1)...)
			agent.Say("text ")
			if rapid.Bool().Draw(t, "poll") {
				progress := b.poll(x, run)
				require.Equal(t, box.Running, progress.Status)
				require.Equal(t, want, summaries(progress.Calls))
			}
			agent.Say(strconv.Itoa(i))
		}
		finish()
		progress := b.poll(x, run)
		require.Equal(t, box.Finished, progress.Status)
		require.Equal(t, want, summaries(progress.Calls))
		require.Equal(t, answer, progress.Answer)
	})
}

func TestPollIsOneRequestHoweverLongTheHistory(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	_, agent, finish := b.puppet(x)
	steps(agent, 1000)
	finish()

	run, agent, finish := b.puppet(x)
	before := b.boat.Count(boattest.Any)
	for range 10 {
		steps(agent, 10)
		b.poll(x, run)
	}
	finish()
	require.Len(t, b.poll(x, run).Calls, 100)
	require.Equal(t, 11, b.boat.Count(boattest.Any)-before)
}

func TestPollOfARunThatEndsBetweenItsPages(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	run, agent, finish := b.puppet(x)
	want := steps(agent, 5*pageSize)
	b.boat.Inject(boattest.Fault{
		Op: boattest.Events, Times: 1, Only: func(c boattest.Call) bool { return c.URL.Query().Has("cursor") },
		Before: func(boattest.Call) { agent.Say("the answer"); finish() },
	})
	progress := b.poll(x, run)
	require.Equal(t, "the answer", progress.Answer)
	require.Equal(t, want, summaries(progress.Calls))
}

func TestPollWaitsForEventsToSettle(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{SettleLag: time.Hour})
	x := b.create(newSpec())
	run, agent, finish := b.puppet(x)
	agent.Say("the answer")
	finish()
	b.await("a short next poll", func() bool { return b.poll(x, run).NextPoll == settlePoll })

	note := b.notes.recall(run.ID)
	note.settled = time.Now().Add(-time.Second)
	b.notes.keep(run.ID, note)
	progress := b.poll(x, run)
	require.Equal(t, box.Finished, progress.Status)
	require.Equal(t, "the answer", progress.Answer)
}

func TestPollNoticesABoxThatWentDown(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	for _, befall := range []func(*boattest.Box){(*boattest.Box).Archive, (*boattest.Box).Break} {
		x := b.create(newSpec())
		run, agent, _ := b.puppet(x)
		agent.Say("Let me look.")
		_ = agent.Tool("Bash", object{"command": "make"}, func() error { befall(x); return nil })
		progress := boxtest.Await(t, b, x.ID, run)
		require.Equal(t, box.Failed, progress.Status)
		require.Contains(t, progress.Error, "Boat stopped the sandbox")
		require.Empty(t, progress.Answer, "narration is no answer")
		require.True(t, progress.Calls[0].Failed)
	}
}

func TestPollsThatAreNeverHintedNoticeItToo(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{Agent: hold})
	x := b.create(newSpec())
	run := b.start(x)
	x.Cancel()
	for range quietPolls + 1 {
		require.Equal(t, box.Running, b.poll(x, run).Status)
		note := b.notes.recall(run.ID)
		note.onTime = time.Now()
		b.notes.keep(run.ID, note)
	}
	_, err := b.Poll(t.Context(), x.ID, run)
	require.ErrorIs(t, err, box.ErrGone)
}

func TestPollOfFailures(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	run, agent, _ := b.puppet(x)
	_ = agent.Tool("slack.slack_post_message", object{"text": "hi"}, func() error { return errors.New("refused") })
	agent.Fail("API Error: 529")
	progress := b.poll(x, run)
	require.Equal(t, "API Error: 529", progress.Error)
	require.Equal(t, []domain.ToolCall{{Tool: domain.ToolPost, Said: domain.Digest("hi"), Failed: true, At: progress.Calls[0].At}}, progress.Calls)

	run, agent, _ = b.puppet(x)
	agent.Fail("No conversation found with session ID: 1")
	_, err := b.Poll(t.Context(), x.ID, run)
	require.ErrorIs(t, err, box.ErrNoConversation)
}

func TestEventsCarryOnFromACursorThatVanished(t *testing.T) {
	t.Parallel()
	b := setup(t, boattest.Options{})
	x := b.create(newSpec())
	_, agent, finish := b.puppet(x)
	steps(agent, 2*pageSize+10)
	time.Sleep(2 * time.Millisecond) // timestamps are in milliseconds
	agent.Say("the ")
	var query box.EventQuery
	for more := true; more; {
		page, err := b.Events(t.Context(), x.ID, query)
		require.NoError(t, err)
		query.Cursor, more = page.NextCursor, page.HasMore
	}
	agent.Say("answer")
	finish()

	page, err := b.Events(t.Context(), x.ID, query)
	require.NoError(t, err)
	require.Len(t, page.Events, 1)
	require.Equal(t, "the answer", page.Events[0].Data["content"])
	_, err = b.Events(t.Context(), x.ID, box.EventQuery{Cursor: "nonsense"})
	require.Equal(t, domain.Invalid, domain.CodeOf(err))
}

func BenchmarkPoll(b *testing.B) {
	for _, calls := range []int{4, 2000} {
		b.Run(strconv.Itoa(calls)+" calls", func(b *testing.B) {
			bundle := setup(b, boattest.Options{})
			x := bundle.create(newSpec())
			run, agent, finish := bundle.puppet(x)
			steps(agent, calls)
			finish()
			for b.Loop() {
				bundle.poll(x, run)
			}
		})
	}
}

package selfhost_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/box/bwrap"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
)

const waitForGo = "touch began; until test -e go; do sleep 0.01; done; touch went; "

// serveUntilKilled is a service in a process of its own. It starts a run and prints its box and its id.
func serveUntilKilled(dataDir string) {
	check := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	backend, err := selfhost.New(selfhost.Config{DataDir: dataDir, Engine: bwrap.Engine{}, MCP: boxtest.NewMCP(), Provider: agent.Shell})
	check(err)
	id, err := backend.Create(ctx, box.Spec{Key: "killed"})
	check(err)
	check(backend.Register(ctx, id, "before-the-kill"))
	run, err := backend.Prompt(ctx, id, boxtest.NewPrompt(waitForGo+"echo survived"))
	check(err)
	fmt.Println(id, run.ID)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func TestRunOutlivesAKilledService(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	require.NoError(t, l.Close())
	service := exec.CommandContext(t.Context(), "/proc/self/exe", "serve", l.config.DataDir)
	_, err := service.StdinPipe()
	require.NoError(t, err)
	output, err := service.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, service.Start())
	var id, marker string
	_, err = fmt.Fscanln(bufio.NewReader(output), &id, &marker)
	require.NoError(t, err)
	_, err = selfhost.New(l.config)
	require.ErrorIs(t, err, selfhost.ErrLocked)

	require.NoError(t, service.Process.Kill())
	require.ErrorContains(t, service.Wait(), "killed")
	l.touch(id, "/work/go")
	l.untilExists(id, "/work/went")

	l.open()
	run, found, err := l.FindRun(l.ctx, id, marker)
	require.NoError(t, err)
	require.True(t, found)
	progress := l.await(id, run)
	require.Equal(t, box.Finished, progress.Status)
	require.Len(t, progress.Calls, 2)
	require.Equal(t, []boxtest.Posted{{Token: "before-the-kill", Text: "```\nsurvived\n```"}}, l.mcp.Posts(""))
}

func TestACutCallIsRepeatedOnlyIfHarmless(t *testing.T) {
	t.Parallel()
	var cut atomic.Bool
	l := newLab(t, func(c *selfhost.Config) {
		mcp := c.MCP
		c.MCP = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if cut.Swap(false) {
				mcp.ServeHTTP(unflushed{w}, r)
				panic(http.ErrAbortHandler)
			}
			mcp.ServeHTTP(w, r)
		})
	})
	id := l.newBox()

	cut.Store(true)
	progress := l.try(id, "echo once")
	require.Len(t, l.mcp.Posts("once"), 1)
	require.True(t, progress.Calls[1].Failed)
	require.False(t, domain.AnswerIsOwed(progress.Answer, progress.Calls, domain.Digest(l.mcp.Posts("once")[0].Text)))

	cut.Store(true)
	require.Contains(t, l.sh(id, postByCurl("scripted")), "may or may not have taken effect")
	require.Len(t, l.mcp.Posts("scripted"), 1)

	cut.Store(true)
	require.Contains(t, l.sh(id, `curl -s "$SLACK_MCP_URL" -H 'Content-Type: application/json' -d '{"jsonrpc":"2.0","id":1,"method":"tools/list"}'`), domain.ToolPost)
}

// unflushed hides a writer's Flush, so that a short reply is lost when its handler aborts.
type unflushed struct{ http.ResponseWriter }

func (l *lab) place(id string) selfhost.Place {
	return selfhost.Place{ID: id, Dir: filepath.Join(l.config.DataDir, "boxes", id)}
}

func TestBoxWhoseRunnerDiedIsArchived(t *testing.T) {
	t.Parallel()
	for _, reboot := range []bool{false, true} {
		l := newLab(t)
		id := l.newBox()
		run := l.start(id, "touch began; sleep 600")
		l.untilExists(id, "/work/began")
		if reboot {
			require.NoError(t, l.Close())
		}
		require.NoError(t, l.config.Engine.Stop(l.ctx, l.place(id)))
		if reboot {
			l.open()
		}
		progress := l.await(id, run)
		require.Equal(t, box.Failed, progress.Status)
		require.Equal(t, "The sandbox stopped during the run.", progress.Error)
		_, err := l.Prompt(l.ctx, id, boxtest.NewPrompt("true"))
		require.ErrorIs(t, err, box.ErrArchived)
		active, err := l.Active(l.ctx)
		require.NoError(t, err)
		require.Empty(t, active)

		require.NoError(t, l.Resume(l.ctx, id))
		require.Equal(t, "began", l.sh(id, "ls"))
	}
}

func TestPromptThatWasRecordedButNotSentIsNotFound(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	require.NoError(t, l.Close())
	log := `{"run":"lost","seq":0,"type":"prompt","at":"2030-01-01T00:00:00Z"}` + "\n" + `{"run":"lost","seq":1,"ty`
	require.NoError(t, os.WriteFile(l.hostPath(id, "../events.jsonl"), []byte(log), 0o600))
	l.open()
	_, found, err := l.FindRun(l.ctx, id, "lost")
	require.NoError(t, err)
	require.False(t, found)

	prompt := boxtest.NewPrompt("echo sent")
	prompt.Marker = "lost"
	run := l.send(id, prompt)
	require.Equal(t, box.Finished, l.await(id, run).Status)
	l.cycle(id)
	require.Equal(t, "```\nsent\n```", l.await(id, run).Answer)
}

func TestConcurrentCreatesMakeOneBox(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	ids, errs := make([]string, 8), make([]error, 8)
	var creates sync.WaitGroup
	for i := range ids {
		creates.Go(func() { ids[i], errs[i] = l.Create(l.ctx, box.Spec{Key: "same"}) })
	}
	creates.Wait()
	active, err := l.Active(l.ctx)
	require.NoError(t, err)
	for i, id := range ids {
		require.NoError(t, errs[i])
		require.Equal(t, []box.Listing{{ID: id, Key: "same"}}, active)
	}
}

func TestLeftoversOfACrashAreCleared(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	require.NoError(t, l.Close())
	leftover := filepath.Join(l.config.DataDir, "scratch", "probe")
	require.NoError(t, os.Rename(filepath.Join(l.config.DataDir, "boxes", id), leftover))
	l.open()
	l.until(func() bool { _, err := os.Stat(leftover); return os.IsNotExist(err) })
}

func TestCheckNamesWhatIsMissing(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	l := newLab(t, func(c *selfhost.Config) { c.Provider = agent.ClaudeCode })
	require.ErrorContains(t, l.Probe(l.ctx), "apt-get install bubblewrap")
	findings := l.Check(l.ctx)
	require.Len(t, findings, 2)
	require.Contains(t, findings[0].Remedy, "apt-get install bubblewrap")
	require.Contains(t, findings[1].Remedy, "ANTHROPIC_API_KEY")

	_, err := l.Create(l.ctx, box.Spec{Key: "doomed"})
	require.Equal(t, domain.Permanent, domain.CodeOf(err))
	boxes, err := os.ReadDir(filepath.Join(l.config.DataDir, "boxes"))
	require.NoError(t, err)
	require.Empty(t, boxes)
	l.requireNoScratch()
}

func TestSandboxEndsWhenItsFolderIsRemoved(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	place := l.place(l.newBox())
	require.NoError(t, l.Close())
	sockets := filepath.Join(place.Dir, "sockets")
	require.NoError(t, os.RemoveAll(sockets))
	l.until(func() bool { alive, err := l.config.Engine.Alive(l.ctx, place); return err == nil && !alive })
	require.NoError(t, os.Mkdir(sockets, 0o755))
}

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/app"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/boattest"
)

// onBoat is sark on a Boat double whose agent runs each message as a command, and posts the output. The
// message "hold" has it wait for a word on release.
type onBoat struct {
	*apptest.Sark
	t       *testing.T
	boat    *boattest.Server
	release chan struct{}
}

var newMessages = regexp.MustCompile(`(?s)\n<message [^\n]*>\n(.*?)\n</message>`)

func startOnBoat(t *testing.T, options boattest.Options, settings apptest.Settings) onBoat {
	t.Helper()
	release := make(chan struct{})
	options.Agent = func(run *boattest.Run) {
		var outputs []string
		for _, message := range newMessages.FindAllStringSubmatch(run.Prompt, -1) {
			command := message[1]
			if command == "hold" {
				select {
				case <-release:
				case <-run.Done():
				}
				command = "echo released"
			}
			output, _ := run.Bash(command)
			outputs = append(outputs, strings.TrimSpace(output))
		}
		answer := strings.Join(outputs, " ")
		_ = run.Post(answer)
		run.Say(answer)
	}
	boat := boattest.New(t, options)
	sweepOften := func(o *app.Options) { o.SweepEvery = 200 * time.Millisecond }
	return onBoat{Sark: apptest.Start(t, apptest.OnBoat(boat, settings), sweepOften), t: t, boat: boat, release: release}
}

func (s onBoat) box(thread string) *boattest.Box { return s.boat.Box(s.Thread(thread).BoxId) }

func (s onBoat) control(thread, name, body string) string {
	s.t.Helper()
	status, reply := s.Do(http.MethodPost, "/api/threads/"+thread+"/"+name, body)
	require.Less(s.t, status, http.StatusMultipleChoices, reply)
	return reply
}

func (s onBoat) notices(thread string) string {
	return strings.Join(s.Said(thread, client.MessageKindNotice, 0), "\n")
}

func (s onBoat) awaitNotice(thread, text string) {
	s.t.Helper()
	s.Await(thread+" to be told "+text, func() bool { return strings.Contains(s.notices(thread), text) })
}

// answers waits for a turn to finish, and returns all that the thread's agent has said.
func (s onBoat) answers(thread string, turn int64) []string {
	s.t.Helper()
	ended := s.Ended(thread, turn)
	require.Equal(s.t, client.TurnStatusFinished, ended.Status, ended.Error)
	return s.Said(thread, client.MessageKindAgent, 0)
}

func TestBoatThreadKeepsOneBoxAndOneConversation(t *testing.T) {
	t.Parallel()
	for provider, key := range map[string]string{"claude-code": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			const lag = 50 * time.Millisecond
			s := startOnBoat(t, boattest.Options{BootTime: lag, StopTime: lag, EventLag: lag, SettleLag: lag},
				apptest.Settings{"BOX_PROVIDER": provider, "BOX_MODEL": "some-model", key: "dummy-model-key"})
			require.Equal(t, "a", s.Ask("a", "echo banana >fruit; printenv SLACK_THREAD_ID"))
			x := s.box("a")
			require.True(t, x.NoEnv)
			require.Equal(t, map[string]string{"SLACK_THREAD_ID": "a", "SLACK_MCP_URL": s.URL + "/mcp", key: "dummy-model-key"}, x.Env())
			require.Contains(t, s.control("a", "watch", ""), "desktop.invalid/"+x.ID)

			s.control("a", "archive", "")
			s.Archived("a")
			require.Equal(t, "archived", x.State())
			status, events := s.Do(http.MethodGet, "/api/threads/a/events?type=response", "")
			require.Equal(t, http.StatusOK, status)
			require.Contains(t, events, "printenv SLACK_THREAD_ID")

			turn := s.Post("a", client.Prompt{Text: "cat fruit", Effort: "high"}).Turn
			require.Equal(t, []string{"a", "banana"}, s.answers("a", turn))
			runs := s.boat.Runs()
			require.Len(t, s.boat.Boxes(), 1)
			require.Equal(t, []string{runs[0].Conversation, provider, "some-model", "high"}, []string{runs[1].Conversation, runs[1].Provider, runs[1].Model, runs[1].Effort})
			require.Empty(t, x.Commands(), "the token can be in no command")
			for _, m := range s.Messages("a") {
				require.False(t, m.Recovered, "the agent's own post got through")
			}
		})
	}
}

func TestBoatThreadsStartFromTheTemplate(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("template", `echo go >stack; echo '{"theme":"dark"}' >.claude.json; echo ready`)
	template := s.box("template")
	s.control("template", "archive", "")
	s.Archived("template")
	s.boat.SaveSnapshot("my-stack", template)

	for _, name := range []string{template.ID, "my-stack"} {
		s.Settings["TEMPLATE_BOX_ID"] = name
		s.Restart()
		require.Equal(t, "go\n1", s.Ask(name, "cat stack; grep -c dark .claude.json"))
		require.NotEqual(t, template.Runs()[0].Conversation, s.box(name).Runs()[0].Conversation)
	}
}

func TestBoatAnswersArriveWhenTheBoxCannotReachSark(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{Offline: true, SettleLag: 300 * time.Millisecond}, nil)
	require.Equal(t, "one", s.Ask("a", "echo one"))
	require.Equal(t, "two", s.Ask("a", "echo two"))
	for _, m := range s.Messages("a") {
		require.Equal(t, m.Kind == client.MessageKindAgent, m.Recovered)
	}
}

func TestBoatAgentUploadsAFileByItsPath(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("a", "head -c 6000000 /dev/zero >big.bin; echo made")
	s.Say("a", "hold")
	s.Running("a")
	_, err := s.box("a").MCP().Call("slack_upload_file", map[string]any{"filename": "big.bin", "path": "big.bin"})
	require.NoError(t, err)
	messages := s.Messages("a")
	require.EqualValues(t, 6_000_000, messages[len(messages)-1].File.Size)

	_, err = s.box("a").MCP().Call("slack_upload_file", map[string]any{"filename": "none", "path": "none"})
	require.ErrorContains(t, err, "There is no file at /home/user/none")
}

func TestBoatForkHasTheLatestFilesAndNoTokenOfItsParent(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{BootTime: 50 * time.Millisecond, StopTime: 300 * time.Millisecond}, nil)
	s.Ask("parent", "echo old >fruit; cp .claude.json stashed; echo ok")
	parent := s.box("parent")
	parent.Snapshot()
	s.Ask("parent", "echo new >fruit; echo ok")

	// The copy is made here, before sark can register anything in it.
	copied := make(chan error, 1)
	s.boat.Inject(boattest.Fault{Op: boattest.Fork, Times: 1, After: func(boattest.Call) {
		_, err := s.boat.Boxes()[1].MCP().Call("slack_post_message", map[string]any{"text": "as the parent"})
		copied <- err
	}})
	s.Say("parent", "hold")
	s.Running("parent")
	s.control("parent", "fork", `{"threadId": "child"}`)
	childTurn, parentTurn := s.Say("child", "cat fruit; printenv SLACK_THREAD_ID").Turn, s.Say("parent", "echo later >fruit; echo again").Turn
	s.release <- struct{}{}

	require.Equal(t, []string{"new\nchild"}, s.answers("child", childTurn))
	require.ErrorContains(t, <-copied, "401")
	require.Equal(t, []string{"ok", "ok", "released", "again"}, s.answers("parent", parentTurn))
	require.Equal(t, parent.Runs()[0].Conversation, s.box("child").Runs()[0].Conversation)
	require.Equal(t, "0", s.Ask("child", "grep -rlF "+parent.MCP().Token+" . | wc -l"))
	require.Len(t, s.boat.Boxes(), 2)
}

func TestBoatForkOfAnExpiredThreadSaysSo(t *testing.T) {
	t.Parallel()
	s := startOnBoat(t, boattest.Options{}, nil)
	s.Ask("parent", "echo banana >fruit; echo ok")
	s.box("parent").Expire()
	s.control("parent", "fork", `{"threadId": "child"}`)
	require.Equal(t, "none", s.Ask("child", "test -e fruit || echo none"))
	require.Contains(t, s.notices("child"), "no longer exist")
	require.Equal(t, "alive", s.Ask("parent", "echo alive"))
}

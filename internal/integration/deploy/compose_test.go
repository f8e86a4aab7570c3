//go:build integration

package deploy

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/config"
	"github.com/sark/sark/internal/dockertest"
)

// A project is docker-compose.yml under a name, a port and a settings file of its own.
type project struct {
	t               *testing.T
	name, file, url string
	client          *client.ClientWithResponses
}

func newProject(t *testing.T) *project {
	p := &project{t: t, name: "sark-test-" + strings.ToLower(rand.Text()[:8]), file: filepath.Join(t.TempDir(), "settings")}
	dockertest.Output(t, exec.Command(checkout+"/scripts/new-env.sh", p.file))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	content, err := os.ReadFile(p.file)
	require.NoError(t, err)
	content = fmt.Appendf(content, "BOX_PROVIDER=shell\nBOX_IMAGE=sark-sandbox:%s\nSARK_PORT=%d\n", p.name, listener.Addr().(*net.TCPAddr).Port)
	require.NoError(t, os.WriteFile(p.file, content, 0o600))
	token := regexp.MustCompile(`API_TOKEN=(\w+)`).FindSubmatch(content)[1]
	p.url = "http://" + listener.Addr().String()
	p.client, err = client.NewClientWithResponses(p.url, client.WithToken(string(token)))
	require.NoError(t, err)
	return p
}

// command is a shell script in the checkout, in which `docker compose` means this project.
func (p *project) command(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = checkout
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name != "DOCKER_HOST" && slices.Contains(append(config.Names(), "POSTGRES_PASSWORD", "SARK_PORT"), name)
	})
	cmd.Env = append(cmd.Env, "COMPOSE_PROJECT_NAME="+p.name, "COMPOSE_ENV_FILES="+p.file, "SARK_ENV_FILE="+p.file, "SARK_SANDBOX_TAG="+p.name)
	return cmd
}

func (p *project) sh(script string) string {
	p.t.Helper()
	return dockertest.Output(p.t, p.command(script))
}

// follow runs the commands under a heading of a page of the manual, so that they cannot go stale.
func (p *project) follow(page, heading, backup string) {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(checkout, "docs", page))
	require.NoError(p.t, err)
	block := regexp.MustCompile("(?s)# " + heading + "\n.*?```sh\n(.*?)```").FindSubmatch(text)
	require.NotNil(p.t, block, heading)
	p.sh(strings.ReplaceAll(string(block[1]), "backup/", backup+"/"))
}

func (p *project) until(what string, done func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		require.True(p.t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

func (p *project) say(text string) int64 {
	p.t.Helper()
	response, err := p.client.PromptWithResponse(p.t.Context(), "t", nil, client.Prompt{Text: text})
	require.NoError(p.t, err)
	require.NotNil(p.t, response.JSON202, "%s", response.Body)
	return response.JSON202.Turn
}

func (p *project) await(what string, cond func(client.Thread) bool) (thread client.Thread) {
	p.t.Helper()
	p.until(what, func() bool {
		response, err := p.client.GetThreadWithResponse(p.t.Context(), "t")
		if err != nil || response.JSON200 == nil {
			return false
		}
		thread = *response.JSON200
		return cond(thread)
	})
	return thread
}

// answer waits for a turn to finish, and returns what the agent said in it.
func (p *project) answer(turn int64) (said []string) {
	p.t.Helper()
	thread := p.await("the turn to end", func(t client.Thread) bool { return t.Turn.Number == turn && t.Turn.EndedAt != 0 })
	require.Equal(p.t, client.TurnStatusFinished, thread.Turn.Status, thread.Turn.Error)
	response, err := p.client.ListMessagesWithResponse(p.t.Context(), "t", nil)
	require.NoError(p.t, err)
	require.NotNil(p.t, response.JSON200, "%s", response.Body)
	for _, m := range response.JSON200.Messages {
		if m.Kind == client.MessageKindAgent && m.Turn == turn {
			said = append(said, strings.Trim(m.Text, "`\n"))
		}
	}
	return said
}

func TestComposeRefusesTheExampleSettings(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.file = ".env.example"
	output, err := p.command("docker compose config").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "run scripts/new-env.sh")
}

func TestCompose(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.sh("docker compose logs --tail 100"))
		}
		p.sh("docker compose down --volumes")
		p.sh("docker rmi --force --no-prune " + p.name + "-sark sark-sandbox:" + p.name + " || true")
	})
	p.sh("docker compose up -d --wait")
	require.Regexp(t, `ok +sandbox[^$]+ok +Docker[^$]+ok +image`, p.sh("docker compose exec -T sark sark doctor"))

	require.Equal(t, []string{"agent 61000"}, p.answer(p.say("echo banana >fruit; chmod 600 fruit; ln -s fruit link; echo $(whoami) $(id -u)")))
	box := p.await("a box", func(client.Thread) bool { return true }).BoxId
	container := dockertest.Containers(t, box)
	require.Len(t, container, 1)

	t.Log("A run outlives sark's container.")
	turn := p.say("until [ -e go ]; do sleep 0.05; done; cat fruit")
	p.await("the run", func(t client.Thread) bool { return t.Prompt.Status == client.RunStatusRunning })
	p.sh("docker compose rm --stop --force sark")
	dockertest.Run(t, "exec", container[0], "touch", "go")
	p.sh("docker compose up -d --wait")
	require.Equal(t, []string{"banana"}, p.answer(turn))

	t.Log("A fork is copied with the few capabilities that sark has.")
	forked, err := p.client.ForkWithResponse(t.Context(), "t", client.ForkJSONRequestBody{ThreadId: "child"})
	require.NoError(t, err)
	require.NotNil(t, forked.JSON202, "%s", forked.Body)
	require.Contains(t, p.sh("docker compose exec -T sark sark drive --url "+p.url+" --thread child --stop 'cat link'"), "banana")

	t.Log("A backup brings back the thread and its files, after both volumes are lost.")
	p.answer(p.say("true"))
	backup := t.TempDir()
	p.follow("backup.md", "Back up", backup)
	p.sh("docker compose down --volumes")
	p.until("the sandbox to end with its volume", func() bool { return len(dockertest.Containers(t, box)) == 0 })
	p.follow("backup.md", "Restore", backup)
	require.Equal(t, []string{"banana\nagent 600"}, p.answer(p.say("cat link; stat -c '%U %a' fruit")))
}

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

// A project is docker-compose.yml under a name, a port and settings of its own.
type project struct {
	t                       *testing.T
	name, file, config, url string
	client                  *client.ClientWithResponses
}

func newProject(t *testing.T) *project {
	dir := t.TempDir()
	p := &project{t: t, name: "sark-test-" + strings.ToLower(rand.Text()[:8]), file: dir + "/settings", config: dir + "/config"}
	dockertest.Output(t, exec.Command(checkout+"/scripts/new-env.sh", p.file))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	p.set(fmt.Sprintf("BOX_PROVIDER=shell\nBOX_IMAGE=sark-sandbox:%s\nSARK_PORT=%d", p.name, listener.Addr().(*net.TCPAddr).Port))
	p.url = "http://" + listener.Addr().String()
	p.client, err = client.NewClientWithResponses(p.url, client.WithToken(p.setting("API_TOKEN")))
	require.NoError(t, err)
	return p
}

func (p *project) settings() string {
	content, err := os.ReadFile(p.file)
	require.NoError(p.t, err)
	return string(content)
}

func (p *project) setting(name string) string {
	return regexp.MustCompile(`(?m)^` + name + `=(\w+)`).FindStringSubmatch(p.settings())[1]
}

// set adds lines to the settings file, where the last value of a setting counts.
func (p *project) set(lines string) {
	require.NoError(p.t, os.WriteFile(p.file, []byte(p.settings()+lines+"\n"), 0o600))
}

// command is a shell script in the checkout, in which `docker compose` means this project.
func (p *project) command(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir = checkout
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name != "DOCKER_HOST" && slices.Contains(append(config.Names(), "POSTGRES_PASSWORD", "SARK_PORT"), name)
	})
	cmd.Env = append(cmd.Env, "COMPOSE_PROJECT_NAME="+p.name, "COMPOSE_ENV_FILES="+p.file, "SARK_ENV_FILE="+p.file,
		"SARK_CONFIG_DIR="+p.config, "SARK_SANDBOX_TAG="+p.name)
	return cmd
}

func (p *project) sh(script string) string {
	p.t.Helper()
	return dockertest.Output(p.t, p.command(script))
}

// sark runs one of sark's commands in its container, and returns all that it printed.
func (p *project) sark(command string) string {
	p.t.Helper()
	return p.sh("docker compose exec -T sark sark " + command + " 2>&1")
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

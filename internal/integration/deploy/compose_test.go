//go:build integration

package deploy

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/dockertest"
)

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
	require.Regexp(t, `ok +sandbox[^$]+ok +Docker[^$]+ok +image`, p.sark("doctor"))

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
	require.Contains(t, p.sark("drive --thread child --stop 'cat link'"), "banana")

	t.Log("A profile in config/ gets its template, and a turn waits out a pause.")
	require.NoError(t, os.WriteFile(p.config+"/profiles.toml", []byte("[profiles.default]\nsetup = 'echo ready >made'\n"), 0o600))
	p.set("PROFILES_FILE=/etc/sark/profiles.toml")
	p.sark("pause")
	p.sh("docker compose up -d --wait")
	turn = p.say("true")
	require.Regexp(t, `(?m)paused .* t$`, p.sark("threads"))
	p.sark("resume")
	p.answer(turn)
	fromTemplate := "drive --stop 'cat made && mkdir -p a/b && chmod 1000 a/b a'"
	require.Contains(t, p.sark(fromTemplate), "ready")

	t.Log("A backup brings back the thread and its files, after both volumes are lost.")
	backup := t.TempDir()
	p.follow("backup.md", "Back up", backup)
	p.sh("docker compose down --volumes")
	p.until("the sandbox to end with its volume", func() bool { return len(dockertest.Containers(t, box)) == 0 })
	p.follow("backup.md", "Restore", backup)
	require.Equal(t, []string{"banana\nagent 600"}, p.answer(p.say("cat link; stat -c '%U %a' fruit")))
	require.Contains(t, p.sark(fromTemplate), "ready")

	t.Log("Prune destroys archived boxes, whatever modes an agent left on their files.")
	p.until("the archived threads to be pruned", func() bool {
		p.sark("prune --older-than 1s")
		return strings.Count(p.sark("threads --json"), `"threadId"`) == 1
	})
	require.Equal(t, box, p.sh("docker compose exec -T sark ls /var/lib/sark/boxes"))
	require.Empty(t, p.sh("docker compose exec -T sark find /var/lib/sark/scratch -path '*/a/b'"))

	t.Log("The pages take the password from the settings file, and the log holds none of its secrets.")
	require.Equal(t, "204", p.sh("curl -s --noproxy '*' -w '%{http_code}' -d password="+p.setting("ADMIN_PASSWORD")+" "+p.url+"/sign-in"))
	logs := p.sh("docker compose logs")
	require.Contains(t, logs, "pruned threads")
	for _, secret := range []string{"ADMIN_PASSWORD", "API_TOKEN", "MCP_TOKEN_SECRET", "POSTGRES_PASSWORD"} {
		require.NotContains(t, logs, p.setting(secret))
	}
}

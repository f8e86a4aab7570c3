package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/agenttest"
	"github.com/sark/sark/internal/apptest"
)

func TestTypeScriptClients(t *testing.T) {
	t.Parallel()
	programs, dir := filepath.Dir(agenttest.Pinned(t, "clients", "tsc")), t.TempDir()
	clients, root := filepath.Join(programs, "../.."), filepath.Join(programs, "../../../..")
	run := func(t *testing.T, env []string, program string, args ...string) string {
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir, command.Env = dir, append([]string{"PATH=" + os.Getenv("PATH")}, env...)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	// The web pages' script comes along, to have its types checked too.
	run(t, nil, "cp", clients+"/api.ts", clients+"/mcp.ts", clients+"/package.json", clients+"/tsconfig.json", root+"/httpapi/web/assets/sark.js", ".")
	require.NoError(t, os.Symlink(clients+"/node_modules", dir+"/node_modules"))
	run(t, nil, programs+"/openapi-typescript", root+"/openapi.yaml", "--output", "schema.d.ts")
	run(t, nil, programs+"/tsc")
	s := apptest.Start(t, nil)

	t.Run("a generated client drives a turn", func(t *testing.T) {
		output := run(t, []string{"SARK_URL=" + s.URL, "API_TOKEN=" + apptest.APIToken}, "node", "out/api.js", "a/b é", "echo $((6 * 7))")
		require.Equal(t, "finished \nagent: ```\n42\n``` \nstep: echo $((6 * 7))\n", output)
		require.Equal(t, "typescript", s.Messages("a/b é")[0].Metadata["from"])
	})

	t.Run("the official MCP client calls every tool", func(t *testing.T) {
		s.Say("tools", "sleep 600")
		s.Running("tools")
		thread, err := s.App.Service.Thread(t.Context(), "tools")
		require.NoError(t, err)
		token := domain.Signer(apptest.TokenSecret).Sign(domain.Claims{Thread: thread.Key, Epoch: thread.Epoch, IssuedAt: time.Now()})
		run(t, []string{"SARK_URL=" + s.URL, "THREAD_TOKEN=" + token}, "node", "out/mcp.js")
		require.Equal(t, []string{"from TypeScript", ""}, s.Said("tools", client.MessageKindAgent, 1))
		require.Equal(t, []string{"tada"}, s.Messages("tools")[0].Reactions)
	})
}

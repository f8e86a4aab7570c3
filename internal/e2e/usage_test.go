package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/modeltest"
	"github.com/sark/sark/internal/proctest"
)

func TestUsageCommandSumsTurns(t *testing.T) {
	s, _ := startMetered(t, agent.ClaudeCode, "", modeltest.Turns(nil))
	binary, home := proctest.Build(t), t.TempDir()
	usage := func(flags ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), binary, append([]string{"usage", "--url", s.URL}, flags...)...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "API_TOKEN=" + apptest.APIToken}
		output, err := cmd.CombinedOutput()
		return regexp.MustCompile(` +`).ReplaceAllString(string(output), " "), err
	}
	for _, user := range []string{"ann", "eve\t\x1b[2J\nTOTAL", "ann", ""} {
		s.Ended("t", s.Post("t", client.Prompt{Text: "go", User: user}).Turn)
	}
	for flags, want := range map[string]string{
		"":                      "DAY USER CHANNEL TURNS INPUT CACHE READ CACHE WRITE OUTPUT COST\n",
		"--by user":             "COST\nann 2 2000 400 0 100 $0.20\n- 1 1000 200 0 50 $0.10\neve",
		"--by channel":          "COST\napi 4 4000 800 0 200 $0.40\nTOTAL 4 4000 800 0 200 $0.40\n",
		"--by channel --json":   `"costMicros": 400000`,
		"--to 2001-01-30":       "no model call from 2001-01-01 to 2001-01-30",
		"--from 01/02/2030 bad": "YYYY-MM-DD",
		"--by thread bad":       "must be one of",
	} {
		flags, bad := strings.CutSuffix(flags, " bad")
		output, err := usage(strings.Fields(flags)...)
		require.Equal(t, bad, err != nil, output)
		require.Contains(t, output, want)
		require.NotContains(t, output, "\x1b")
		require.LessOrEqual(t, strings.Count(output, "\nTOTAL"), 1)
	}
}

package bwrap

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
)

// box/selfhost tests this engine with real sandboxes.

func TestDiagnosisNamesTheRemedy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		output   string
		appArmor bool
		remedy   string
	}{
		{"bwrap: setting up uid map: Permission denied", true, "apparmor_parser"},
		{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", true, "apparmor_parser"},
		{"bwrap: No permissions to create new namespace", false, "user namespaces"},
		{"bwrap: Unknown option --disable-userns", true, "0.8 or later"},
		{"bwrap: execvp: No such file or directory", true, "sark doctor"},
	} {
		err := domain.Classify(diagnose(c.output, errors.New("exit status 1"), c.appArmor))
		require.Equal(t, domain.Permanent, err.Code)
		require.Contains(t, err.Message, c.remedy)
		require.ErrorContains(t, err.Cause, c.output)
	}
}

func TestProgramIsFoundBehindItsLauncher(t *testing.T) {
	t.Parallel()
	const native, script = "\x7fELF", "#!/usr/bin/env node"
	for name, c := range map[string]struct {
		provider, link string
		files          map[string]string
		want           program
	}{
		"own installer": {agent.ClaudeCode, "share/2.1", map[string]string{"share/2.1": native}, program{root: "share/2.1"}},
		"npm without its install script": {agent.ClaudeCode, "node_modules/@anthropic-ai/claude-code/bin/claude.exe", map[string]string{
			"node_modules/@anthropic-ai/claude-code/bin/claude.exe":    script,
			"node_modules/@anthropic-ai/claude-code-linux-ARCH/claude": native,
		}, program{root: "node_modules/@anthropic-ai/claude-code-linux-ARCH/claude"}},
		"global npm": {agent.Codex, "codex/bin/codex.js", map[string]string{
			"codex/bin/codex.js": script,
			"codex/node_modules/@openai/codex-linux-ARCH/vendor/musl/bin/codex":          native,
			"codex/node_modules/@openai/codex-linux-ARCH/vendor/musl/codex-package.json": "{}",
		}, program{root: "codex/node_modules/@openai/codex-linux-ARCH/vendor/musl", entry: "/bin/codex"}},
	} {
		dir := t.TempDir()
		place := func(path string) string {
			return filepath.Join(dir, strings.ReplaceAll(path, "ARCH", strings.ReplaceAll(runtime.GOARCH, "amd64", "x64")))
		}
		for path, content := range c.files {
			require.NoError(t, os.MkdirAll(filepath.Dir(place(path)), 0o755))
			require.NoError(t, os.WriteFile(place(path), []byte(content), 0o755))
		}
		require.NoError(t, os.Symlink(c.link, place("link")))
		found, err := findProgram(agent.Providers[c.provider], place("link"))
		require.NoError(t, err, name)
		require.Equal(t, program{root: place(c.want.root), entry: c.want.entry}, found, name)
	}
}

func TestMissingProgramIsNamed(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "claude")
	_, err := findProgram(agent.Providers[agent.ClaudeCode], path)
	require.ErrorContains(t, err, "npm install -g @anthropic-ai/claude-code")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh"), 0o755))
	_, err = findProgram(agent.Providers[agent.ClaudeCode], path)
	require.ErrorContains(t, err, "is a script")
}

func TestDataUnderUsrIsCovered(t *testing.T) {
	t.Parallel()
	for dir, covered := range map[string]bool{"/usr/share": true, t.TempDir(): false} {
		l, err := Engine{}.layOut(selfhost.Launch{DataDir: dir})
		require.NoError(t, err)
		require.Equal(t, covered, strings.Contains(strings.Join(l.args(), " "), "--tmpfs "+dir+" "), dir)
	}
}

// Package agenttest finds the real agent programs that tools/agents pins.
package agenttest

import (
	"os"
	"path/filepath"
	"testing"
)

// Program returns the path of "claude" or "codex", as npm links it. Its folder can go on PATH.
// If the programs are not installed the test is skipped, or fails when CI is set.
func Program(t testing.TB, name string) string {
	t.Helper()
	return Pinned(t, "agents", name)
}

// Pinned does the same for a program that any folder of tools pins.
func Pinned(t testing.TB, folder, name string) string {
	t.Helper()
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "tools", folder, "node_modules", ".bin", name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	giveUp := t.Skipf
	if os.Getenv("CI") != "" {
		giveUp = t.Fatalf
	}
	giveUp("%s is not installed: run `npm ci` in tools/%s", name, folder)
	return ""
}

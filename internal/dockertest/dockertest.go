// Package dockertest is for tests that need a Docker engine. They have the build tag "integration", and
// `make integration` runs them.
package dockertest

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Image is the default sandbox image, as `make integration` builds it.
const Image = "sark-sandbox:test"

// Host is the engine's socket.
func Host() string { return cmp.Or(os.Getenv("DOCKER_HOST"), "unix:///var/run/docker.sock") }

// Run returns the output of a docker command that must succeed. It may be called in a clean-up.
func Run(tb testing.TB, args ...string) string {
	tb.Helper()
	return Output(tb, exec.CommandContext(context.Background(), "docker", args...)) //nolint:gosec // Tests choose the arguments.
}

// Output returns the standard output of a command that must succeed.
func Output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(tb, err, "%s\n%s\n%s", cmd, output, &stderr)
	return strings.TrimSpace(string(output))
}

// Containers lists a box's containers, running or not.
func Containers(tb testing.TB, box string) []string {
	tb.Helper()
	return strings.Fields(Run(tb, "ps", "--all", "--quiet", "--filter", "label=sark.box="+box))
}

// Derive builds an image from Image and more lines of a Dockerfile, and removes it when the test ends.
func Derive(tb testing.TB, lines ...string) string {
	tb.Helper()
	dir := tb.TempDir()
	require.NoError(tb, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM "+Image+"\n"+strings.Join(lines, "\n")), 0o600))
	image := Run(tb, "build", "--quiet", "--no-cache", dir)
	tb.Cleanup(func() { Run(tb, "rmi", "--force", image) })
	return image
}

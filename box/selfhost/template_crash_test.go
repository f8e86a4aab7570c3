package selfhost_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/box/bwrap"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/domain"
)

// buildUntilKilled is a service in a process of its own. Its set-up script holds a lock for as long as it lives.
func buildUntilKilled(dataDir string) {
	profile := domain.Profile{
		Name: domain.DefaultProfile, Agent: agent.Shell, Egress: []string{}, Refresh: time.Hour, Setup: "flock held sh -c 'touch half; sleep 120'",
	}
	if _, err := selfhost.New(selfhost.Config{
		DataDir: dataDir, Engine: bwrap.Engine{}, MCP: boxtest.NewMCP(), Provider: agent.Shell,
		Profiles: domain.Profiles{ByName: map[string]domain.Profile{profile.Name: profile}},
	}); err != nil {
		panic(err)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

func TestABuildWhoseServiceIsKilledLeavesNothing(t *testing.T) {
	t.Parallel()
	l := newShopLab(t, time.Hour, setup("touch whole"))
	l.firstTurn("true")
	require.NoError(t, l.Close())
	service := exec.CommandContext(t.Context(), "/proc/self/exe", "build", l.config.DataDir)
	_, err := service.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, service.Start())
	var half []string
	l.until(func() bool {
		half, _ = filepath.Glob(filepath.Join(l.config.DataDir, "scratch/*/disk/work/half"))
		return len(half) > 0
	})
	held, err := os.Open(filepath.Join(filepath.Dir(half[0]), "held"))
	require.NoError(t, err)
	defer held.Close()
	ended := func() bool { return syscall.Flock(int(held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil }
	require.NoError(t, service.Process.Kill())
	require.ErrorContains(t, service.Wait(), "killed")
	require.False(t, ended())

	l.open()
	require.Equal(t, "shop\nwhole", l.firstTurn("ls"))
	l.until(ended)
	l.until(func() bool { _, err := os.Stat(half[0]); return os.IsNotExist(err) })
}

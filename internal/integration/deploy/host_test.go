//go:build integration

// Package deploy tests sark with Docker sandboxes, in each of the ways that it is run.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/apptest"
	"github.com/sark/sark/internal/dockertest"
)

const checkout = "../../.."

func TestMain(m *testing.M) { apptest.Main(m) }

func onDocker(backend string) apptest.Settings {
	return apptest.Settings{"BOX_BACKEND": backend, "BOX_IMAGE": dockertest.Image, "DOCKER_HOST": dockertest.Host(), "MAX_ACTIVE_BOXES": "1"}
}

func TestVanishedContainerFreesItsSlot(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, onDocker("docker"))
	s.Ask("first", "echo kept >file")
	s.Say("first", "sleep 600")
	box := s.Running("first").BoxId
	s.Say("second", "echo next")
	s.AwaitThread("second", "waiting", func(t client.Thread) bool { return t.Phase == client.ThreadPhaseWaitingSlot })

	dockertest.Run(t, "rm", "--force", dockertest.Containers(t, box)[0])
	require.Equal(t, client.TurnStatusFailed, s.Ended("first", 2).Status)
	require.Equal(t, client.TurnStatusFinished, s.Ended("second", 1).Status)
	require.Contains(t, s.Ask("first", "cat file"), "kept")
}

func TestBoxesMoveBetweenEngines(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, onDocker("bwrap"))
	s.Ask("t", "echo kept >file")
	box := s.Thread("t").BoxId
	for _, step := range []struct {
		backend    string
		containers int
	}{{"docker", 1}, {"bwrap", 0}} {
		s.Settings["BOX_BACKEND"] = step.backend
		s.Restart()
		s.Do("POST", "/api/threads/t/archive", "")
		s.Archived("t")
		require.Empty(t, dockertest.Containers(t, box))
		require.Contains(t, s.Ask("t", "cat file"), "kept")
		require.Len(t, dockertest.Containers(t, box), step.containers)
	}
}

func TestNearlyFullDiskStillResumesAndPrunes(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, onDocker("docker"))
	s.Ask("old", "echo kept >file; mkdir -p a/b; chmod 0 a/b a")
	box := s.Thread("old").BoxId
	s.Do("POST", "/api/threads/old/archive", "")
	s.Archived("old")

	s.Settings["MIN_FREE_DISK_MB"] = "1000000000"
	s.Restart()
	require.Contains(t, s.Ended("new", s.Say("new", "echo at last").Turn).Error, "disk is nearly full")
	require.Contains(t, s.Ask("old", "cat file"), "kept")
	s.Do("POST", "/api/threads/old/archive", "")
	s.Await("the old thread to be pruned", func() bool {
		s.Do("POST", "/api/prune", `{"olderThanSeconds": 1}`)
		return !s.Thread("old").Exists
	})
	require.Empty(t, dockertest.Containers(t, box))
	for _, folder := range []string{"boxes", "scratch"} {
		left, err := os.ReadDir(filepath.Join(s.Settings["SARK_DATA_DIR"], folder))
		require.NoError(t, err)
		require.Empty(t, left, folder)
	}
}

func TestInstalledBinaryFallsBackToDocker(t *testing.T) {
	t.Parallel()
	bin, data := t.TempDir(), t.TempDir()
	install := exec.Command("go", "install", "./cmd/sark")
	install.Dir, install.Env = checkout, append(os.Environ(), "GOBIN="+bin)
	dockertest.Output(t, install)
	refusal := "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n"
	require.NoError(t, os.WriteFile(filepath.Join(bin, "bwrap"), []byte(refusal), 0o755))

	sark := func(args ...string) string {
		cmd := exec.Command(filepath.Join(bin, "sark"), args...)
		cmd.Env = []string{
			"PATH=" + bin + ":" + os.Getenv("PATH"), "SARK_DATA_DIR=" + data, "BOX_IMAGE=" + dockertest.Image, "DOCKER_HOST=" + dockertest.Host(),
		}
		return dockertest.Output(t, cmd)
	}
	require.Contains(t, sark("drive", "test -e /.dockerenv && echo in a container"), "in a container")
	require.Regexp(t, `ok +Docker +Docker \S+ holds each sandbox to 4096 MB`, sark("doctor"))
}

package selfhost

import (
	"context"
	"os"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

// An Engine starts and stops sandboxes. It keeps nothing in memory: a sandbox outlives the process that
// started it, and the next process must be able to stop it. Calls about one sandbox never overlap.
type Engine interface {
	// Start runs agent.RunnerPath, with the argument agent.Subcommand, as process 1 of a sandbox that has
	// no network. It returns when ready is closed, or with a Permanent error, which names the remedy if
	// there is one, when the sandbox cannot start.
	Start(ctx context.Context, launch Launch, ready <-chan struct{}) error
	// Stop returns once no process of the sandbox is left. A sandbox that is not running is no error.
	Stop(ctx context.Context, place Place) error
	// Alive reports whether the sandbox is running.
	Alive(ctx context.Context, place Place) (bool, error)
	// Owner is who a sandbox's processes are to the host, and so who must own its files.
	Owner() (uid, gid int)
}

// A Checker is an Engine with findings of its own for `sark doctor`. It is asked once a sandbox has started.
type Checker interface {
	Check(ctx context.Context, provider agent.Provider) []domain.Finding
}

// SandboxID is the host uid and gid of sandboxes that root starts. Neither Debian nor systemd hands it out.
const SandboxID = 61000

// Unprivileged returns who this process's sandboxes should be: its own user, unless that is root.
func Unprivileged() (uid, gid int) {
	if os.Geteuid() == 0 {
		return SandboxID, SandboxID
	}
	return os.Geteuid(), os.Getegid()
}

// A Place identifies a sandbox.
type Place struct {
	ID string
	// Dir is a host folder that the sandbox cannot see. The engine may keep files in it.
	Dir string
}

// A Launch is what goes into a sandbox.
type Launch struct {
	Place
	Mounts []Mount
	// Env is the runner's environment, but for PATH. It holds a secret, so it goes on no command line.
	Env []string
	// Agent says which program must be on the sandbox's PATH.
	Agent agent.Provider
	// Image replaces the engine's own, if it is set.
	Image string
	// DataDir must stay out of the sandbox's sight, but for Mounts.
	DataDir string
}

// A Mount shows a host file or folder at a path in the sandbox.
type Mount struct {
	Host, Path string
	ReadOnly   bool
}

package agent

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"strings"
)

// Subcommand is the first argument of an executable that is called as the runner.
const Subcommand = "runner"

// Main is `sark runner`. It takes the arguments after that word, and returns an exit code.
func Main(_ []string) int {
	fmt.Fprintln(os.Stderr, "sark runner:", serve())
	return 1
}

// MainIfRunner turns this process into the runner, or into `sark pr`, if it was called as that, and otherwise returns.
// A test that starts sandboxes calls it first in TestMain.
func MainIfRunner() {
	if len(os.Args) > 1 && os.Args[1] == Subcommand {
		os.Exit(Main(os.Args[2:]))
	}
	if len(os.Args) > 1 && os.Args[1] == PullSubcommand {
		os.Exit(pullMain(os.Args[2:]))
	}
}

func serve() error {
	// An interrupt signals every process in sight, so the runner must have a PID namespace to itself.
	secret := os.Getenv(SecretVar)
	if os.Getpid() != 1 || secret == "" {
		return errors.New("this command is the first process of a sandbox, and sark starts it there itself")
	}
	if err := errors.Join(os.Unsetenv(SecretVar), shield()); err != nil {
		return err
	}
	// The kernel spares process 1 from SIGKILL and SIGSTOP. This swallows every other signal.
	signal.Notify(make(chan os.Signal, 1))

	if dir := path.Dir(RunnerPath); !strings.Contains(os.Getenv("PATH"), dir) { // No image knows of `sark pr`.
		_ = os.Setenv("PATH", os.Getenv("PATH")+":"+dir)
	}
	if err := errors.Join(exportRelay(), startRelay()); err != nil {
		return err
	}
	r := &runner{secret: secret, children: adoptChildren()}
	return r.serve()
}

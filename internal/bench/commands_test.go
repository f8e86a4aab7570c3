package bench

import (
	"bufio"
	"os/exec"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/internal/proctest"
)

// Each of the commands is timed from its start to its exit, but for the two that serve.
var commands = []operation{
	{"version", onBoat, command("--version")},
	{"openapi", onBoat, command("openapi")},
	{"slack-manifest", onBoat, command("slack", "manifest")},
	{"threads", onBoat, command("threads")},
	{"threads-show", onBoat, command("threads", "show", "old-1")},
	{"threads-show-10k", onBoat, command("threads", "show", long)},
	{"usage", onBoat, command("usage")},
	{"pause-and-resume", onBoat, simply(func(w *world) {
		w.sark("pause")
		w.sark("resume")
	})},
	{"prune-nothing", onBoat, command("prune", "--older-than", "52w")},
	{"doctor", selfHosted, simply(func(w *world) {
		doctor := w.process.Command("doctor")
		doctor.Env = append(doctor.Env, "SLACK_BOT_TOKEN=", "SLACK_SIGNING_SECRET=") // Slack would need a public address.
		w.run(doctor)
	})},
	{"drive", everywhere, onThread(func(w *world, id string) time.Duration {
		return timed(func() { w.sark("drive", "--url", w.URL, "--thread", id, quick) })
	})},
	{"drive-with-no-service", selfHosted, func(w *world) sampler {
		dir := w.b.TempDir()
		return func() time.Duration { return timed(func() { w.run(w.alone(dir, "drive", "--thread", "demo", quick)) }) }
	}},
	{"dev-until-ready", selfHosted, func(w *world) sampler {
		dir := w.b.TempDir()
		return func() time.Duration {
			dev := w.alone(dir, "dev")
			out, err := dev.StdoutPipe()
			require.NoError(w.b, err)
			defer func() {
				require.NoError(w.b, dev.Process.Signal(syscall.SIGTERM))
				require.NoError(w.b, dev.Wait())
			}()
			return timed(func() {
				require.NoError(w.b, dev.Start())
				line, _ := bufio.NewReader(out).ReadString('\n')
				require.Contains(w.b, line, "running")
			})
		}
	}},
	{"serve-until-healthy", everywhere, func(w *world) sampler {
		return func() time.Duration {
			w.process.Stop()
			return timed(w.process.Start)
		}
	}},
}

func command(args ...string) func(*world) sampler { return simply(func(w *world) { w.sark(args...) }) }

// sark runs a command that must succeed, with the service's settings.
func (w *world) sark(args ...string) { w.run(w.process.Command(args...)) }

func (w *world) run(cmd *exec.Cmd) {
	output, err := cmd.CombinedOutput()
	require.NoError(w.b, err, "%v: %.2000s", cmd.Args, output)
}

// alone returns a command that has a stack of its own, in dir.
func (w *world) alone(dir string, args ...string) *exec.Cmd {
	cmd := w.process.Command(args...)
	cmd.Env = append(cmd.Env, "SARK_DATA_DIR="+dir, "LISTEN_ADDR="+proctest.Address(w.b), "DATABASE_URL=")
	return cmd
}

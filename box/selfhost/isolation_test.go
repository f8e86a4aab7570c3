package selfhost_test

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/boxtest"
	"github.com/sark/sark/box/selfhost"
)

func TestSandboxSeesNothingOfTheHost(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("ANTHROPIC_API_KEY", "canary-in-the-environment")
	require.NoError(t, os.WriteFile(filepath.Join(home, "notes"), []byte("canary-at-home"), 0o644))
	l := newLab(t)
	id, other := l.newBox(), l.newBox()
	l.sh(other, "echo canary-next-door | tee secret ~/secret /tmp/secret; sleep 612 &")

	for _, path := range []string{home, l.config.DataDir, l.hostPath(other, "/work/secret"), "/root", "/etc/shadow", "/etc/ssl/private", "/sys"} {
		require.Equal(t, "absent", l.sh(id, "test -e '"+path+"' || echo absent"), path)
	}
	require.Equal(t, "agent", l.sh(id, "ls /home"))
	l.sh(id, "{ env; cat /proc/[0-9]*/{environ,cmdline}; grep -r . /home /tmp /run /etc/passwd; } >/dev/shm/seen; mv /dev/shm/seen .")
	seen := l.read(id, "seen")
	require.Contains(t, seen, "SLACK_MCP_URL=")
	for _, secret := range []string{"canary", "token-", agent.SecretVar, "sleep\x00612"} {
		require.NotContains(t, seen, secret)
	}

	require.Equal(t, "1000 agent 0000000000000000", l.sh(id, "echo $(id -u) $(whoami) $(awk '/CapEff/ { print $2 }' /proc/self/status)"))
	require.Equal(t, "_No output._", l.sh(id, "for d in / /usr /etc /opt/sark/bin /run/sark /home; do touch $d/x 2>&- && echo $d; done; true"))
	info, err := os.Stat(l.hostPath(id, "/work/seen"))
	require.NoError(t, err)
	require.NotZero(t, info.Sys().(*syscall.Stat_t).Uid, "the agent is not the host's root")
}

func TestSandboxCannotReachTheHostsListeners(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	var reached atomic.Bool
	listen := func(network, addr string) net.Addr {
		listener, err := net.Listen(network, addr)
		require.NoError(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			if conn, err := listener.Accept(); err == nil {
				reached.Store(true)
				_ = conn.Close()
			}
		}()
		return listener.Addr()
	}
	tcp := listen("tcp", "127.0.0.1:0")
	listen("unix", "@sark-test-"+id)

	const refused = "7" // curl's exit code when it cannot connect.
	require.Equal(t, refused, l.sh(id, fmt.Sprintf("curl -s http://%s; echo $?", tcp)))
	require.Equal(t, refused, l.sh(id, "curl -s --abstract-unix-socket sark-test-"+id+" http://localhost; echo $?"))
	require.Contains(t, l.sh(id, fmt.Sprintf("curl -s --noproxy '' http://%s", tcp)), "public addresses only")
	require.Contains(t, l.sh(id, fmt.Sprintf("curl -sS --noproxy '' --proxytunnel http://%s; true", tcp)), "403")
	require.False(t, reached.Load())
}

func TestNoTokenIsOnAForksDisk(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	parent := l.newBox()
	l.sh(parent, "env >env.txt; cp -r /run/sark ~; true")
	require.NoError(t, l.Archive(l.ctx, parent))
	child := l.fork(parent)
	require.Contains(t, l.read(child, "env.txt"), "SLACK_MCP_URL")
	require.NoError(t, filepath.WalkDir(l.config.DataDir+"/boxes", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			require.NotContains(t, string(content), "token-"+parent, path)
		}
		return err
	}))
}

// stubborn leaves processes that ignore signals, in a new session and behind a double fork. Each holds
// a shared lock on /work/held.
const stubborn = `trap '' TERM INT HUP; exec 9>held; flock -s 9
	setsid sleep 600 &
	(sleep 600 &)
	touch began; sleep 600`

func (l *lab) hasStubbornProcesses(id string) bool {
	held, err := os.Open(l.hostPath(id, "/work/held"))
	require.NoError(l.t, err)
	defer func() { _ = held.Close() }()
	defer func() { _ = syscall.Flock(int(held.Fd()), syscall.LOCK_UN) }()
	return syscall.Flock(int(held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

func TestNoProcessOutlivesAnInterruptOrAnArchive(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	for _, end := range []func(id string) error{
		func(id string) error { return l.Interrupt(l.ctx, id) },
		func(id string) error { return l.Archive(l.ctx, id) },
	} {
		id := l.newBox()
		run := l.start(id, stubborn)
		l.untilExists(id, "/work/began")
		require.True(t, l.hasStubbornProcesses(id))
		require.NoError(t, end(id))
		require.False(t, l.hasStubbornProcesses(id))
		require.Equal(t, box.Interrupted, l.await(id, run).Status)
	}
}

func TestRunnerEnforcesTheCapAlone(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	prompt := boxtest.NewPrompt(stubborn)
	prompt.Cap = 2 * time.Second
	run := l.send(id, prompt)
	require.NoError(t, l.Close())
	l.untilExists(id, "/work/began")
	l.until(func() bool { return !l.hasStubbornProcesses(id) })
	l.open()
	progress := l.await(id, run)
	require.Equal(t, box.Failed, progress.Status)
	require.Contains(t, progress.Error, "time limit of 2s")
}

func TestAgentCannotTamperWithItsRunner(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	require.Equal(t, "alive", l.sh(id, "for n in $(seq 1 64); do kill -$n 1; done 2>&-; sleep 0.1; echo alive"))
	require.Equal(t, "_No output._", l.sh(id, "for f in environ mem fd/1; do (exec </proc/1/$f) 2>&- && echo $f; done; true"))
	require.Equal(t, "0 1 2 3", l.sh(id, "echo $(ls /proc/self/fd)"), "no descriptor is inherited")

	// Without the secret, the control socket takes no report.
	prompt := boxtest.NewPrompt("")
	prompt.Messages = []string{fmt.Sprintf(`printf '%%s\n' '{"secret":"guess","run":%[1]q}' '{"run":%[1]q,"seq":99,"type":"end","status":"finished"}' |
		perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new("/run/sark/control.sock") or die; print $s join("", <STDIN>); <$s>' && exit 9`, prompt.Marker)}
	require.Equal(t, "The command exited with status 9.", l.await(id, l.send(id, prompt)).Error)

	l.sh(id, "chmod 0 /work ~ /tmp")
	l.sh(id, "touch a ~/a; chmod 0 /work ~ /tmp")
	l.cycle(id)
	l.sh(id, "touch a ~/a /tmp/a")
}

// Root takes another path through the engine, so as root the tests run a second time as somebody else.
func TestAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		l := newLab(t)
		id := l.newBox()
		l.sh(id, "touch mine")
		info, err := os.Stat(l.hostPath(id, "/work/mine"))
		require.NoError(t, err)
		require.EqualValues(t, os.Geteuid(), info.Sys().(*syscall.Stat_t).Uid)
		return
	}
	const user = selfhost.SandboxID + 1
	home, err := os.MkdirTemp("/tmp", "sark-user-") //nolint:usetesting // The parent of t.TempDir is closed to that user.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(home)) })
	require.NoError(t, os.Chown(home, user, user))
	self, err := os.ReadFile("/proc/self/exe")
	require.NoError(t, err)
	syscall.ForkLock.RLock() // A child forked meanwhile would keep the copy busy.
	err = os.WriteFile(home+"/test", self, 0o755)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)

	// The checkout, with the agents in it, may be closed to that user.
	cmd := exec.CommandContext(t.Context(), home+"/test", "-test.v", "-test.skip=^TestRealAgent|^TestEgress")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: TestConformance")
}

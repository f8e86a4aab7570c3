//go:build integration

package docker_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/selfhost"
	"github.com/sark/sark/internal/dockertest"
)

func TestSandboxHasNoPrivilege(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	id := l.newBox()
	uid, _ := selfhost.Unprivileged()
	require.Equal(t, fmt.Sprint(uid, " agent"), l.sh(id, "echo $(id -u) $(whoami)"))
	require.Equal(t, "0000000000000000 0000000000000000 1 2",
		l.sh(id, "echo $(awk '/^(CapEff|CapBnd|NoNewPrivs|Seccomp):/ { print $2 }' /proc/self/status)"))
	require.Equal(t, "/work /home/agent /tmp /var/tmp",
		l.sh(id, "echo $(for d in / /etc /usr /opt/sark/bin /run/sark /run/lock /work ~ /tmp /var/tmp; do touch $d/x 2>&- && echo $d; done)"))
	require.Equal(t, "/run/sark/control.sock /run/sark/gateway.sock", l.sh(id, "echo $(find /run /var/run/ -type s | grep -v ^/var | sort)"))
	require.NotContains(t, l.sh(id, "env; cat /proc/1/environ; true"), agent.SecretVar)
}

func TestSandboxHasNoNetworkButTheGateway(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	l := newLab(t)
	id := l.newBox()
	require.Equal(t, "lo", l.sh(id, "for i in /sys/class/net/*/; do (($(<$i/flags) & 1)) && basename $i; done; true"), "the interfaces that are up")
	require.Equal(t, "7", l.sh(id, fmt.Sprintf("curl -s -m 20 http://%s; echo $?", listener.Addr())), "curl cannot connect")
	require.Contains(t, l.sh(id, fmt.Sprintf("curl -s -m 20 --noproxy '' http://%s", listener.Addr())), "public addresses only")
}

func TestLimitsHoldAndTheBoxLivesOn(t *testing.T) {
	t.Parallel()
	l := newLab(t, func(l *lab) { l.docker.MemoryMB, l.docker.CPUs, l.docker.Processes = 300, 0.5, 100 })
	id := l.newBox()
	first := l.container(id)

	require.Equal(t, "50000 100000", l.sh(id, "cd /sys/fs/cgroup; echo $(cat cpu.max cpu/cpu.cfs_{quota,period}_us 2>&-)"))

	hold := "node -e 'Buffer.alloc(%d << 20, 1)' 2>&-; echo $?"
	require.Equal(t, "0", l.sh(id, fmt.Sprintf(hold, 50)))
	require.Regexp(t, `\b137$`, l.sh(id, fmt.Sprintf(hold, 600)), "the kernel kills it")

	require.Regexp(t, `^refused after \d\d$`, l.sh(id, `perl -e 'for (1..150) { $pid = fork // last; $pid or exec "sleep", 60; push @all, $pid }
		kill 9, @all; 1 while wait > 0; print @all < 150 ? "refused after " . @all : "no limit"'`))
	require.Equal(t, "alive", l.sh(id, "echo alive"))
	require.Equal(t, first, l.container(id))
}

func TestAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		l := newLab(t)
		require.Equal(t, fmt.Sprint(os.Geteuid()), l.sh(l.newBox(), "touch mine; stat -c %u mine"))
		return
	}
	const user = selfhost.SandboxID + 1
	home, err := os.MkdirTemp("/tmp", "sark-user-") //nolint:usetesting // The parent of t.TempDir is closed to that user.
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(home)) })
	require.NoError(t, os.Chown(home, user, user))
	dockertest.Output(t, exec.Command("install", os.Args[0], home+"/test"))
	socket, err := os.Stat(strings.TrimPrefix(dockertest.Host(), "unix://"))
	require.NoError(t, err)

	cmd := exec.CommandContext(t.Context(), home+"/test", "-test.v", "-test.run=^Test(Conformance|AsAnOrdinaryUser|Sandbox|ClosedSocket)")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + os.Getenv("PATH"), "DOCKER_HOST=" + dockertest.Host()}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user, Groups: []uint32{socket.Sys().(*syscall.Stat_t).Gid}}}
	require.Contains(t, dockertest.Output(t, cmd), "--- PASS: TestConformance")
}

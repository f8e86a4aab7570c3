package bwrap

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sark/sark/box/selfhost"
)

// stageDir is covered over in a mount namespace that only bubblewrap inherits.
const stageDir = "/tmp"

// spawn starts bubblewrap in a session of its own, from a thread that is changed for it and then dropped.
func spawn(cmd *exec.Cmd, l layout) error {
	result := make(chan error)
	go onSpareThread(func() {
		// The kernel's session keyring, where a login may keep secrets, is otherwise inherited.
		_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if os.Geteuid() == 0 {
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: selfhost.SandboxID, Gid: selfhost.SandboxID}
			if err := stage(l); err != nil {
				result <- errNoNamespaces.Because(err)
				return
			}
		}
		cmd.Args = l.args()
		result <- cmd.Start()
	})
	return <-result
}

// onSpareThread calls do on a thread that ends with this goroutine.
func onSpareThread(do func()) {
	runtime.LockOSThread()
	if unix.Gettid() != os.Getpid() {
		do()
		return
	}
	// The main thread never ends, and /proc/self shows it. While it is held here, another must be chosen.
	defer runtime.UnlockOSThread()
	done := make(chan struct{})
	go onSpareThread(func() { do(); close(done) })
	<-done
}

// stage mounts the box's files where an unprivileged bubblewrap can reach them, since root's data folder
// and home are closed to it, and points l's mounts there.
func stage(l layout) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("making a mount namespace: %w", err)
	}
	unix.Umask(0o022) // The thread now has a umask of its own.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("detaching from the host's mounts: %w", err)
	}
	// The sources may be under stageDir, so they are opened before it is covered.
	sources := make([]string, len(l.mounts))
	for i, mount := range l.mounts {
		source, err := os.OpenFile(mount.Host, unix.O_PATH, 0)
		if err != nil {
			return err
		}
		defer func() { _ = source.Close() }()
		sources[i] = fmt.Sprint("/proc/thread-self/fd/", source.Fd())
	}
	if err := unix.Mount("stage", stageDir, "tmpfs", 0, "mode=755"); err != nil {
		return fmt.Errorf("mounting a tmpfs: %w", err)
	}
	for i, source := range sources {
		target := fmt.Sprint(stageDir, "/", i)
		info, err := os.Stat(source)
		if err == nil && info.IsDir() {
			err = os.Mkdir(target, 0o755)
		} else if err == nil {
			err = os.WriteFile(target, nil, 0o644)
		}
		if err == nil {
			err = unix.Mount(source, target, "", unix.MS_BIND, "")
		}
		if err != nil {
			return fmt.Errorf("mounting %s: %w", l.mounts[i].Host, err)
		}
		l.mounts[i].Host = target
	}
	return nil
}

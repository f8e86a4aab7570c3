package selfhost

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// openInRoot opens a path for reading as if root were "/". Links, even absolute ones, lead where they do
// in the sandbox, and nowhere outside it. A FIFO does not block it.
func openInRoot(root, name string) (*os.File, error) {
	dir, err := os.Open(root)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	how := unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS,
	}
	for tries := 1; ; tries++ {
		fd, err := unix.Openat2(int(dir.Fd()), name, &how)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		// A rename anywhere on the host makes the kernel give up on a path that has "..".
		if !errors.Is(err, unix.EAGAIN) || tries == 100 {
			return nil, err
		}
	}
}

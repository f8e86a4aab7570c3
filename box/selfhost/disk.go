package selfhost

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sark/sark/box/agent"
)

// tmpDir is on the disk so that the agent can upload from it. It lasts until the box is archived.
const tmpDir = "/tmp"

var (
	keptDirs     = []string{agent.WorkDir, agent.HomeDir}
	writableDirs = []string{agent.WorkDir, agent.HomeDir, tmpDir}
)

// layOut makes a new box's folder.
func layOut(dir string) error {
	sockets := filepath.Join(dir, socketsDir)
	return errors.Join(
		os.MkdirAll(filepath.Join(dir, diskDir, filepath.Dir(agent.HomeDir)), 0o700),
		os.Mkdir(sockets, 0o700),
		os.Chmod(sockets, 0o755), // Whatever the umask.
	)
}

// prepareDisk makes the mount points usable, whatever an agent did to their modes. It cannot have
// replaced them with links, as it never sees their parents.
func (s *sandbox) prepareDisk() error {
	uid, gid := s.b.config.Engine.Owner()
	for _, name := range writableDirs {
		dir := s.path(diskDir, name)
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chown(dir, uid, gid), os.Chmod(dir, 0o755)); err != nil {
			return err
		}
	}
	return nil
}

// removeTree removes a stopped box's files, also from folders that are read-only, as Go's modules are.
func removeTree(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	unlock(root, filepath.Base(dir))
	return errors.Join(root.Close(), os.RemoveAll(dir))
}

// unlock goes by descriptors, since a tree can be deeper than a path may be long.
func unlock(parent *os.Root, name string) {
	_ = parent.Chmod(name, 0o700)
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer func() { _ = dir.Close() }()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			unlock(dir, entry.Name())
		}
	}
}

func diskIsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

package selfhost

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// installRunner keeps a copy of this executable in dir, and returns its path. Sandboxes run the copy, so
// that an upgrade cannot change it under them.
func installRunner(dir string) (string, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return "", fmt.Errorf("self-hosted sandboxes need Linux: %w", err)
	}
	defer func() { _ = self.Close() }()
	info, err := self.Stat()
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("sark-%x-%x-%x", info.ModTime().UnixNano(), info.Size(), info.Sys().(*syscall.Stat_t).Ino)
	path := filepath.Join(dir, name)

	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if entry.Name() != name {
			// A sandbox that still runs an old copy holds on to it.
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	// A power cut can leave the copy short.
	if saved, err := os.Stat(path); err == nil && saved.Size() == info.Size() {
		return path, nil
	}
	return path, saveFile(path, self, 0o555, false)
}

// saveFile replaces a file in one step. If it is durable, a power cut cannot leave it empty.
func saveFile(path string, content io.Reader, mode os.FileMode, durable bool) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".saving-")
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

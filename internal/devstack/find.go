package devstack

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sark/sark/internal/flock"
)

const (
	lockName    = "dev.lock"
	addressName = "dev.json"
)

// ErrHosted means that another process hosts the data folder's stack, or is starting or stopping it.
var ErrHosted = errors.New("another sark is using the data folder")

// An Address tells a client how to reach a stack.
type Address struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Brief marks a stack that lasts only for one command.
	Brief bool `json:"brief"`
}

// Find returns the address of the stack that is running on dataDir. Its host keeps that file locked, so
// the token never goes to whatever has taken a dead host's port.
func Find(dataDir string) (Address, bool) {
	var address Address
	f, err := os.Open(filepath.Join(dataDir, addressName))
	if err != nil {
		return address, false
	}
	defer f.Close()
	if !errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return address, false
	}
	err = json.NewDecoder(f).Decode(&address)
	return address, err == nil
}

// claim makes this process the host until the returned file is closed.
func claim(dataDir string) (*os.File, error) {
	f, err := openInFolder(dataDir, lockName)
	if err != nil {
		return nil, err
	}
	if err := flock.Try(f, ErrHosted); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func openInFolder(dataDir, name string) (f *os.File, err error) {
	if err = os.MkdirAll(dataDir, 0o700); err == nil {
		f, err = os.OpenFile(filepath.Join(dataDir, name), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the data folder (SARK_DATA_DIR chooses another): %w", err)
	}
	return f, nil
}

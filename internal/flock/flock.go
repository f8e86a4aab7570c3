// Package flock keeps two processes from using one folder.
package flock

import (
	"errors"
	"os"
	"syscall"
)

// Try locks f until it is closed or its process dies. It returns busy if another has the lock.
func Try(f *os.File, busy error) error {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return busy
	}
	return err
}

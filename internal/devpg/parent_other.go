//go:build !linux

package devpg

import "syscall"

// stopWithParent has no means here: the server outlives a killed sark until the next Start replaces it.
func stopWithParent(*syscall.SysProcAttr) {}

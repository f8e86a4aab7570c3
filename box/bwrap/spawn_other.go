//go:build !linux

package bwrap

import (
	"errors"
	"os/exec"
)

func spawn(*exec.Cmd, layout) error { return errors.ErrUnsupported }

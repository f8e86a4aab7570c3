//go:build !linux

package agent

import "errors"

const unreadBytes = 0

func shield() error { return errors.ErrUnsupported }

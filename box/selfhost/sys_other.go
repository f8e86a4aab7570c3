//go:build !linux

package selfhost

import (
	"context"
	"errors"
	"os"
)

func openInRoot(string, string) (*os.File, error) { return nil, errors.ErrUnsupported }

func copyTree(context.Context, string, string, int, int) error { return errors.ErrUnsupported }

func syncDisk(string) error { return errors.ErrUnsupported }

package selfhost

import (
	"fmt"
	"syscall"

	"github.com/sark/sark/domain"
)

var errDiskNearlyFull = domain.Errorf(domain.Permanent,
	"sark's disk is nearly full, so it makes no new sandbox. Re-run this turn when its operator has made room.")

// FreeBytes is the space that an unprivileged user may still take on the disk that holds dir.
func FreeBytes(dir string) (int64, error) {
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	return int64(disk.Bavail) * int64(disk.Bsize), err //nolint:gosec,unconvert // No disk has 2^63 bytes, and Bsize's type varies by system.
}

// checkSpace refuses a new box on a disk that is nearly full, to leave room for those that exist.
func (b *Backend) checkSpace() error {
	free, err := FreeBytes(b.config.DataDir)
	if err == nil && free < b.config.MinFreeBytes {
		return errDiskNearlyFull.Because(fmt.Errorf("%d MiB are free, and MIN_FREE_DISK_MB is %d", free>>20, b.config.MinFreeBytes>>20))
	}
	return err
}

func (b *Backend) spaceFinding() domain.Finding {
	free, err := FreeBytes(b.config.DataDir)
	if err != nil {
		return finding("disk", "", err)
	}
	f := domain.Finding{Subject: "disk", OK: free >= b.config.MinFreeBytes}
	if f.Detail = fmt.Sprintf("%d MiB are free, and a new sandbox needs %d.", free>>20, b.config.MinFreeBytes>>20); !f.OK {
		f.Remedy = "Make room, as with `sark prune --older-than 30d`, or lower MIN_FREE_DISK_MB."
	}
	return f
}

package agent

import (
	"math"

	"golang.org/x/sys/unix"
)

// unreadBytes is the ioctl that says how much a pipe holds.
const unreadBytes = unix.TIOCINQ

// shield keeps the agent, which has the same uid, out of the runner's memory, environment and files.
func shield() error {
	// Whoever started sark may have left descriptors open. A kernel that lacks this call passes them on.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}

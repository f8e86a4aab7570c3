package proctest

import "syscall"

// dieWithParent keeps a test that times out from leaving a process behind, perhaps frozen.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

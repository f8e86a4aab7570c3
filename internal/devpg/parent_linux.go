package devpg

import "syscall"

// stopWithParent has the kernel ask for a fast shutdown when sark dies.
func stopWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGINT }

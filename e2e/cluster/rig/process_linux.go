package rig

import "syscall"

// dieWithParent keeps a test that times out from leaving servers behind.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

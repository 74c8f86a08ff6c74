//go:build !linux

package fileset

import "golang.org/x/sys/unix"

const passThrough = unix.O_RDONLY

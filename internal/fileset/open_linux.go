package fileset

import "golang.org/x/sys/unix"

// passThrough opens a folder that may be entered but not listed.
const passThrough = unix.O_PATH

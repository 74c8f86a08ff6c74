package layer

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// CanMount reports whether the file system of a scratch folder has what an overlay's upper folder
// needs. Network file systems and overlays themselves do not.
func CanMount(scratch string) bool {
	probe, err := os.MkdirTemp(scratch, "probe")
	if err != nil {
		return false
	}
	defer os.RemoveAll(probe)
	return unix.Mknod(probe+"/a", unix.S_IFCHR, 0) == nil &&
		unix.Renameat2(unix.AT_FDCWD, probe+"/a", unix.AT_FDCWD, probe+"/b", unix.RENAME_WHITEOUT) == nil &&
		unix.Setxattr(probe, "user.overlay.opaque", []byte("y"), 0) == nil
}

// copyFile shares the file's blocks where the file system can, and otherwise copies in the kernel.
func (c *Copy) copyFile(from, to int, name string, stat *unix.Stat_t) error {
	return withFiles(from, to, name, stat, func(in, out int) error {
		if !c.noClones.Load() {
			if unix.IoctlFileClone(out, in) == nil {
				return nil
			}
			c.noClones.Store(true)
		}
		for left := stat.Size; left > 0; {
			n, err := unix.Sendfile(out, in, nil, int(min(left, 1<<30)))
			if err != nil || n == 0 {
				return err
			}
			left -= int64(n)
		}
		return nil
	})
}

// writeBehind keeps flushing a folder's file system, once more after stop, and never waits for that.
// Left to itself the kernel would write gigabytes at some later moment, and stall every step's fsync.
func writeBehind(folder string) (stop func()) {
	var stopped atomic.Bool
	go func() {
		file, err := os.Open(folder)
		if err != nil {
			return
		}
		defer file.Close()
		for last := false; !last; {
			last = stopped.Load()
			time.Sleep(50 * time.Millisecond)
			_ = unix.Syncfs(int(file.Fd())) // The copy reports a full or broken disk.
		}
	}()
	return func() { stopped.Store(true) }
}

package layer

import "golang.org/x/sys/unix"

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

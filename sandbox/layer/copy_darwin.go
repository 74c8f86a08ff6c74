package layer

import "golang.org/x/sys/unix"

// CanMount is false, since macOS has no overlays.
func CanMount(string) bool { return false }

// copyFile shares the file's blocks where the file system can, and otherwise copies them.
func (c *Copy) copyFile(from, to int, name string, stat *unix.Stat_t) error {
	if !c.noClones.Load() {
		if err := unix.Clonefileat(from, name, to, name, unix.CLONE_NOFOLLOW); err == nil || skippable(err) {
			return err
		}
		c.noClones.Store(true)
	}
	return withFiles(from, to, name, stat, func(in, out int) error {
		buffer := make([]byte, min(stat.Size+1, 1<<20))
		for {
			n, err := unix.Read(in, buffer)
			if err != nil || n == 0 {
				return err
			}
			for rest := buffer[:n]; len(rest) > 0; rest = rest[n:] {
				if n, err = unix.Write(out, rest); err != nil {
					return err
				}
			}
		}
	})
}

// writeBehind does nothing, since clones leave little to write.
func writeBehind(string) (stop func()) { return func() {} }

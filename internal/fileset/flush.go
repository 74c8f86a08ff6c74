package fileset

import (
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// flushesAtOnce lets the disk take many files in one go.
const flushesAtOnce = 32

// Flush returns once files and folders would outlast a power cut. It skips those that cannot be opened.
func Flush(paths []string) error {
	var flushes errgroup.Group
	flushes.SetLimit(flushesAtOnce)
	for _, path := range paths {
		flushes.Go(func() error {
			file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
			if err != nil {
				return nil
			}
			defer file.Close()
			return file.Sync()
		})
	}
	return flushes.Wait()
}

package layout

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func identify(path string) identity {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return identity{}
	}
	return identity{stat.Ino, stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)}
}

// watch returns a function that waits for a new name in one of the folders, and fails once ctx ends.
func watch(ctx context.Context, folders []string) (func() error, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("watch the git folder (raise fs.inotify.max_user_instances): %w", err)
	}
	events := os.NewFile(uintptr(fd), "inotify")
	context.AfterFunc(ctx, func() { events.Close() })
	for _, folder := range folders {
		if _, err := unix.InotifyAddWatch(fd, folder, unix.IN_CREATE|unix.IN_MOVED_TO); err != nil {
			return nil, fmt.Errorf("watch %s (raise fs.inotify.max_user_watches): %w", folder, err)
		}
	}
	buffer := make([]byte, 4096)
	return func() error {
		_, err := events.Read(buffer)
		return err
	}, nil
}

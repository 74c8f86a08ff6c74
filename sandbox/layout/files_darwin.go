package layout

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

func identify(path string) identity {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return identity{}
	}
	return identity{stat.Ino, stat.Btim.Nano()}
}

// watch returns a function that waits until it is time to look again, and fails once ctx ends.
func watch(ctx context.Context, _ []string) (func() error, error) {
	return func() error {
		time.Sleep(100 * time.Millisecond)
		return ctx.Err()
	}, nil
}

package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	lockPatience = handOverGrace + 30*time.Second
	maxLogBytes  = 8 << 20
)

// takeOver makes this process the one daemon, and returns the lock that says so with the callers
// that an older daemon handed over. The lock is nil if one at least as new is serving.
func takeOver(ctx context.Context, opts Options, self *coveyv1.InfoResponse) (_ *os.File, callers map[string]*coveyv1.Caller, err error) {
	for _, dir := range []string{opts.Env.DataDir(), opts.Env.RunDir()} {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
			return nil, nil, fmt.Errorf("cannot keep state: %w", err)
		}
	}
	open := func(name string) (*os.File, error) {
		return os.OpenFile(filepath.Join(opts.Env.RunDir(), name), os.O_CREATE|os.O_RDWR, 0o600)
	}
	// Candidates queue here, so the one that is handed the callers is the one that gets the lock.
	queue, err := open("start.lock")
	if err != nil {
		return nil, nil, err
	}
	defer queue.Close()
	if err := syscall.Flock(int(queue.Fd()), syscall.LOCK_EX); err != nil {
		return nil, nil, fmt.Errorf("lock %s: %w", queue.Name(), err)
	}
	lock, err := open("coveyd.lock")
	if err != nil {
		return nil, nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			trimLog()
			return lock, callers, nil
		}
		other, hangUp, err := opts.Dial(ctx)
		if err != nil {
			continue // it is starting or stopping
		}
		info, err := other.Info(ctx, &coveyv1.InfoRequest{})
		if err == nil && !info.GetBuilt().AsTime().Before(self.GetBuilt().AsTime()) {
			return nil, nil, errors.Join(hangUp(), lock.Close())
		}
		if err == nil {
			if handed, err := other.HandOver(ctx, &coveyv1.HandOverRequest{}); err == nil {
				callers = handed.GetCallers()
			}
		}
		_ = hangUp() // the other end may have gone already
	}
	return nil, nil, errors.Join(fmt.Errorf("another coveyd holds %s and does not answer", lock.Name()), lock.Close())
}

// trimLog empties the file that takes the daemon's output once it has grown large.
func trimLog() {
	if stat, err := os.Stderr.Stat(); err == nil && stat.Mode().IsRegular() && stat.Size() > maxLogBytes {
		_ = os.Stderr.Truncate(0) // a log that cannot be trimmed is no reason not to serve
	}
}

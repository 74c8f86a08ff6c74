package sdk

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/covey-dev/covey/internal/config"
)

const (
	socketName = "coveyd.sock"
	// maxSocketPath fits sockaddr_un on Linux (108 bytes) and on macOS (104).
	maxSocketPath = 103
)

// Listen opens the daemon's socket, replacing any that is there: the caller must hold the daemon's
// lock. Closing the listener leaves the file, so that it never removes a successor's.
func Listen(env config.Env) (net.Listener, error) {
	if err := makeRunDir(env); err != nil {
		return nil, err
	}
	return withSocketPath(env, func(path string) (net.Listener, error) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		return listener, nil
	})
}

func dialSocket(ctx context.Context, env config.Env) (net.Conn, error) {
	return withSocketPath(env, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// withSocketPath calls use with a name for the socket that is short enough to bind or dial. A long
// one goes through a link in a private temporary folder, which lasts for the call.
func withSocketPath[T any](env config.Env, use func(path string) (T, error)) (none T, err error) {
	if path := filepath.Join(env.RunDir(), socketName); len(path) <= maxSocketPath {
		return use(path)
	}
	short, err := os.MkdirTemp("/tmp", "covey") // $TMPDIR may be long too.
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(short)
	link := filepath.Join(short, "run")
	if err := os.Symlink(env.RunDir(), link); err != nil {
		return none, err
	}
	return use(filepath.Join(link, socketName))
}

func makeRunDir(env config.Env) error {
	if !filepath.IsAbs(env.RunDir()) {
		return errors.New("HOME, or XDG_DATA_HOME if it is set, must be an absolute path")
	}
	if err := os.MkdirAll(env.RunDir(), 0o700); err != nil {
		return err
	}
	return os.Chmod(env.RunDir(), 0o700)
}

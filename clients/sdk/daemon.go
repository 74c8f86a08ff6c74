package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/covey-dev/covey/internal/config"
)

const (
	// patience covers a hand-over, which lets running calls finish.
	patience = 90 * time.Second
	// restartPause spaces out starts that end at once because another daemon holds the lock.
	restartPause = 200 * time.Millisecond
)

// LogPath is the file that takes the daemon's output.
func LogPath(env config.Env) string { return filepath.Join(env.RunDir(), "coveyd.log") }

// daemonBeside returns the path of the coveyd that was installed with this program.
func daemonBeside() (string, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	return filepath.Join(filepath.Dir(self), "coveyd"), err
}

// ensureDaemon connects to a daemon that is at least as new as the installed one, and starts that
// one if need be. It polls, since gRPC's back-off is slower than the daemon's start.
func ensureDaemon(ctx context.Context, env config.Env, opts Options) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		fmt.Errorf("coveyd did not answer within %v; see %s", patience, LogPath(env)))
	defer cancel()
	var installed time.Time
	if stat, err := os.Stat(opts.Daemon); err == nil {
		installed = stat.ModTime()
	}
	var (
		began     = time.Now()
		nextStart time.Time
		exited    <-chan error
		replacing bool
		told      bool
	)
	for {
		conn, err := open(ctx, env)
		if err == nil {
			if !conn.info.GetBuilt().AsTime().Before(installed) {
				return conn, nil
			}
			conn.Close()
			replacing = true
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if exited == nil && time.Now().After(nextStart) {
			if exited, err = startDaemon(env, opts.Daemon); err != nil {
				return nil, err
			}
		}
		waited := time.Since(began)
		if replacing && !told && waited > time.Second && opts.Notify != nil {
			opts.Notify("a newer coveyd is taking over; waiting for the old one's running calls")
			told = true
		}
		select {
		case err := <-exited:
			if err != nil {
				return nil, err
			}
			exited, nextStart = nil, time.Now().Add(restartPause)
		case <-time.After(max(time.Millisecond, min(waited/100, 50*time.Millisecond))):
		}
	}
}

// startDaemon runs coveyd apart from this process. The channel gets its fate when it exits.
func startDaemon(env config.Env, path string) (<-chan error, error) {
	if err := makeRunDir(env); err != nil {
		return nil, fmt.Errorf("cannot start coveyd: %w", err)
	}
	log, err := os.OpenFile(LogPath(env), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot start coveyd: %w", err)
	}
	defer log.Close()
	logged, _ := log.Seek(0, io.SeekEnd)
	cmd := exec.Command(path)
	cmd.Dir, cmd.Env = "/", daemonEnv(env)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s is missing: install covey, coveyd and covey-worker side by side", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot start coveyd: %w", err)
	}
	exited := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		if err != nil {
			reason := lastLine(LogPath(env), logged)
			if full := env.CheckRoom(); full != nil { // It could not log why.
				reason = full.Error()
			} else if reason == "" || cmd.ProcessState.ExitCode() != 1 {
				reason = fmt.Sprintf("%v; see %s", err, LogPath(env))
			}
			err = fmt.Errorf("coveyd could not start: %s", strings.TrimPrefix(reason, "coveyd: "))
		}
		exited <- err
	}()
	return exited, nil
}

// daemonEnv keeps one caller's secrets out of the shared daemon's own environment.
func daemonEnv(env config.Env) []string {
	kept := []string{}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		if slices.Contains([]string{"HOME", "PATH", "TMPDIR", "COVEY_IDLE", "COVEY_DEBUG", "DOCKER_HOST", "DOCKER_CONFIG"}, name) ||
			strings.HasPrefix(name, "XDG_") || strings.HasPrefix(name, "OTEL_") {
			kept = append(kept, pair)
		}
	}
	return kept
}

// lastLine returns the last line that a file gained after an offset.
func lastLine(path string, offset int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	if size < offset {
		offset = 0
	}
	tail := make([]byte, 4096)
	n, _ := file.ReadAt(tail, max(offset, size-int64(len(tail))))
	text := strings.TrimSpace(string(tail[:n]))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

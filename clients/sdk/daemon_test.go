package sdk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestDaemonStartsApartFromItsCallerAndWithoutItsSecrets(t *testing.T) {
	env := append(newEnv(t), "OPENAI_API_KEY=canary", "COVEY_CONFIG_CONTENT=canary", "OTEL_SERVICE_NAME=kept", "COVEY_IDLE=1s")
	info := connect(t, env, install(t, env)).Info()
	for _, want := range []string{"cwd=/\n", "OTEL_SERVICE_NAME=kept\n", "COVEY_IDLE=1s\n"} {
		if !strings.Contains(info.GetVersion(), want) {
			t.Errorf("the daemon lacks %q", want)
		}
	}
	if strings.Contains(info.GetVersion(), "canary") {
		t.Errorf("a secret reached the daemon: %s", info.GetVersion())
	}
	if session, _ := unix.Getsid(int(info.GetPid())); session != int(info.GetPid()) {
		t.Error("the daemon does not lead a session of its own")
	}
	for _, dir := range []string{env.DataDir(), env.RunDir()} {
		if stat, err := os.Stat(dir); err != nil || stat.Mode().Perm() != 0o700 {
			t.Errorf("%s is not private: %v, %v", dir, stat, err)
		}
	}
}

func TestRacingClientsReachOneDaemonUnderALongHome(t *testing.T) {
	env := append(newEnv(t), "HOME="+filepath.Join(t.TempDir(), strings.Repeat("long", 50)))
	daemon := install(t, env)
	pids := make([]int32, 6)
	var group sync.WaitGroup
	for i := range pids {
		group.Go(func() {
			client, err := Connect(t.Context(), env, Options{Daemon: daemon})
			if err != nil {
				t.Error(err)
				return
			}
			defer client.Close()
			pids[i] = client.Info().GetPid()
		})
	}
	group.Wait()
	for _, pid := range pids {
		if pid != pids[0] {
			t.Fatalf("daemons: %v", pids)
		}
	}
	if _, err := os.Stat(filepath.Join(env.RunDir(), socketName)); err != nil {
		t.Error(err)
	}
}

func TestOnlyANewerInstallationReplacesTheDaemon(t *testing.T) {
	env := newEnv(t)
	daemon := install(t, env)
	first := connect(t, env, daemon).Info().GetPid()
	for _, step := range []struct {
		shift    time.Duration
		replaced bool
	}{{-time.Hour, false}, {time.Hour, true}} {
		if err := os.Chtimes(daemon, time.Time{}, time.Now().Add(step.shift)); err != nil {
			t.Fatal(err)
		}
		if replaced := connect(t, env, daemon).Info().GetPid() != first; replaced != step.replaced {
			t.Errorf("installed at %v: replaced = %v", step.shift, replaced)
		}
	}
}

func TestARequestAfterACrashStartsANewDaemon(t *testing.T) {
	env := newEnv(t)
	client := connect(t, env, install(t, env))
	crashed := int(client.Info().GetPid())
	if err := syscall.Kill(crashed, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	for alive(crashed) {
		time.Sleep(time.Millisecond)
	}
	if _, err := client.GetSession(t.Context(), &coveyv1.GetSessionRequest{}); err != nil {
		t.Fatal(err)
	}
	if int(client.Info().GetPid()) == crashed {
		t.Error("the client still names the dead daemon")
	}
}

func TestStopReturnsOnceTheDaemonHasGone(t *testing.T) {
	env := newEnv(t)
	client := connect(t, env, install(t, env))
	if open, err := client.StopDaemon(t.Context()); err != nil || open != 2 {
		t.Fatal(open, err)
	}
	if alive(int(client.Info().GetPid())) {
		t.Error("the daemon is alive")
	}
	if _, err := Dial(t.Context(), env); !errors.Is(err, ErrNoDaemon) {
		t.Errorf("Dial: %v", err)
	}
}

func TestAFailedStartGivesItsReason(t *testing.T) {
	env := newEnv(t)
	for _, c := range []struct {
		env          config.Env
		daemon, want string
	}{
		{env, script(t, "echo noise; echo 'coveyd: the disk is full' >&2; exit 1"), "coveyd could not start: the disk is full"},
		{env, script(t, "exit 1"), "exit status 1; see " + LogPath(env)},
		{env, script(t, "echo 'a stack frame'; exit 2"), "exit status 2; see " + LogPath(env)},
		{env, "/absent/coveyd", "/absent/coveyd is missing"},
		{config.Env{}, script(t, "exit 1"), "HOME"},
	} {
		if _, err := Connect(t.Context(), c.env, Options{Daemon: c.daemon}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

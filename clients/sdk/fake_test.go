package sdk

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// TestMain lets the test program stand in for coveyd.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "fake-coveyd" {
		if err := serveAsDaemon(os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// serveAsDaemon follows coveyd's rules: one at a time, and the newer takes over.
func serveAsDaemon(installed string) error {
	ctx, env := context.Background(), config.Env(os.Environ())
	stat, err := os.Stat(installed)
	if err != nil {
		return err
	}
	lock, err := syscall.Open(filepath.Join(env.RunDir(), "lock"), syscall.O_CREAT|syscall.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	for syscall.Flock(lock, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		if other, err := Dial(ctx, env); err == nil {
			if !other.Info().GetBuilt().AsTime().Before(stat.ModTime()) {
				return nil
			}
			_, _ = other.StopDaemon(ctx)
		}
		time.Sleep(time.Millisecond)
	}
	listener, err := Listen(env)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	fake := &fakeDaemon{built: stat.ModTime(), stop: server.GracefulStop}
	coveyv1.RegisterDaemonServiceServer(server, fake)
	coveyv1.RegisterCoveyServiceServer(server, fake)
	return server.Serve(listener)
}

type fakeDaemon struct {
	coveyv1.UnimplementedDaemonServiceServer
	coveyv1.UnimplementedCoveyServiceServer
	built time.Time
	stop  func()

	prompt func(*coveyv1.PromptRequest) error
	resume func(*coveyv1.ResumeRequest)
	watch  func(*coveyv1.WatchRequest, coveyv1.CoveyService_WatchServer) error
}

// Info gives the process's folder and environment as its version.
func (f *fakeDaemon) Info(context.Context, *coveyv1.InfoRequest) (*coveyv1.InfoResponse, error) {
	dir, err := os.Getwd()
	surroundings := strings.ToValidUTF8(strings.Join(append(os.Environ(), "cwd="+dir), "\n"), "")
	return &coveyv1.InfoResponse{Built: timestamppb.New(f.built), Pid: int32(os.Getpid()), Version: surroundings + "\n"}, err
}

func (f *fakeDaemon) Stop(context.Context, *coveyv1.StopRequest) (*coveyv1.StopResponse, error) {
	go f.stop()
	return &coveyv1.StopResponse{OpenJobs: 2}, nil
}

func (f *fakeDaemon) GetSession(context.Context, *coveyv1.GetSessionRequest) (*coveyv1.GetSessionResponse, error) {
	return &coveyv1.GetSessionResponse{}, nil
}

func (f *fakeDaemon) Prompt(_ context.Context, request *coveyv1.PromptRequest) (*coveyv1.PromptResponse, error) {
	return &coveyv1.PromptResponse{}, f.prompt(request)
}

func (f *fakeDaemon) Resume(_ context.Context, request *coveyv1.ResumeRequest) (*coveyv1.ResumeResponse, error) {
	f.resume(request)
	return &coveyv1.ResumeResponse{}, nil
}

func (f *fakeDaemon) Watch(request *coveyv1.WatchRequest, stream coveyv1.CoveyService_WatchServer) error {
	return f.watch(request, stream)
}

func newEnv(t *testing.T) config.Env {
	return config.Env{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
}

// serve runs a fake in this process, and connects to it.
func serve(t *testing.T, env config.Env, fake *fakeDaemon) *Client {
	t.Helper()
	listener, err := Listen(env)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	coveyv1.RegisterDaemonServiceServer(server, fake)
	coveyv1.RegisterCoveyServiceServer(server, fake)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return connect(t, env, filepath.Join(t.TempDir(), "absent"))
}

func connect(t *testing.T, env config.Env, daemon string) *Client {
	t.Helper()
	client, err := Connect(t.Context(), env, Options{Daemon: daemon})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "coveyd")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// install makes a coveyd, and stops whichever daemon runs when the test ends.
func install(t *testing.T, env config.Env) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if client, err := Dial(context.Background(), env); err == nil {
			_ = syscall.Kill(int(client.Info().GetPid()), syscall.SIGKILL)
			client.Close()
		}
	})
	return script(t, fmt.Sprintf(`exec '%s' fake-coveyd "$0"`, self))
}

// Package daemon wires every part of Covey into the one process that serves a user's machine.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	serverlog "go.temporal.io/server/common/log"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider/registry"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/host"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/console"
	"github.com/covey-dev/covey/services/embedded"
	"github.com/covey-dev/covey/services/engine"
	"github.com/covey-dev/covey/services/gateway"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/telemetry"
	"github.com/covey-dev/covey/workers/extension"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workers/runner"
)

const (
	defaultIdle = 15 * time.Minute
	// heapHeadroom is half of Go's own, in percent: the daemon shares a laptop with the user's builds.
	heapHeadroom = 50
)

// Options are what the daemon shares with its clients.
type Options struct {
	Env        config.Env
	Version    string
	MaxMessage int
	Console    fs.FS
	Checkout   coveyv1.CheckoutServiceServer
	// Listen opens the private socket, and Dial reaches whatever daemon is serving it.
	Listen func() (net.Listener, error)
	Dial   func(context.Context) (daemon coveyv1.DaemonServiceClient, hangUp func() error, err error)
}

// Run serves until ctx ends, a client stops the daemon or it has long been idle. If a daemon at
// least as new is serving already, it returns at once. Temporal is left running, as stopping it
// takes a second and saves nothing: the process should exit.
func Run(ctx context.Context, opts Options) error {
	env, version := opts.Env, opts.Version
	idle, err := time.ParseDuration(cmp.Or(env.Get("COVEY_IDLE"), defaultIdle.String()))
	if err != nil || idle <= 0 {
		return fmt.Errorf("COVEY_IDLE must be a duration such as 15m, not %q", env.Get("COVEY_IDLE"))
	}
	executable, info, err := identify(version)
	if err != nil {
		return err
	}
	// Checked first, so that a daemon that can serve the folder is not made to leave.
	if _, err := checkFormats(env.DataDir()); err != nil {
		return err
	}
	lock, callers, err := takeOver(ctx, opts, info)
	if lock == nil {
		return err
	}
	defer lock.Close()
	if env.Get("GOGC") == "" {
		debug.SetGCPercent(heapHeadroom)
	}
	if err := claimFormats(env.DataDir()); err != nil {
		return err
	}

	// The next daemon begins with an empty database, and restarts open jobs from the log.
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	temporalLog := embedded.OnDamage(serverlog.NewZapLogger(serverlog.BuildZapLogger(serverlog.Config{Level: "error", Format: "console"})), func() {
		slog.Error("Temporal's database is corrupt, so coveyd exits")
		leave()
	})
	temporal := make(chan func() (*embedded.Server, error), 1)
	go func() {
		server, err := embedded.Start(filepath.Join(env.RunDir(), "temporal"), temporalLog)
		temporal <- func() (*embedded.Server, error) { return server, err }
	}()

	tracing, err := telemetry.Start(ctx)
	if err != nil {
		return fmt.Errorf("set up tracing: %w", err)
	}
	defer func() {
		flush, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = tracing.Close(flush) // the exporter logs its own failures
	}()
	sandboxes, err := host.New(host.Options{Dir: filepath.Join(env.DataDir(), "host"), Worker: filepath.Join(filepath.Dir(executable), "covey-worker"), Env: env})
	if err != nil {
		return err
	}
	defer sandboxes.Close()
	hostClient, err := connectInProcess(sandboxes, tracing)
	if err != nil {
		return err
	}
	// The log closes before the sandboxes do, so that their end is not recorded as the calls' results.
	events, err := store.OpenSQLite(ctx, filepath.Join(env.DataDir(), "covey.db"))
	if err != nil {
		return err
	}
	defer events.Close()

	log, jobs, models := sessionlog.New(events, bus.New()), &job.Vault{}, registry.New()
	log.Alone = true
	activities := &runner.Runner{Log: log, Live: log, Slots: log, Jobs: jobs, Models: models, Host: hostClient}
	activities.Extensions = &extension.Pool{Local: true, Transport: models.Transport}
	if err := tracing.Observe(ctx, activities); err != nil {
		return fmt.Errorf("set up metrics: %w", err)
	}
	// Requests are served while Temporal starts. Only a wake waits for it.
	connect := sync.OnceValues(func() (client.Client, error) {
		server, err := (<-temporal)()
		if err != nil {
			return nil, err
		}
		c, err := client.Dial(client.Options{
			HostPort: server.Address, Namespace: embedded.Namespace,
			ConnectionOptions: client.ConnectionOptions{TLS: server.TLS, GrpcCompression: &client.GrpcCompressionNone{}},
			Logger:            sdklog.NewStructuredLogger(slog.Default()), Interceptors: tracing.Temporal, WorkerHeartbeatInterval: -1,
		})
		if err != nil {
			return nil, fmt.Errorf("connect to Temporal: %w", err)
		}
		return c, engine.NewWorker(c, activities, version, 0).Start()
	})
	activities.Wake = func(ctx context.Context, id string) error {
		c, err := connect()
		if err != nil {
			return err
		}
		return engine.Wake(ctx, c, id)
	}
	api := &gateway.Gateway{Log: log, Jobs: jobs, Models: models, Host: hostClient, Wake: activities.Wake, Extensions: activities.Extensions}
	api.Rewinds = filepath.Join(env.DataDir(), "rewinds")

	for root, caller := range callers {
		if j, err := job.New(caller); err == nil { // otherwise the job waits for `covey resume`
			_ = jobs.Put(ctx, root, j) // a vault cannot fail
		}
	}
	unfinished, err := api.Recover(ctx)
	if err != nil {
		return fmt.Errorf("recover open jobs: %w", err)
	}

	life := newLifetime(ctx, info, log, jobs, activities)
	options := append(tracing.Server,
		grpc.MaxRecvMsgSize(opts.MaxMessage), grpc.MaxSendMsgSize(opts.MaxMessage),
		grpc.ChainUnaryInterceptor(life.unary, room{env}.unary, gateway.UnaryErrors),
		grpc.ChainStreamInterceptor(life.stream, room{env}.stream, gateway.StreamErrors),
	)
	server := grpc.NewServer(options...)
	coveyv1.RegisterCoveyServiceServer(server, api)
	coveyv1.RegisterWorkspaceServiceServer(server, &gateway.Workspaces{Gateway: api})
	coveyv1.RegisterConsoleServiceServer(server, &console.Local{
		Service: console.Service{Store: events, API: api, Files: opts.Console}, Options: options, PortFile: filepath.Join(env.DataDir(), "console-port"),
		Checkout: opts.Checkout,
	})
	coveyv1.RegisterDaemonServiceServer(server, life)
	listGoroutinesOnSignal()
	listener, err := opts.Listen()
	if err != nil {
		return err
	}
	go func() { life.end(server.Serve(listener)) }()
	go life.tend(idle, func() error {
		c, err := connect()
		if err != nil {
			return err
		}
		return engine.WakeQuiet(life.ctx, c, events)
	})
	go func() {
		_, err := connect()
		for _, id := range unfinished {
			err = cmp.Or(err, activities.Wake(ctx, id))
		}
		if err != nil {
			life.end(err)
		}
		time.AfterFunc(time.Second, func() { shedStartUp(executable) })
	}()

	<-life.ctx.Done()
	impatient := time.AfterFunc(2*time.Second, server.Stop)
	server.GracefulStop()
	impatient.Stop()
	if err := context.Cause(life.ctx); !errors.Is(err, errStopped) && !errors.Is(err, errLeaving) && ctx.Err() == nil {
		return err
	}
	return nil
}

func identify(version string) (executable string, info *coveyv1.InfoResponse, err error) {
	if executable, err = os.Executable(); err != nil {
		return "", nil, err
	}
	stat, err := os.Stat(executable)
	if err != nil {
		return "", nil, err
	}
	return executable, &coveyv1.InfoResponse{Version: version, Built: timestamppb.New(stat.ModTime()), Pid: int32(os.Getpid())}, nil
}

// Package roles wires Covey's parts into the processes of a cluster: gateway, agent worker and
// sandbox host. They are the laptop daemon's parts, with other back ends behind them.
package roles

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/telemetry"
)

// Options are what a role takes from its process.
type Options struct {
	Env        config.Env
	Version    string
	MaxMessage int
	Console    fs.FS
}

// node is what every role has.
type node struct {
	Options
	cfg *settings.Config
	// life outlasts the drain, which begins when a role's own context ends.
	life context.Context
	// fail begins the drain, and makes the process exit with an error.
	fail    context.CancelCauseFunc
	tracing *telemetry.Tracing
	metrics *telemetry.Metrics
	redis   *redis.Client
	ops     *http.ServeMux
	health  *health.Server
	// unready says why the process should get no requests, or is "".
	unready atomic.Value
}

// Run plays a role until ctx ends, and then drains.
func Run(ctx context.Context, role settings.Role, cfg *settings.Config, opts Options) error {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)).With("role", role))
	if role == settings.RoleMigrate {
		return migrate(ctx, cfg)
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	serving, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	n := &node{Options: opts, cfg: cfg, life: life, fail: fail, ops: http.NewServeMux(), health: health.NewServer()}
	n.unready.Store("starting")
	context.AfterFunc(serving, n.leave)

	var err error
	if n.redis, err = openRedis(cfg.Redis); err != nil {
		return err
	}
	if n.tracing, err = telemetry.Start(ctx); err != nil {
		return fmt.Errorf("set up tracing: %w", err)
	}
	if n.metrics, err = telemetry.NewMetrics(ctx); err != nil {
		return fmt.Errorf("set up metrics: %w", err)
	}
	n.ops.Handle("GET /metrics", n.metrics)
	defer func() {
		flush, cancel := context.WithTimeout(life, 2*time.Second)
		defer cancel()
		_, _ = n.tracing.Close(flush), n.metrics.Close(flush) // the exporters log their own failures
	}()
	if err := n.serveOps(); err != nil {
		return err
	}
	play := map[settings.Role]func(context.Context) error{settings.RoleGateway: n.gateway, settings.RoleWorker: n.worker, settings.RoleHost: n.host}
	err = play[role](serving)
	if ctx.Err() != nil {
		return nil
	} else if serving.Err() != nil {
		return context.Cause(serving)
	}
	return err
}

func migrate(ctx context.Context, cfg *settings.Config) error {
	events, err := store.OpenPostgres(cfg.Postgres)
	if err != nil {
		return err
	}
	if err := events.CheckSchema(ctx); err != nil {
		slog.Info("migrating", "because", err)
	}
	return errors.Join(events.Migrate(ctx), events.Close())
}

func openRedis(url string) (*redis.Client, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, errors.New("the Redis URL is not valid") // the client's error may quote a password
	}
	// Nothing waits for Redis: each use has a way to do without it, and comes round again.
	options.ContextTimeoutEnabled, options.MaxRetries, options.DialerRetries = true, -1, 1
	redis.SetLogger(&redisLog{})
	return redis.NewClient(options), nil
}

// redisLog passes on one complaint every few seconds, as an outage brings one for each use.
type redisLog struct{ last atomic.Int64 }

func (l *redisLog) Printf(_ context.Context, format string, args ...any) {
	if span := time.Now().Unix() / 10; l.last.Swap(span) != span {
		slog.Warn(fmt.Sprintf(format, args...))
	}
}

// serveOps answers the probes. Readiness does not follow the back ends once they have been reached:
// their outages hit every process alike, and requests wait them out.
func (n *node) serveOps() error {
	n.ops.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	n.ops.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := n.unready.Load().(string); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ready")
		}
	})
	listener, err := net.Listen("tcp", n.cfg.Ops.Listen)
	if err == nil {
		go func() { n.fail((&http.Server{Handler: n.ops, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)) }()
	}
	return err
}

// await tries something until it works. Meanwhile the process is unready, and says why.
func (n *node) await(ctx context.Context, try func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 30*time.Second)
		err := try(attempt)
		if cancel(); err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if n.unready.Swap(err.Error()) != err.Error() {
			slog.Warn("waiting", "error", err)
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// ready reports the process ready, and returns when it should drain.
func (n *node) ready(ctx context.Context) {
	n.unready.Store("")
	slog.Info("ready", "version", n.Version)
	<-ctx.Done()
	n.leave()
	slog.Info("draining")
}

func (n *node) leave() {
	n.unready.Store("draining")
	n.health.Shutdown()
}

// describe adds gRPC's health and reflection services to a server.
func (n *node) describe(server *grpc.Server) {
	for service := range server.GetServiceInfo() {
		n.health.SetServingStatus(service, healthv1.HealthCheckResponse_SERVING)
	}
	healthv1.RegisterHealthServer(server, n.health)
	reflection.Register(server)
}

// stop lets a server's requests finish until ctx ends.
func stop(ctx context.Context, server *grpc.Server) {
	defer context.AfterFunc(ctx, server.Stop)()
	server.GracefulStop()
}

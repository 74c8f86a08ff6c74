package roles

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/services/accounts"
	"github.com/covey-dev/covey/services/engine"
	"github.com/covey-dev/covey/services/fleet"
	"github.com/covey-dev/covey/services/relay"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
)

// core is what gateways and agent workers both stand on. It lasts until the process exits.
type core struct {
	log      *sessionlog.Log
	jobs     *accounts.Keeper
	hosts    hostv1.HostServiceClient
	temporal client.Client
}

func (c *core) wake(ctx context.Context, id string) error { return engine.Wake(ctx, c.temporal, id) }

// connect fails at once for bad settings, and waits for PostgreSQL and Temporal.
func (n *node) connect(ctx context.Context) (*core, error) {
	internal, err := n.internalCredentials()
	if err != nil {
		return nil, err
	}
	temporal, err := n.temporalOptions()
	if err != nil {
		return nil, err
	}
	events, err := store.OpenPostgres(n.cfg.Postgres)
	if err != nil {
		return nil, err
	}
	c := &core{jobs: accounts.NewKeeper(events, n.cfg)}
	err = cmp.Or(n.await(ctx, events.CheckSchema), n.await(ctx, func(ctx context.Context) (err error) {
		if c.temporal, err = client.DialContext(ctx, temporal); err != nil {
			return fmt.Errorf("connect to Temporal: %w", err)
		}
		return nil
	}))
	if err != nil {
		return nil, err
	}
	c.log = sessionlog.New(events, relay.Start(n.life, n.redis, events))
	c.hosts = hostv1.NewHostServiceClient(fleet.NewRouter(n.life, c.log, n.redis, n.cfg.Lease(),
		append(n.tracing.Dial, grpc.WithTransportCredentials(internal))...))
	return c, nil
}

func (n *node) internalCredentials() (credentials.TransportCredentials, error) {
	files := n.cfg.InternalTLS
	files.ServerName = cmp.Or(files.ServerName, settings.InternalName)
	mutual, err := files.Mutual()
	if err != nil {
		return nil, fmt.Errorf("internal_tls: %w", err)
	}
	return credentials.NewTLS(mutual), nil
}

func (n *node) temporalOptions() (options client.Options, err error) {
	cfg := n.cfg.Temporal
	options = client.Options{
		HostPort: cfg.Address, Namespace: cfg.Namespace, Logger: sdklog.NewStructuredLogger(slog.Default()), Interceptors: n.tracing.Temporal,
	}
	if cfg.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(cfg.APIKey)
		cfg.TLS = cmp.Or(cfg.TLS, &settings.TLS{})
	}
	if cfg.TLS != nil {
		if options.ConnectionOptions.TLS, err = cfg.TLS.Mutual(); err != nil {
			return options, fmt.Errorf("temporal.tls: %w", err)
		}
	}
	return options, nil
}

// wakeSoon is wake for a request whose work is in the log already. If Temporal is away, the request
// has succeeded all the same: the workers' reconciler wakes the session later.
func (c *core) wakeSoon(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := c.wake(ctx, id); err != nil {
		slog.Warn("a session will be woken late", "session", id, "error", err)
	}
	return nil
}

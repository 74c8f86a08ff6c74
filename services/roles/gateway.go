package roles

import (
	"context"

	"google.golang.org/grpc"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/accounts"
	"github.com/covey-dev/covey/services/console"
	"github.com/covey-dev/covey/services/enterprise"
	"github.com/covey-dev/covey/services/gateway"
)

// gateway serves the public API. Draining, it ends its streams at once, and clients go on with another.
func (n *node) gateway(ctx context.Context) error {
	c, err := n.connect(ctx)
	if err != nil {
		return err
	}
	api := &gateway.Gateway{Log: c.log, Jobs: c.jobs, Models: accounts.Catalogue{Store: c.log.Store}, Host: c.hosts, Wake: c.wakeSoon}
	basics := enterprise.New(n.cfg, c.log.Store, n.metrics)
	server, err := basics.Listen(c.jobs.Strip, append(n.tracing.Server, grpc.ChainStreamInterceptor(endWatches(ctx)))...)
	if err != nil {
		return err
	}
	coveyv1.RegisterCoveyServiceServer(server.GRPC, api)
	coveyv1.RegisterWorkspaceServiceServer(server.GRPC, &gateway.Workspaces{Gateway: api})
	web := &console.Service{Store: c.log.Store, API: api, Files: n.Console, Issuer: n.cfg.Gateway.OIDC}
	coveyv1.RegisterConsoleServiceServer(server.GRPC, web)
	server.Front = web.Front
	n.describe(server.GRPC)
	go func() { n.fail(server.Serve()) }()
	go basics.Retain(ctx, api)

	n.ready(ctx)
	grace, cancel := context.WithTimeout(n.life, n.cfg.Drain())
	defer cancel()
	server.Shutdown(grace)
	return nil
}

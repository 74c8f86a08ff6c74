// Coveyd is Covey's server. With no arguments it is the daemon that the covey command starts when it
// is needed; with a role it is one process of a cluster.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/web"
	"github.com/covey-dev/covey/clients/web/checkout"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/daemon"
	"github.com/covey-dev/covey/services/roles"
	"github.com/covey-dev/covey/services/settings"
)

const usage = "usage: coveyd gateway|worker|host|migrate [--config FILE] (with no arguments it is the daemon that covey starts)"

func main() {
	ctx, stopListening := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	env := config.Env(os.Environ())
	serve := serveLaptop
	if len(os.Args) > 1 {
		context.AfterFunc(ctx, stopListening) // A second signal cuts a drain short.
		serve = serveRole
	}
	if err := serve(ctx, env); err != nil {
		fmt.Fprintln(os.Stderr, "coveyd:", err)
		os.Exit(1)
	}
}

func serveRole(ctx context.Context, env config.Env) error {
	role, flags := settings.Role(os.Args[1]), flag.NewFlagSet("coveyd", flag.ContinueOnError)
	path := flags.String("config", settings.DefaultPath, "")
	flags.SetOutput(io.Discard)
	if flags.Parse(os.Args[2:]) != nil || flags.NArg() > 0 || !slices.Contains(settings.Roles(), role) {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	cfg, err := settings.Load(*path, role, env)
	if err != nil {
		return err
	}
	return roles.Run(ctx, role, cfg, roles.Options{Env: env, Version: sdk.Version(), MaxMessage: sdk.MaxMessage, Console: web.Files()})
}

func serveLaptop(ctx context.Context, env config.Env) error {
	return daemon.Run(ctx, daemon.Options{
		Env: env, Version: sdk.Version(), MaxMessage: sdk.MaxMessage, Console: web.Files(), Checkout: &checkout.Service{Env: env},
		Listen: func() (net.Listener, error) { return sdk.Listen(env) },
		Dial: func(ctx context.Context) (coveyv1.DaemonServiceClient, func() error, error) {
			client, err := sdk.Dial(ctx, env)
			if err != nil {
				return nil, nil, err
			}
			return client.Daemon, client.Close, nil
		},
	})
}

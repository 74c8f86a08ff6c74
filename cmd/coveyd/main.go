// Coveyd is Covey's server. The covey command starts it when it is needed.
package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/daemon"
)

func main() {
	if len(os.Args) > 1 {
		fmt.Fprintln(os.Stderr, "coveyd takes no arguments: covey starts it when it is needed")
		os.Exit(2)
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	env := config.Env(os.Environ())
	err := daemon.Run(ctx, daemon.Options{
		Env: env, Version: sdk.Version(), MaxMessage: sdk.MaxMessage,
		Listen: func() (net.Listener, error) { return sdk.Listen(env) },
		Dial: func(ctx context.Context) (coveyv1.DaemonServiceClient, func() error, error) {
			client, err := sdk.Dial(ctx, env)
			if err != nil {
				return nil, nil, err
			}
			return client.Daemon, client.Close, nil
		},
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "coveyd:", err)
		os.Exit(1)
	}
}

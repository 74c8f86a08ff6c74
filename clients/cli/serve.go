package cli

import (
	"errors"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Print an address for the HTTP API, and keep the daemon from exiting until Ctrl-C",
		Args:  cobra.NoArgs,
	}
	port := portFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if a.serverURL() != "" {
			return usageError("serve is for this machine's daemon, not a server")
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
		defer stop()
		address, err := a.consoleAddress(ctx, *port)
		if err == nil {
			err = a.say("%s", address)
		}
		// Each request counts as a use of the daemon.
		for err == nil {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(time.Second):
			}
			if _, gone := a.client.Daemon.Info(ctx, &coveyv1.InfoRequest{}); gone != nil && ctx.Err() == nil {
				err = errors.New("coveyd has stopped, so the address no longer works")
			}
		}
		return err
	}
	return cmd
}

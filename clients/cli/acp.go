package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/acp"
)

func (a *app) acpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "acp",
		Short: "Serve an editor over the Agent Client Protocol, on stdin and stdout",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			slog.SetLogLoggerLevel(slog.LevelWarn) // Editors show stderr, and the SDK remarks on a clean end.
			client, err := a.connect(cmd.Context())
			if err == nil {
				err = acp.Serve(client, a.env, a.stdin, a.stdout)
			}
			return err
		},
	}
}

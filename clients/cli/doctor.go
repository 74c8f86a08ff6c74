package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration, the daemon, the sandbox and disk use",
		Args:  cobra.NoArgs,
	}
	asJSON := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := a.workDir()
		if err != nil {
			return err
		}
		cfg, checks := a.checkConfig(dir)
		checks = append(checks, a.checkDaemon(cmd.Context(), dir, cfg)...)
		err = listing[*coveyv1.Check]{
			header: []string{"CHECK", "STATE", "DETAIL"},
			row: func(c *coveyv1.Check) []string {
				return []string{c.GetName(), display.Words(c.GetHealth(), "HEALTH_"), c.GetDetail()}
			},
		}.print(a, checks, asJSON())
		broken := slices.DeleteFunc(checks, func(c *coveyv1.Check) bool { return c.GetHealth() != coveyv1.Health_HEALTH_BROKEN })
		if err == nil && len(broken) > 0 {
			err = fmt.Errorf("%s failed", plural(len(broken), "check"))
		}
		return err
	}
	return cmd
}

func brokenCheck(name string, err error) *coveyv1.Check {
	return &coveyv1.Check{Name: name, Health: coveyv1.Health_HEALTH_BROKEN, Detail: validText(status.Convert(err).Message())}
}

// checkConfig returns no configuration if it is broken.
func (a *app) checkConfig(dir string) (*config.Config, []*coveyv1.Check) {
	cfg, err := config.Load(dir, a.env)
	if err != nil {
		return nil, []*coveyv1.Check{brokenCheck("config", err)}
	}
	checks := []*coveyv1.Check{{Name: "config", Health: coveyv1.Health_HEALTH_OK, Detail: validText("loaded for " + cfg.Project)}}
	warnings := cfg.Warnings
	for _, setting := range cfg.Unsupported {
		warnings = append(warnings, "no effect in Covey: "+setting)
	}
	for _, warning := range warnings {
		checks = append(checks, &coveyv1.Check{Name: "config", Health: coveyv1.Health_HEALTH_WARNING, Detail: validText(warning)})
	}
	return cfg, checks
}

// checkDaemon adds the daemon's own checks if there is a configuration to make them with.
func (a *app) checkDaemon(ctx context.Context, dir string, cfg *config.Config) []*coveyv1.Check {
	client, err := a.connect(ctx)
	if err != nil {
		return []*coveyv1.Check{brokenCheck("daemon", err)}
	}
	detail := fmt.Sprintf("%s, process %d, log in %s", client.Info().GetVersion(), client.Info().GetPid(), sdk.LogPath(a.env))
	if a.serverURL() != "" {
		detail = "the server at " + a.serverURL()
	}
	checks := []*coveyv1.Check{{Name: "daemon", Health: coveyv1.Health_HEALTH_OK, Detail: validText(detail)}}
	if cfg == nil {
		return checks
	}
	caller, err := sdk.NewCaller(dir, a.env, cfg)
	if err != nil {
		return append(checks, brokenCheck("folder", err))
	}
	diagnosis, err := client.Diagnose(ctx, &coveyv1.DiagnoseRequest{Caller: caller})
	if err != nil {
		return append(checks, brokenCheck("daemon", err))
	}
	return append(checks, diagnosis.GetChecks()...)
}

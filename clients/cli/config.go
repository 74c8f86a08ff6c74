package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/internal/config"
)

func (a *app) configCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "config [KEY]",
		Short: "Show the settings in effect here and where each comes from, with secrets masked",
		Args:  cobra.MaximumNArgs(1),
	}
	asJSON := formatFlag(cmd)
	schema := cmd.Flags().Bool("schema", false, "print the JSON Schema of covey.json instead")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *schema {
			return a.printJSON(config.JSONSchema())
		}
		cfg, err := a.configHere()
		if err != nil {
			return err
		}
		for _, setting := range cfg.Unsupported {
			a.note("no effect in Covey: %s", setting)
		}
		settings := slices.DeleteFunc(cfg.Settings(), func(s config.Setting) bool { return !strings.HasPrefix(s.Key, optional(args)) })
		return listing[config.Setting]{
			header: []string{"KEY", "VALUE", "FROM"},
			row:    func(s config.Setting) []string { return []string{s.Key, display.Cut(s.Value, 60), s.Source} },
			empty:  "no setting has a key that starts so",
		}.print(a, settings, asJSON())
	}
	return cmd
}

func (a *app) trustCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let this checkout's configuration take full effect",
		Long: `Let this checkout's configuration take full effect: start programs, loosen rules, read secrets
and redirect providers. Trust lasts until one of its files changes.`,
		Args: cobra.NoArgs,
	}
	revoke := cmd.Flags().Bool("revoke", false, "take trust back")
	dryRun := cmd.Flags().BoolP("dry-run", "n", false, "only show what trust would enable")
	cmd.MarkFlagsMutuallyExclusive("revoke", "dry-run")
	cmd.RunE = func(*cobra.Command, []string) error {
		dir, err := a.workDir()
		if err != nil {
			return err
		}
		if !*revoke {
			return a.trust(dir, *dryRun)
		}
		if err := config.Untrust(dir, a.env); err != nil {
			return err
		}
		return a.say("this checkout is not trusted now; running jobs keep the configuration that they have")
	}
	return cmd
}

func (a *app) trust(dir string, dryRun bool) error {
	cfg, err := config.Load(dir, a.env)
	switch {
	case err != nil:
		return err
	case cfg.Trusted:
		return a.say("%s is already trusted", cfg.Project)
	case dryRun && len(cfg.Withheld) == 0:
		return a.say("nothing in %s needs trust", cfg.Project)
	case dryRun:
		return a.printList("Trust would enable:", cfg.Withheld)
	}
	files, err := config.Trust(dir, a.env)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		return a.say("%s has no configuration files to trust", cfg.Project)
	}
	return cmp.Or(a.printList("Trusted, until one of them changes:", files), a.printList("This enables:", cfg.Withheld))
}

package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/internal/config/auth"
	"github.com/covey-dev/covey/internal/config/named"
)

func (a *app) authCommand() *cobra.Command {
	return parentCommand("auth", "Save, list and forget providers' keys", a.authListCommand(), &cobra.Command{
		Use:   "login [PROVIDER]",
		Short: "Save a provider's key, typed at a prompt or piped in",
		Long: "Save a provider's key, typed at a prompt or piped in, to a file that only you can read.\n\n" +
			"PROVIDER is one from your configuration, or one of: " + strings.Join(keyedProviders(), ", ") + ".",
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return a.login(strings.Join(args, "")) },
	}, &cobra.Command{
		Use:   "logout PROVIDER",
		Short: "Forget a provider's saved key",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return a.logout(args[0]) },
	})
}

func keyedProviders() (ids []string) {
	for _, provider := range named.Providers {
		if len(provider.Keys) > 0 {
			ids = append(ids, provider.ID)
		}
	}
	return ids
}

func (a *app) login(provider string) error {
	if terminal, interactive := terminalFile(a.stdin); provider == "" && interactive {
		fmt.Fprintf(a.stderr, "%s\nProvider: ", strings.Join(keyedProviders(), ", "))
		_, _ = fmt.Fscanln(terminal, &provider) // No answer is refused below.
	}
	if err := a.checkProvider(provider); err != nil {
		return err
	}
	key, err := a.readSecret("key", "Key for "+provider+": ")
	if err != nil {
		return err
	}
	if err := auth.Save(a.env, provider, key); err != nil {
		return err
	}
	return a.say("Saved the key for %s in %s", provider, auth.Path(a.env))
}

// checkProvider does not repeat a wrong name, which may be a key in the wrong place.
func (a *app) checkProvider(provider string) error {
	if slices.Contains(keyedProviders(), provider) {
		return nil
	}
	dir, err := a.workDir()
	if err != nil {
		return err
	}
	cfg, err := a.loadConfig(dir)
	if err != nil {
		return err
	}
	if _, configured := cfg.Providers[provider]; !configured {
		return usageError("name a provider from your configuration, or one of %s", strings.Join(keyedProviders(), ", "))
	}
	return nil
}

func (a *app) logout(provider string) error {
	removeErr := auth.Remove(a.env, provider)
	keys, err := a.keys()
	for _, key := range keys {
		if key.Provider == provider {
			a.note("%s still has a key in %s", provider, key.Source)
		}
	}
	if removeErr != nil || err != nil {
		return cmp.Or(removeErr, err)
	}
	return a.say("Forgot the key for %s", provider)
}

// keyPlace says where a key is, never what it is.
type keyPlace struct {
	Provider string `json:"provider"`
	Source   string `json:"source"`
	// Usable is false for a login that only OpenCode can use.
	Usable bool `json:"usable"`
}

func (a *app) keys() (keys []keyPlace, err error) {
	saved, err := auth.Load(a.env)
	for _, provider := range slices.Sorted(maps.Keys(saved)) {
		keys = append(keys, keyPlace{provider, saved[provider].Source, saved[provider].Secret(provider) != ""})
	}
	for _, provider := range named.Providers {
		for _, variable := range provider.Keys {
			if a.env.Get(variable) != "" {
				keys = append(keys, keyPlace{provider.ID, variable, true})
			}
		}
	}
	return keys, err
}

func (a *app) authListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the keys that are saved or in the environment", Args: cobra.NoArgs}
	asJSON := formatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		keys, err := a.keys()
		if err != nil {
			return err
		}
		return listing[keyPlace]{
			header: []string{"PROVIDER", "SOURCE"},
			row: func(key keyPlace) []string {
				if !key.Usable {
					key.Source += " (works only in OpenCode)"
				}
				return []string{key.Provider, key.Source}
			},
			empty: "no keys: add one with `covey auth login`",
		}.print(a, keys, asJSON())
	}
	return cmd
}

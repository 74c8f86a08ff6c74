package cli

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/command"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// extensionFlags adds the flags of run that bear on commands and plugins.
func (a *app) extensionFlags(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "command", "", "run the saved command or skill of this `name`; the prompt is its arguments")
	cmd.Flags().BoolFunc("pure", "go without plugins, custom tools and hooks", func(value string) error {
		a.env = append(a.env, "COVEY_PURE="+value)
		return nil
	})
}

// expandCommand makes a request's text from a command. What the request held goes after it, as it is.
func (a *app) expandCommand(ctx context.Context, client *sdk.Client, name string, args []string, request *coveyv1.PromptRequest) error {
	cfg, piped := &config.Config{}, request.GetText()
	if len(request.GetCaller().GetConfig()) == 0 {
		return usageError("--command needs the session's folder, which is not on this machine")
	} else if err := json.Unmarshal(request.GetCaller().GetConfig(), cfg); err != nil {
		return err
	}
	arguments := command.Arguments{Raw: validText(strings.Join(args, " "))}
	for _, arg := range args {
		arguments.Words = append(arguments.Words, validText(arg))
	}
	notes, err := command.ExpandSplit(ctx, client, cfg, a.env, strings.TrimPrefix(name, "/"), arguments, request)
	if errors.Is(err, command.ErrUnknown) {
		return usageError("%v", err)
	}
	for _, note := range notes {
		a.note("warning: %s", note)
	}
	request.Text = strings.TrimSpace(request.GetText() + "\n\n" + piped)
	return err
}

func (a *app) commandsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "commands", Short: `List the saved commands and skills that "run --command" takes`, Args: cobra.NoArgs}
	asJSON := formatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		cfg, err := a.configHere()
		if err != nil {
			return err
		}
		return listing[command.Entry]{
			header: []string{"NAME", "DESCRIPTION"},
			row:    func(e command.Entry) []string { return []string{e.Name, e.Description} },
		}.print(a, command.List(cfg), asJSON())
	}
	return cmd
}

func (a *app) configHere() (*config.Config, error) {
	dir, err := a.workDir()
	if err != nil {
		return nil, err
	}
	return a.loadConfig(dir)
}

// connectAsCaller is connect, and caller for the working folder.
func (a *app) connectAsCaller(ctx context.Context) (*sdk.Client, *coveyv1.Caller, error) {
	a.startConnecting(ctx)
	caller, err := a.caller(nil)
	if err != nil {
		return nil, nil, err
	}
	client, err := a.connect(ctx)
	return client, caller, err
}

// parentCommand holds subcommands, and turns down a name that is none of them.
func parentCommand(name, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}

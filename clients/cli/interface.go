package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

type interfaceFlags struct {
	tui.Options
	sessionID      string
	proceeds, fork bool
}

// addInterface makes the bare command open the terminal interface.
func (a *app) addInterface(root *cobra.Command) {
	f, flags := &interfaceFlags{}, root.Flags()
	root.Use, root.Long = "covey [FOLDER]", root.Short+".\nWith no command, it opens the terminal interface."
	root.SuggestionsMinimumDistance = 2
	flags.BoolVarP(&f.proceeds, "continue", "c", false, "open this project's latest session")
	flags.StringVarP(&f.sessionID, "session", "s", "", "open the session with this `id`")
	flags.BoolVar(&f.fork, "fork", false, "open a copy of the session")
	flags.StringVarP(&f.Model, "model", "m", "", "the model, as `provider/model`")
	flags.StringVar(&f.Agent, "agent", "", "the agent's `name`, such as build or plan")
	flags.StringVar(&f.Prompt, "prompt", "", "begin with this `text`")
	flags.BoolVar(&f.Auto, "auto", false, "approve permission asks; never a way out of the sandbox or a doom loop")
	root.MarkFlagsMutuallyExclusive("continue", "session")
	root.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) == 1 && checkFolder(a.path(args[0])) == nil {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("unknown command %q. Did you mean this? %s", args[0], near[0])
		}
		return fmt.Errorf("unknown command or folder %q", args[0])
	}
	root.RunE = func(cmd *cobra.Command, args []string) error {
		_, typed := terminalFile(a.stdin)
		_, seen := terminalFile(a.stdout)
		switch {
		case typed && seen && a.env.Get("TERM") != "dumb":
			a.dir = a.path(optional(args))
			return a.openInterface(cmd.Context(), f)
		case len(args)+flags.NFlag() == 0:
			return cmd.Help()
		}
		return usageError("the interface needs a terminal; `covey run PROMPT` works without one")
	}
}

func (a *app) openInterface(ctx context.Context, f *interfaceFlags) (err error) {
	continues := f.proceeds || f.sessionID != ""
	if f.fork && !continues {
		return usageError("--fork needs --continue or --session")
	}
	if f.Dir, err = a.workDir(); err != nil {
		return err
	}
	if continues {
		if f.Session, err = a.sessionToOpen(ctx, f); err != nil {
			return err
		}
	}
	f.Env, f.Prompt, f.Model, f.Agent = a.env, validText(f.Prompt), validText(f.Model), validText(f.Agent)
	f.Remote = a.serverURL() != ""
	f.Connect = func(ctx context.Context) (tui.API, error) { return sdk.Connect(ctx, a.env, a.connectOptions()) }
	f.Serving = func(ctx context.Context) bool {
		if f.Remote {
			return true
		}
		client, err := sdk.Dial(ctx, a.env)
		return err == nil && client.Close() == nil
	}
	last, err := tui.Run(ctx, f.Options)
	if sdk.Open(last) {
		a.note("the job goes on; `covey -s %s` comes back to it", last.GetId())
	} else if last != nil {
		a.note("`covey -s %s` opens this session again", last.GetId())
		if f.Remote {
			a.note("its files are on the server; `covey apply -s %s` brings its changes here", last.GetId())
		}
	}
	return err
}

func (a *app) sessionToOpen(ctx context.Context, f *interfaceFlags) (*coveyv1.Session, error) {
	client, session, err := a.session(ctx, f.sessionID, latestOpen)
	if err != nil || !f.fork {
		return session, err
	}
	forked, err := client.ForkSession(ctx, &coveyv1.ForkSessionRequest{SessionId: session.GetId()})
	return forked.GetSession(), err
}

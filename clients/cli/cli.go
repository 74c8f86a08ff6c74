// Package cli holds the commands of covey.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
)

const (
	exitFailed    = 1
	exitUsage     = 2
	exitCancelled = 130
)

// exitError is an error with an exit status of its own.
type exitError struct {
	status  int
	message string
}

func (e *exitError) Error() string { return e.message }

func usageError(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Sprintf(format, args...)}
}

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	a := &app{env: os.Environ(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return a.execute(context.Background(), args)
}

func (a *app) execute(ctx context.Context, args []string) int {
	defer a.close()
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	understood := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		if id := cmd.Flags().Lookup("session"); id != nil && id.Changed && id.Value.String() == "" {
			err = errors.New("--session is empty")
		}
		if cmd.Flags().Changed("server") || a.serverURL() != "" {
			_, unusable := sdk.ParseServer(a.serverURL())
			err = cmp.Or(err, unusable)
		}
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit := &exitError{exitFailed, status.Convert(err).Message()}
	if !errors.As(err, &exit) && !understood {
		exit = &exitError{exitUsage, strings.Join(strings.Fields(err.Error()), " ")}
	}
	if exit.status == exitUsage {
		exit.message += fmt.Sprintf(" (see `%s --help`)", cmd.CommandPath())
	}
	a.note("covey: %s", exit.message)
	return exit.status
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "covey",
		Short:         "A coding agent whose jobs are durable and whose subagents are isolated",
		Version:       sdk.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.PersistentFlags().StringVar(&a.dir, "dir", "", "act as if started in this `folder`")
	a.addInterface(root)
	root.PersistentFlags().StringVar(&a.server, "server", "", "use the cluster at this `URL` (or $COVEY_SERVER), not this machine")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Jobs:", a.runCommand(), a.mapCommand(), a.bestCommand(), a.evalCommand(), a.resumeCommand(), a.steerCommand(), a.cancelCommand(), a.asksCommand(), a.answerCommand())
	group("Changes:", a.diffCommand(), a.applyCommand(), a.undoCommand(), a.redoCommand())
	group("Sessions:", a.sessionCommand(), a.compactCommand(), a.exportCommand(), a.importCommand(), a.statsCommand(), a.memoryCommand())
	group("Console:", a.webCommand(), a.desktopCommand(), a.serveCommand())
	group("Extensions:", a.agentCommand(), a.commandsCommand(), a.mcpCommand(), a.acpCommand())
	group("Set-up:", a.authCommand(), a.modelsCommand(), a.configCommand(), a.trustCommand(), a.approvalsCommand(), a.doctorCommand(), a.stopCommand())
	group("Servers:", a.serverLoginCommand(), a.serverLogoutCommand(), a.whoamiCommand(), a.adminCommand())
	return root
}

// note writes one line for the user on stderr.
func (a *app) note(format string, args ...any) {
	fmt.Fprintln(a.stderr, display.Line(fmt.Sprintf(format, args...)))
}

// say writes one line of a command's result on stdout.
func (a *app) say(format string, args ...any) error {
	_, err := fmt.Fprintln(a.stdout, display.Line(fmt.Sprintf(format, args...)))
	return err
}

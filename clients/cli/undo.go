package cli

import (
	"bufio"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo",
		Short: "Take back the last prompt: its changes to files, and its part of the conversation",
		Args:  cobra.NoArgs,
	}
	id, to := sessionFlag(cmd), messageFlag(cmd, "to", "also take back everything from this message on")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, session, err := a.session(cmd.Context(), *id, latest)
		if err != nil {
			return err
		}
		undone, err := client.Undo(cmd.Context(), &coveyv1.UndoRequest{SessionId: session.GetId(), ToSeq: int64(*to)})
		if err != nil {
			return err
		}
		rows := changeRows(undone.GetChanges())
		for _, path := range undone.GetUnsavedPaths() {
			if path == "." {
				path = "changes that could not be listed"
			}
			rows = append(rows, []string{"NOT RESTORED", path + " (no snapshot)"})
		}
		a.note("undid %q, %s; `covey redo` brings it back",
			display.Cut(display.Line(undone.GetPrompt()), 60), plural(len(undone.GetChanges()), "file"))
		return display.Table(a.stdout, rows)
	}
	return cmd
}

func (a *app) redoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "redo", Short: "Take back the last undo", Args: cobra.NoArgs}
	id := sessionFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, session, err := a.session(cmd.Context(), *id, latest)
		if err != nil {
			return err
		}
		redone, err := client.Redo(cmd.Context(), &coveyv1.RedoRequest{SessionId: session.GetId()})
		if err != nil {
			return err
		}
		a.note("redone, %s", plural(len(redone.GetChanges()), "file"))
		return display.Table(a.stdout, changeRows(redone.GetChanges()))
	}
	return cmd
}

func changeRows(changes []*coveyv1.FileChange) (rows [][]string) {
	for _, change := range changes {
		verb := "restored"
		if change.GetAfter() == nil {
			verb = "removed"
		}
		rows = append(rows, []string{verb, string(change.GetPath())})
	}
	return rows
}

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff",
		Short: "Show a session's changes, or a subagent's unmerged work, as a patch",
		Args:  cobra.NoArgs,
	}
	id, from := sessionFlag(cmd), messageFlag(cmd, "from", "only the changes from this message on")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, session, err := a.session(cmd.Context(), *id, latest)
		if err != nil {
			return err
		}
		stream, err := client.Diff(cmd.Context(), &coveyv1.DiffRequest{SessionId: session.GetId(), FromSeq: int64(*from)})
		if err != nil {
			return err
		}
		patch := sdk.PatchReader(stream)
		if _, onTerminal := terminalFile(a.stdout); onTerminal {
			return copySafely(a.stdout, patch)
		}
		_, err = io.Copy(a.stdout, patch) // `git apply` needs the very bytes.
		return err
	}
	return cmd
}

// copySafely goes line by line, since a piece may end inside a character.
func copySafely(out io.Writer, in io.Reader) error {
	for lines := bufio.NewReader(in); ; {
		line, readErr := lines.ReadString('\n')
		if _, err := io.WriteString(out, display.Text(line)); err != nil || errors.Is(readErr, io.EOF) {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const maxListed = 10000

func (a *app) sessionCommand() *cobra.Command {
	return parentCommand("session", "List, show, rename, fork and delete sessions",
		a.listSessionsCommand(), a.searchCommand(), a.showCommand(), a.messagesCommand(), a.renameCommand(), a.forkCommand(), a.deleteCommand())
}

func (a *app) listSessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [TEXT]",
		Short: "List this project's sessions, the latest first; with TEXT, those whose title holds it",
		Args:  cobra.MaximumNArgs(1),
	}
	asJSON := formatFlag(cmd)
	all := cmd.Flags().Bool("all", false, "list every project's")
	open := cmd.Flags().Bool("open", false, "only those with a job under way")
	limit := cmd.Flags().Int32P("max-count", "n", 100, "list at most this `number`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *limit < 1 || *limit > maxListed {
			return usageError("--max-count goes from 1 to %d", maxListed)
		}
		client, project, err := a.connectInProject(cmd.Context())
		if err != nil {
			return err
		}
		table := listing[*coveyv1.Session]{
			header: []string{"ID", "STATE", "UPDATED", "TITLE"},
			row: func(s *coveyv1.Session) []string {
				row := []string{s.GetId(), display.State(s), ago(s.GetUpdated()), s.GetTitle()}
				if *all {
					row = append(row, s.GetProject())
				}
				return row
			},
			empty: "no sessions found",
		}
		if *all {
			project, table.header = "", append(table.header, "PROJECT")
		}
		request := &coveyv1.ListSessionsRequest{Project: project, Query: validText(optional(args)), Open: *open, Limit: *limit}
		list, err := client.ListSessions(cmd.Context(), request)
		if err != nil {
			return err
		}
		if len(list.GetSessions()) == int(*limit) && !cmd.Flags().Changed("max-count") {
			a.note("these are the latest %d; --max-count shows more", *limit)
		}
		return table.print(a, list.GetSessions(), asJSON())
	}
	return cmd
}

func (a *app) renameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rename ID TITLE...",
		Short: "Give a session a title",
		Args:  cobra.MatchAll(cobra.MinimumNArgs(2), noEmptyArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, session, err := a.session(cmd.Context(), args[0], latest)
			if err != nil {
				return err
			}
			request := &coveyv1.RenameSessionRequest{SessionId: session.GetId(), Title: validText(strings.Join(args[1:], " "))}
			renamed, err := client.RenameSession(cmd.Context(), request)
			if err != nil {
				return err
			}
			return a.say("%s is now %q", session.GetId(), renamed.GetSession().GetTitle())
		},
	}
}

func (a *app) forkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fork [ID]",
		Short: "Copy a conversation into a new session, and print its id; files stay as they are",
		Args:  cobra.MaximumNArgs(1),
	}
	id, before := sessionFlag(cmd), messageFlag(cmd, "before", "copy only what came before this message")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, session, err := a.sessionOfArgs(cmd.Context(), args, *id, latest)
		if err != nil {
			return err
		}
		forked, err := client.ForkSession(cmd.Context(), &coveyv1.ForkSessionRequest{SessionId: session.GetId(), BeforeSeq: int64(*before)})
		if err != nil {
			return err
		}
		return a.say("%s", forked.GetSession().GetId())
	}
	return cmd
}

func (a *app) deleteCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "delete ID...",
		Short: "Delete idle sessions, with their subagents and any work of those that was never merged",
		Args:  cobra.MatchAll(cobra.MinimumNArgs(1), noEmptyArgs),
		RunE: func(cmd *cobra.Command, ids []string) error {
			// Find them all first: each deletion could make another's prefix unique.
			var sessions []*coveyv1.Session
			for _, id := range ids {
				_, session, err := a.session(cmd.Context(), id, latest)
				if err != nil {
					return err
				}
				sessions = append(sessions, session)
			}
			for _, session := range sessions {
				if _, err := a.client.DeleteSession(cmd.Context(), &coveyv1.DeleteSessionRequest{SessionId: session.GetId()}); err != nil {
					return err
				}
				if err := a.say("deleted %s %q", session.GetId(), session.GetTitle()); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

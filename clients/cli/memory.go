package cli

import (
	"strings"

	"github.com/spf13/cobra"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) memoryCommand() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the saved facts", Args: cobra.NoArgs}
	asJSON := formatFlag(list)
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		client, project, err := a.connectInProject(cmd.Context())
		if err != nil {
			return err
		}
		found, err := client.ListMemories(cmd.Context(), &coveyv1.ListMemoriesRequest{Project: project})
		if err != nil {
			return err
		}
		return listing[*coveyv1.Memory]{
			header: []string{"ID", "SAVED", "SOURCE", "FACT"}, empty: "nothing is saved about this project",
			row: func(m *coveyv1.Memory) []string {
				return []string{m.GetId(), ago(m.GetTime()), m.GetSource(), m.GetText()}
			},
		}.print(a, found.GetMemories(), asJSON())
	}
	revise := func(cmd *cobra.Command, args []string) error {
		client, project, err := a.connectInProject(cmd.Context())
		if err == nil {
			_, err = client.EditMemory(cmd.Context(), &coveyv1.EditMemoryRequest{Project: project, Id: validText(args[0]), Text: validText(strings.Join(args[1:], " "))})
		}
		return err
	}
	return parentCommand("memory", "See and correct what agents have saved about this project", list,
		&cobra.Command{Use: "edit ID TEXT...", Short: "Replace a fact", Args: cobra.MatchAll(cobra.MinimumNArgs(2), noEmptyArgs), RunE: revise},
		&cobra.Command{Use: "forget ID", Short: "Remove a fact", Args: cobra.ExactArgs(1), RunE: revise})
}

func (a *app) searchCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "search WORD...", Short: "Find this project's prompts and answers that hold every word", Args: cobra.MinimumNArgs(1)}
	asJSON := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, project, err := a.connectInProject(cmd.Context())
		if err != nil {
			return err
		}
		found, err := client.SearchSessions(cmd.Context(), &coveyv1.SearchSessionsRequest{Project: project, Query: validText(strings.Join(args, " "))})
		if err != nil {
			return err
		}
		return listing[*coveyv1.Passage]{
			header: []string{"SESSION", "WHEN", "TITLE", "TEXT"}, empty: "nothing found",
			row: func(p *coveyv1.Passage) []string {
				return []string{p.GetSessionId(), ago(p.GetTime()), p.GetTitle(), p.GetText()}
			},
		}.print(a, found.GetPassages(), asJSON())
	}
	return cmd
}

package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) showCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [ID]",
		Short: "Show a session's state, its subagents and all that happened in it",
		Args:  cobra.MaximumNArgs(1),
	}
	id, asJSON := sessionFlag(cmd), formatFlag(cmd)
	thinking := thinkingFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		client, session, err := a.sessionOfArgs(ctx, args, *id, latest)
		if err != nil {
			return err
		}
		subagents, err := subagentsOf(ctx, client, session)
		if err != nil {
			return err
		}
		if asJSON() {
			return listing[*coveyv1.Session]{}.print(a, slices.Insert(subagents, 0, session), true)
		}
		if err := display.Table(a.stdout, overview(session, subagents)); err != nil {
			return err
		}
		return a.printHistory(ctx, client, session, *thinking)
	}
	return cmd
}

// subagentsOf lists a session's descendants, each after its parent.
func subagentsOf(ctx context.Context, client *sdk.Client, session *coveyv1.Session) ([]*coveyv1.Session, error) {
	job, err := client.Sessions(ctx, &coveyv1.ListSessionsRequest{RootId: session.GetRootId()})
	return sdk.Descendants(job, session.GetId()), err
}

func overview(session *coveyv1.Session, subagents []*coveyv1.Session) [][]string {
	usage := &coveyv1.Usage{}
	tally.Add(usage, session.GetUsage())
	for _, subagent := range subagents {
		tally.Add(usage, subagent.GetUsage())
	}
	window := display.Count(session.GetContextTokens()) + " tokens"
	if session.GetContextLimit() > 0 {
		window += " of " + display.Count(session.GetContextLimit())
	}
	rows := [][]string{
		{"Session", session.GetId()},
		{"Title", session.GetTitle()},
		{"Parent", session.GetParentId()},
		{"Folder", session.GetDirectory()},
		{"Agent", session.GetAgent()},
		{"Model", strings.TrimSpace(session.GetModel() + " " + session.GetVariant())},
		{"State", display.State(session) + ", " + ago(session.GetUpdated())},
		{"Doing", session.GetActivity()},
		{"Context", window},
		{"Used", fmt.Sprintf("%s tokens, cost %s", display.Count(tally.Tokens(usage)), display.Cost(usage))},
	}
	for _, todo := range session.GetTodos() {
		rows = append(rows, []string{"Todo", fmt.Sprintf("[%s] %s", todo.GetStatus(), todo.GetContent())})
	}
	for _, s := range subagents {
		rows = append(rows, []string{"Subagent", fmt.Sprintf("%s %s %q: %s", s.GetId(), s.GetAgent(), s.GetTitle(), display.State(s))})
	}
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

func (a *app) printHistory(ctx context.Context, client *sdk.Client, session *coveyv1.Session, thinking bool) (err error) {
	out := bufio.NewWriterSize(a.stdout, 64<<10)
	defer func() { err = cmp.Or(err, out.Flush()) }()
	screen := &display.Screen{Out: out}
	history := progress{print: screen.Print, thinking: thinking, history: true}
	for event, err := range logsOf(ctx, client, session) {
		if err != nil {
			return err
		}
		if prompted := event.GetPrompted(); prompted != nil {
			screen.Print(display.Plain, "\n"+messageHeading(session, event)+"\n> "+strings.ReplaceAll(strings.TrimSpace(prompted.GetText()), "\n", "\n> "))
		}
		history.event(event)
		if ended := event.GetEnded(); ended != nil && ended.GetOutcome() != coveyv1.Outcome_OUTCOME_FINISHED {
			screen.Print(display.Plain, "! "+cmp.Or(ended.GetError(), "cancelled"))
		}
	}
	return nil
}

func messageHeading(session *coveyv1.Session, event *coveyv1.Event) string {
	heading := fmt.Sprintf("Message %d, %s", event.GetSeq(), event.GetTime().AsTime().Local().Format(time.DateTime))
	for _, attachment := range event.GetPrompted().GetAttachments() {
		heading += ", with " + display.Line(attachment.GetName())
	}
	if sdk.Undone(session, event.GetSeq()) {
		heading += " (undone)"
	}
	return heading
}

type userMessage struct {
	Number int64     `json:"number"`
	Time   time.Time `json:"time"`
	Text   string    `json:"text"`
}

func (a *app) messagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "messages [ID]",
		Short: "List a session's prompts, with the numbers that undo, diff and fork take",
		Args:  cobra.MaximumNArgs(1),
	}
	id, asJSON := sessionFlag(cmd), formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, session, err := a.sessionOfArgs(cmd.Context(), args, *id, latest)
		if err != nil {
			return err
		}
		var messages []userMessage
		for event, err := range logsOf(cmd.Context(), client, session) {
			if err != nil {
				return err
			}
			if prompted := event.GetPrompted(); prompted != nil && !sdk.Undone(session, event.GetSeq()) {
				messages = append(messages, userMessage{event.GetSeq(), event.GetTime().AsTime(), prompted.GetText()})
			}
		}
		return listing[userMessage]{
			header: []string{"NUMBER", "SENT", "TEXT"},
			row: func(m userMessage) []string {
				return []string{strconv.FormatInt(m.Number, 10), m.Time.Local().Format(time.DateTime), display.Cut(display.Line(m.Text), 50)}
			},
			empty: "the session has no messages",
		}.print(a, messages, asJSON())
	}
	return cmd
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) asksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "asks",
		Short: "List what this project's agents are waiting to be told",
		Args:  cobra.NoArgs,
	}
	id, asJSON := askScopeFlag(cmd), formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		asks, err := a.waitingAsks(cmd.Context(), *id)
		if err != nil {
			return err
		}
		if asJSON() || len(asks) == 0 {
			return listing[*coveyv1.Ask]{empty: "no ask is waiting"}.print(a, asks, asJSON())
		}
		var blocks []string
		for _, ask := range asks {
			lines := []string{
				fmt.Sprintf("%s  %s, from %s, %s", ask.GetId(), display.Words(ask.GetKind(), "ASK_KIND_"), ask.GetSessionId(), ago(ask.GetTime())),
				"  " + askHeading(ask, nil), askBody(ask),
			}
			if patterns := display.Lasting(ask); len(patterns) > 0 {
				lines = append(lines, "  session and always allow "+strings.Join(patterns, ", "))
			}
			for _, question := range ask.GetQuestions() {
				lines = append(lines, questionText(question))
			}
			blocks = append(blocks, strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n"))
		}
		return a.printText(strings.Join(blocks, "\n\n"))
	}
	return cmd
}

func askScopeFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("session", "s", "", "only the asks of the job with this `id`")
}

// waitingAsks lists the asks of a session's job, or with no id those of the project.
func (a *app) waitingAsks(ctx context.Context, id string) ([]*coveyv1.Ask, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	request := &coveyv1.ListAsksRequest{}
	if id == "" {
		request.Project, err = a.project()
	} else {
		var session *coveyv1.Session
		_, session, err = a.session(ctx, id, latest)
		request.SessionId = session.GetId()
	}
	if err != nil {
		return nil, err
	}
	list, err := client.ListAsks(ctx, request)
	return list.GetAsks(), err
}

func (a *app) answerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "answer [ASK] ANSWER...",
		Short: "Answer an ask",
		Long: `Answer an ask with once, session, always, or refuse and a reason. ASK is its id or the start
of it, and may be left out when only one ask waits.

A question needs its ASK and one ANSWER for each part: an option's number, several numbers
with commas between them, or your own words.`,
		Example: "  covey answer once\n  covey answer ask_7k refuse use the staging database\n  covey answer ask_9c 2 \"1,3\"",
		Args:    cobra.MinimumNArgs(1),
	}
	id := askScopeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		asks, err := a.waitingAsks(ctx, *id)
		if err != nil {
			return err
		}
		ask, words, err := pickAsk(asks, args)
		if err != nil {
			return err
		}
		request := &coveyv1.AnswerAskRequest{SessionId: ask.GetSessionId()}
		if request.Answer, err = answerOf(ask, words); err != nil {
			return usageError("%v", err)
		}
		client, session, err := a.session(ctx, ask.GetSessionId(), latest)
		if err != nil {
			return err
		}
		if request.Caller, err = a.caller(session); err != nil {
			return err
		}
		if _, err := client.AnswerAsk(ctx, request); err != nil {
			return err
		}
		return a.say("%s: %s", display.Words(request.Answer.GetVerdict(), "VERDICT_"), ask.GetTitle())
	}
	return cmd
}

// pickAsk finds the ask that a command line means, and returns the words of the answer.
func pickAsk(asks []*coveyv1.Ask, args []string) (*coveyv1.Ask, []string, error) {
	switch {
	case len(asks) == 0:
		return nil, nil, errors.New("no ask is waiting")
	case verdictOf(args[0]) == coveyv1.Verdict_VERDICT_UNSPECIFIED:
		ask, err := onlyOne(withPrefix(asks, args[0]), "waiting ask", args[0], "covey asks")
		return ask, args[1:], err
	case len(asks) > 1:
		return nil, nil, fmt.Errorf("%d asks are waiting; name one of those in `covey asks`", len(asks))
	case len(asks[0].GetQuestions()) > 0 && args[0] != "refuse":
		return nil, nil, usageError("a question is waiting; name it: covey answer %s ANSWER", asks[0].GetId())
	}
	return asks[0], args, nil
}

func answerOf(ask *coveyv1.Ask, words []string) (answer *coveyv1.Answer, err error) {
	if len(words) == 0 {
		return nil, errors.New("the answer is missing")
	}
	questions := len(ask.GetQuestions())
	if questions == 0 || words[0] == "refuse" {
		return decide(ask, verdictOf(words[0]), validText(strings.Join(words[1:], " ")))
	}
	if len(words) != questions {
		return nil, fmt.Errorf("this ask takes %s, not %d; put your own words in quotes", plural(questions, "answer"), len(words))
	}
	d := &dialogue{ask: ask}
	for i := 0; answer == nil && err == nil; i++ {
		answer, err = d.reply(validText(words[i]))
	}
	return answer, err
}

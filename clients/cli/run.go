package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// jobFlags are those that run and resume share.
type jobFlags struct {
	auto, detach bool
	thinking     *bool
	onAsk        *choice
	asJSON       func() bool
	budgets      func() *coveyv1.Budgets
}

func addJobFlags(cmd *cobra.Command) *jobFlags {
	f := &jobFlags{asJSON: formatFlag(cmd), thinking: thinkingFlag(cmd), budgets: budgetFlags(cmd)}
	f.onAsk = choiceFlag(cmd, "on-ask", "whether an ask waits for an answer from any client, or is refused", "wait", "refuse")
	cmd.Flags().BoolVar(&f.auto, "auto", false, "approve permission asks; never a way out of the sandbox or a doom loop")
	cmd.Flags().BoolVar(&f.detach, "detach", false, "print the session's id and leave the job running")
	return f
}

// waits says whether asks wait, given what holds without --on-ask.
func (f *jobFlags) waits(byDefault bool) bool {
	return f.onAsk.value == "wait" || f.onAsk.value == "" && byDefault
}

type runFlags struct {
	*jobFlags
	request        coveyv1.PromptRequest
	proceeds, fork bool
	files          []string
	source         sourceFlags
	command        string
}

func (a *app) runCommand() *cobra.Command {
	f := &runFlags{}
	cmd := &cobra.Command{
		Use:   "run [PROMPT...]",
		Short: "Run one job: the answer goes to stdout, progress to stderr",
		Long: `Run one job: the answer goes to stdout, progress to stderr. Piped input is added to the prompt.

Ctrl-C cancels the job. If covey is killed instead, the job goes on: see "covey resume".
Asks wait for an answer on a terminal and with --detach. Elsewhere they are refused.`,
		RunE: func(cmd *cobra.Command, args []string) error { return a.run(cmd.Context(), f, args) },
	}
	f.jobFlags = addJobFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVarP(&f.proceeds, "continue", "c", false, "continue this project's latest session")
	flags.StringVarP(&f.request.SessionId, "session", "s", "", "continue the session with this `id`")
	flags.BoolVar(&f.fork, "fork", false, "continue in a copy of the session")
	flags.StringVarP(&f.request.Model, "model", "m", "", "the model, as `provider/model`")
	flags.StringVar(&f.request.Agent, "agent", "", "the agent's `name`, such as build or plan")
	flags.StringVar(&f.request.Variant, "variant", "", "the model variant's `name`, such as high")
	flags.StringVar(&f.request.Title, "title", "", "the session's title")
	flags.StringArrayVarP(&f.files, "file", "f", nil, "attach the text, image or PDF at this `path`; may be repeated")
	a.extensionFlags(cmd, &f.command)
	f.source.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("continue", "session")
	return cmd
}

func (a *app) run(ctx context.Context, f *runFlags, args []string) (err error) {
	request := &f.request
	continues := f.proceeds || request.SessionId != ""
	if f.fork && !continues {
		return usageError("--fork needs --continue or --session")
	} else if err := f.source.check(a.serverURL() != "", continues); err != nil {
		return err
	}
	a.startConnecting(ctx)
	if f.command == "" {
		request.Text, err = a.message(args)
	} else {
		request.Text, err = a.withPiped(nil)
	}
	if err != nil {
		return err
	}
	if request.Attachments, err = a.attachments(f.files); err != nil {
		return err
	}
	var session *coveyv1.Session
	if continues {
		if _, session, err = a.session(ctx, request.SessionId, latest); err != nil {
			return err
		}
	}
	if request.Caller, err = a.caller(session); err != nil {
		return err
	}
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	if f.command != "" {
		if err := a.expandCommand(ctx, client, f.command, args, request); err != nil {
			return err
		}
	}
	if !continues {
		if request.Caller, err = a.withFiles(ctx, client, request.Caller, f.source); err != nil {
			return err
		}
	}
	if f.fork {
		forked, err := client.ForkSession(ctx, &coveyv1.ForkSessionRequest{SessionId: session.GetId()})
		if err != nil {
			return err
		}
		session = forked.GetSession()
	}
	w := a.newWatcher(client, request.Caller, f.asJSON(), *f.thinking)
	request.SessionId, request.Budgets = session.GetId(), f.budgets()
	request.Policy = &coveyv1.AskPolicy{Auto: f.auto, Wait: f.waits(f.detach || w.keyboard != nil)}
	for _, text := range []*string{&request.Title, &request.Model, &request.Agent, &request.Variant} {
		*text = validText(*text)
	}

	// From here on a job may exist, so Ctrl-C has to cancel it.
	ctx, release := w.catchInterrupts(ctx)
	defer release()
	prompted, err := client.Prompt(ctx, request)
	if err != nil {
		return causeOf(ctx, err)
	}
	if f.detach && !w.wasInterrupted() {
		return a.detach(prompted.GetSession(), f.asJSON())
	}
	return w.followToAnswer(ctx, sdk.NewJob(prompted.GetSession(), prompted.GetSeq(), true))
}

func (a *app) detach(session *coveyv1.Session, asJSON bool) error {
	a.note("the job goes on; `covey resume %s` follows it", session.GetId())
	if asJSON {
		return a.printJSON(map[string]string{"type": "detached", "sessionID": session.GetId()})
	}
	return a.say("%s", session.GetId())
}

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [ID]",
		Short: "Follow a detached or interrupted job to its end",
		Long: `Follow a detached or interrupted job to its end: by default, this project's latest open one.
A parked job tries again at once. For a job that has ended, print its answer.`,
		Args: cobra.MaximumNArgs(1),
	}
	f, id := addJobFlags(cmd), sessionFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		client, session, err := a.sessionOfArgs(ctx, args, *id, latestOpen)
		if err != nil {
			return err
		}
		request := &coveyv1.ResumeRequest{SessionId: session.GetId(), Budgets: f.budgets()}
		if sdk.Open(session) {
			if request.Caller, err = a.caller(session); err != nil {
				return err
			}
			if request.Policy, err = changedPolicy(cmd, f, client, session); err != nil {
				return err
			}
			if _, err := client.Resume(ctx, request); err != nil {
				return err
			}
		} else if session.GetEnded() == nil {
			return fmt.Errorf("session %s has no job to resume; give it one with `covey run -s %[1]s`", session.GetId())
		}
		if f.detach {
			return a.detach(session, f.asJSON())
		}
		w := a.newWatcher(client, request.Caller, f.asJSON(), *f.thinking)
		w.progress.pastSeq = session.GetLastSeq()
		ctx, release := w.catchInterrupts(ctx)
		defer release()
		return w.followToEnd(ctx, sdk.NewJob(session, max(0, session.GetTurnSeq()-1), false))
	}
	return cmd
}

// changedPolicy lays the flags that were given over the job's policy. It is nil if none was.
func changedPolicy(cmd *cobra.Command, f *jobFlags, client *sdk.Client, session *coveyv1.Session) (*coveyv1.AskPolicy, error) {
	setsAuto := cmd.Flags().Changed("auto")
	if !setsAuto && f.onAsk.value == "" {
		return nil, nil
	}
	var policy *coveyv1.AskPolicy
	for event, err := range client.Events(cmd.Context(), session.GetRootId()) {
		if err != nil {
			return nil, err
		}
		if changed := event.GetPolicyChanged(); changed != nil {
			policy = changed.GetPolicy()
		}
	}
	return &coveyv1.AskPolicy{Wait: f.waits(policy.GetWait()), Auto: f.auto || !setsAuto && policy.GetAuto()}, nil
}

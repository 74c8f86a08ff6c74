package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel [ID]",
		Short: "Cancel a job, or one subagent, and wait until it has ended",
		Args:  cobra.MaximumNArgs(1),
	}
	id := sessionFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		client, session, err := a.sessionOfArgs(ctx, args, *id, latestOpen)
		if err != nil {
			return err
		}
		if !sdk.Open(session) {
			return a.say("%s is not running: %s", session.GetId(), display.State(session))
		}
		if _, err := client.Cancel(ctx, &coveyv1.CancelRequest{SessionId: session.GetId()}); err != nil {
			return err
		}
		job := sdk.NewJob(session, session.GetLastSeq(), false)
		watch := &coveyv1.WatchRequest{SessionId: job.ID, AfterSeq: job.Seq()}
		if err := client.Follow(ctx, watch, nil, func(batch *coveyv1.WatchResponse) bool {
			job.Apply(batch)
			return job.Ended() == nil
		}); err != nil {
			return err
		}
		return a.say("%s %s", job.ID, display.Words(job.Ended().GetOutcome(), "OUTCOME_"))
	}
	return cmd
}

func (a *app) steerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "steer [MESSAGE...]",
		Short: "Send a message to a running agent, which reads it at its next step",
	}
	id := sessionFlag(cmd)
	queued := cmd.Flags().Bool("queue", false, "hold the message until the agent has answered")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := a.message(args)
		if err != nil {
			return err
		}
		client, session, err := a.session(cmd.Context(), *id, latestOpen)
		if err != nil {
			return err
		}
		request := &coveyv1.PromptRequest{SessionId: session.GetId(), Text: text, Queued: *queued, SteerOnly: true}
		if _, err := client.Prompt(cmd.Context(), request); err != nil {
			return err
		}
		return a.say("sent to %s", session.GetId())
	}
	return cmd
}

func (a *app) compactCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Summarise a conversation, to free the model's context",
		Args:  cobra.NoArgs,
	}
	id := sessionFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, session, err := a.session(cmd.Context(), *id, latest)
		if err != nil {
			return err
		}
		caller, err := a.caller(session)
		if err != nil {
			return err
		}
		w := a.newWatcher(client, caller, false, false)
		ctx, release := w.catchInterrupts(cmd.Context())
		defer release()
		started, err := client.Compact(ctx, &coveyv1.CompactRequest{SessionId: session.GetId(), Caller: caller})
		if err != nil {
			return causeOf(ctx, err)
		}
		return w.followToAnswer(ctx, sdk.NewJob(started.GetSession(), session.GetLastSeq(), false))
	}
	return cmd
}

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop",
		Short: "Stop the daemon; open jobs wait for `covey resume`",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.serverURL() != "" {
				return usageError("stop is for this machine's daemon, not a server")
			}
			client, err := sdk.Dial(cmd.Context(), a.env)
			if errors.Is(err, sdk.ErrNoDaemon) {
				return a.say("%v", err)
			} else if err != nil {
				return err
			}
			defer client.Close()
			open, err := client.StopDaemon(cmd.Context())
			if err != nil {
				return err
			}
			if open > 0 {
				return a.say("coveyd stopped with %s open; `covey resume` goes on", plural(open, "job"))
			}
			return a.say("coveyd stopped")
		},
	}
}

// Package workflows holds Covey's deterministic code. A change to the commands that it issues
// must still replay the histories in testdata.
package workflows

import (
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

const (
	// historyEvents bounds one run's history, and with it the cost of a replay.
	historyEvents = 2000
	// HeartbeatTimeout is how soon an activity moves on from a worker that has died.
	HeartbeatTimeout = 30 * time.Second
	// TaskTimeout leaves a workflow task room for its local activities on a busy machine.
	TaskTimeout = 30 * time.Second
)

// Agent runs one session until it is idle. It keeps no state but the Turn: each activity reads
// the log, does one thing and says what is next, so a new workflow can take over at any point.
func Agent(ctx workflow.Context, turn Turn) error {
	wake := workflow.GetSignalChannel(ctx, WakeSignal)
	asides := 0
	for {
		var err error
		switch turn.Next {
		case "", Decide:
			drain(wake)
			turn, err = local(ctx, Decide, turn)
		case CallModel, Compact:
			turn, err = remote(ctx, turn.Next, turn)
		case CheckLoop, RunTools, Check, Finish:
			if turn.Slow {
				turn, err = remote(ctx, turn.Next, turn)
			} else {
				turn, err = local(ctx, turn.Next, turn)
			}
		case Wait:
			sleep(ctx, wake, turn.Until)
			turn.Next = Decide
		case Done:
			err = workflow.Await(ctx, func() bool { return asides == 0 || wake.Len() > 0 })
			if wake.Len() == 0 {
				return err
			}
			turn.Next = Decide
		}
		if err == nil {
			err = spawn(ctx, turn.Spawn)
		}
		if err != nil {
			return err
		}
		runAsides(ctx, &asides, turn.Asides)
		turn.Spawn, turn.Asides = nil, nil

		if info := workflow.GetInfo(ctx); info.GetCurrentHistoryLength() > historyEvents && asides == 0 {
			workflow.GetLogger(ctx).Info("continuing as new", "events", info.GetCurrentHistoryLength(), "bytes", info.GetCurrentHistorySize())
			// No wake is lost, because the next run begins by reading the log.
			drain(wake)
			turn.Next = Decide
			return workflow.NewContinueAsNewError(ctx, AgentWorkflow, turn)
		}
	}
}

// spawn starts children that outlive this run, since it may continue as new while they work.
func spawn(ctx workflow.Context, sessions []string) error {
	children := make([]workflow.ChildWorkflowFuture, len(sessions))
	for i, id := range sessions {
		children[i] = workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID:          id,
			WorkflowTaskTimeout: TaskTimeout,
			ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_ABANDON,
		}), AgentWorkflow, Turn{Session: id})
	}
	for i, child := range children {
		// A child that is running already may be just about to end, so it is told to look again.
		if child.GetChildWorkflowExecution().Get(ctx, nil) != nil {
			if _, err := local(ctx, Wake, Turn{Session: sessions[i]}); err != nil {
				return err
			}
		}
	}
	return nil
}

func runAsides(ctx workflow.Context, running *int, asides []Aside) {
	options := workflow.ActivityOptions{StartToCloseTimeout: 30 * time.Second, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 4}}
	for _, aside := range asides {
		*running++
		workflow.Go(ctx, func(ctx workflow.Context) {
			defer func() { *running-- }()
			if err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), aside.Activity, aside).Get(ctx, nil); err != nil {
				workflow.GetLogger(ctx).Warn("an aside failed", "activity", aside.Activity, "error", err)
			}
		})
	}
}

func sleep(ctx workflow.Context, wake workflow.ReceiveChannel, until time.Time) {
	if until.IsZero() {
		wake.Receive(ctx, nil)
	} else {
		wake.ReceiveWithTimeout(ctx, max(until.Sub(workflow.Now(ctx)), time.Millisecond), nil)
	}
}

func drain(wake workflow.ReceiveChannel) {
	for wake.ReceiveAsync(nil) {
	}
}

// untilItWorks retries the faults of Covey's own parts for ever. Those of providers and tools are
// not errors here: they are events in the log.
func untilItWorks() *temporal.RetryPolicy {
	return &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumInterval: 5 * time.Second}
}

func local(ctx workflow.Context, activity string, turn Turn) (next Turn, err error) {
	options := workflow.LocalActivityOptions{StartToCloseTimeout: time.Minute, ScheduleToCloseTimeout: year, RetryPolicy: untilItWorks()}
	err = workflow.ExecuteLocalActivity(workflow.WithLocalActivityOptions(ctx, options), activity, turn).Get(ctx, &next)
	return next, err
}

func remote(ctx workflow.Context, activity string, turn Turn) (next Turn, err error) {
	options := workflow.ActivityOptions{StartToCloseTimeout: year, HeartbeatTimeout: HeartbeatTimeout, RetryPolicy: untilItWorks()}
	err = workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), activity, turn).Get(ctx, &next)
	return next, err
}

const year = 365 * 24 * time.Hour

// Package engine connects Covey to a Temporal: it wakes workflows, and runs the worker for them.
package engine

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/covey-dev/covey/workflows"
)

const (
	// maxActivities is above the number of agents that one worker holds, as each has one at a time.
	maxActivities = 20_000
	// cachedWorkflows is how many are kept in memory; the others are replayed when needed.
	cachedWorkflows = 4096
	wakeTimeout     = time.Minute
	// pollers is how many requests for work a worker keeps open on each of its two workflow queues.
	pollers = 8
)

// Activities are what the agent workflow calls.
type Activities interface {
	Register(worker.ActivityRegistry)
}

// Wake makes a session's workflow read its log, starting the workflow if need be.
func Wake(ctx context.Context, c client.Client, session string) error {
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	_, err := c.SignalWithStartWorkflow(ctx, session, workflows.WakeSignal, nil,
		client.StartWorkflowOptions{TaskQueue: workflows.TaskQueue, WorkflowTaskTimeout: workflows.TaskTimeout},
		workflows.AgentWorkflow, workflows.Turn{Session: session})
	return err
}

// NewWorker returns the worker for the agent workflow and its activities. They share one worker
// and one queue so that Temporal can hand an activity straight back to the worker that asked.
// Stopping it gives running activities a time of grace.
func NewWorker(c client.Client, activities Activities, version string, grace time.Duration) worker.Worker {
	// Without a checksum the SDK hashes the whole executable at each start.
	worker.SetBinaryChecksum(version)
	worker.SetStickyWorkflowCacheSize(cachedWorkflows)
	w := worker.New(c, workflows.TaskQueue, worker.Options{
		MaxConcurrentActivityExecutionSize:      maxActivities,
		MaxConcurrentLocalActivityExecutionSize: maxActivities,
		MaxConcurrentWorkflowTaskExecutionSize:  maxActivities,
		WorkerStopTimeout:                       grace,
		// Only this behaviour gives the shared queue pollers of its own. Any other serves nothing but
		// the worker's cached workflows while those have a backlog, and the rest wait for ever.
		WorkflowTaskPollerBehavior: worker.NewPollerBehaviorAutoscaling(worker.PollerBehaviorAutoscalingOptions{
			MinimumNumberOfPollers: pollers, InitialNumberOfPollers: pollers, MaximumNumberOfPollers: pollers,
		}),
		// A task that waits longer loses its place and costs a replay, so that is for dead workers, not busy ones.
		StickyScheduleToStartTimeout: workflows.HeartbeatTimeout,
		// A busy machine must not be taken for a deadlock.
		DeadlockDetectionTimeout: workflows.TaskTimeout,
	})
	w.RegisterWorkflowWithOptions(workflows.Agent, workflow.RegisterOptions{Name: workflows.AgentWorkflow})
	activities.Register(w)
	return w
}

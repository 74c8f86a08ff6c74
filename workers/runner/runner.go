// Package runner holds the activities of the agent workflow. Each one reads the session's log,
// does what that calls for and appends the outcome, so any of them may be run again at any point.
package runner

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/covey-dev/covey/internal/provider/registry"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/extension"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workflows"
)

// Decide says what to append to a session in this state. It may be called more than once.
type Decide = func(*transcript.State) ([]*coveyv1.Event, error)

// Log is the sessions' event log.
type Log interface {
	Ledger
	Memories
	State(ctx context.Context, id string) (*transcript.State, error)
	Update(ctx context.Context, id string, epoch int64, decide Decide) (*transcript.State, error)
	Create(ctx context.Context, id string, created *coveyv1.Created, decide Decide) (*transcript.State, error)
	Claim(ctx context.Context, id string) (epoch int64, err error)
	Events(ctx context.Context, id string, after int64, limit int) ([]*coveyv1.Event, error)
	OpenChildren(ctx context.Context, id string) ([]string, error)
	Approvals(ctx context.Context, project, root string) ([]*coveyv1.Approval, error)
}

// Live is news that is not stored.
type Live interface {
	Changes(id string) (changes <-chan struct{}, stop func())
	Emit(*coveyv1.Delta)
}

// Slots is the queue of each job's subagents.
type Slots interface {
	TakeSlot(ctx context.Context, session *coveyv1.Session, capacity int) (taken bool, err error)
	FreeSlot(ctx context.Context, session *coveyv1.Session, again bool) (wake []string, err error)
}

// Runner serves the activities.
type Runner struct {
	Log    Log
	Live   Live
	Slots  Slots
	Jobs   job.Keeper
	Models *registry.Registry
	Host   hostv1.HostServiceClient
	// FarHost says that the host is on another machine, so this one's disk tells nothing of a project.
	FarHost bool
	// Extensions runs MCP servers and plugins. With none, a job that has any is told so.
	Extensions *extension.Pool
	// Wake makes a session's workflow read its log, starting the workflow if need be.
	Wake func(ctx context.Context, id string) error

	draining atomic.Bool
	running  atomic.Int64
}

// quickTime is how long a local activity waits for a tool or a merge before it hands over to an
// ordinary one. Local activities cost far less, but hold up their workflow and have no heartbeat.
const quickTime = 2 * time.Second

// drainPause is how soon a workflow comes back, to another worker, for what a draining one put off.
const drainPause = time.Second

var (
	// errWaiting ends an activity that can do no more until it is woken.
	errWaiting = errors.New("waiting")
	// errSlow ends a local activity that needs an ordinary one.
	errSlow = errors.New("too slow for a local activity")
	// errMoved ends an activity whose work the log no longer calls for, as after a cancel.
	errMoved = errors.New("the session has moved on")
)

// Register adds the activities to a worker.
func (r *Runner) Register(w worker.ActivityRegistry) {
	for name, do := range map[string]any{
		workflows.Decide:      r.activity((*step).decide),
		workflows.CallModel:   r.activity((*step).callModel),
		workflows.CheckLoop:   r.activity((*step).checkLoop),
		workflows.RunTools:    r.activity((*step).runTools),
		workflows.Compact:     r.activity((*step).compact),
		workflows.Check:       r.activity((*step).check),
		workflows.Finish:      r.activity((*step).finish),
		workflows.NameSession: r.nameSession,
		workflows.Announce:    r.announce,
		workflows.Wake: func(ctx context.Context, turn workflows.Turn) (workflows.Turn, error) {
			return turn, r.Wake(ctx, turn.Session)
		},
	} {
		w.RegisterActivityWithOptions(do, activity.RegisterOptions{Name: name})
	}
}

// Drain starts no more model calls or tool calls, and returns when those under way have finished
// or ctx ends.
func (r *Runner) Drain(ctx context.Context) {
	r.draining.Store(true)
	// A slow call is unattended for a moment while it passes from one activity to the next.
	const poll, calm = 10 * time.Millisecond, 30
	for quiet := 0; quiet < calm && ctx.Err() == nil; quiet++ {
		if time.Sleep(poll); r.running.Load() > 0 {
			quiet = 0
		}
	}
}

func (r *Runner) activity(do func(*step, context.Context) error) func(context.Context, workflows.Turn) (workflows.Turn, error) {
	return func(ctx context.Context, turn workflows.Turn) (workflows.Turn, error) {
		if r.draining.Load() && !turn.Slow {
			turn.Next, turn.Until = workflows.Wait, time.Now().Add(drainPause)
			return turn, nil
		}
		r.running.Add(1)
		defer r.running.Add(-1)

		s := &step{Runner: r, turn: turn, info: activity.GetInfo(ctx), began: time.Now()}
		next, err := s.run(ctx, do)
		switch {
		case errors.Is(err, transcript.ErrUnknownSession):
			return workflows.Turn{Session: turn.Session, Next: workflows.Done}, nil
		case errors.Is(err, transcript.ErrFenced):
			// Only a workflow that its Temporal still knows will ever wake from this.
			return workflows.Turn{Session: turn.Session, Next: workflows.Wait, Until: time.Now().Add(5 * time.Second)}, nil
		}
		return next, err
	}
}

package runner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.temporal.io/sdk/activity"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workflows"
)

const (
	// watchAfter spares quick activities the cost of watching for a cancel.
	watchAfter = 100 * time.Millisecond
	// pulse is the time between an activity's heartbeats, and between its unprompted looks at the log.
	// Each costs a database request, so most model calls should end before the first.
	pulse = workflows.HeartbeatTimeout / 2
	// spawnBatch keeps a workflow well under Temporal's limit on pending children.
	spawnBatch = 200
	// roomPause is how often a full disk is tried.
	roomPause = 250 * time.Millisecond
)

// step is one attempt at one activity.
type step struct {
	*Runner
	info activity.Info
	// began is the one moment by which a park is judged, so that it cannot run out between the
	// choice to wait and the setting of the timer.
	began time.Time
	// job is nil if the caller is lost.
	job    *job.Job
	latest atomic.Pointer[transcript.State]

	mu   sync.Mutex // guards turn while calls run side by side
	turn workflows.Turn
}

// failure is an error that ends the turn. Its text is for the user.
type failure struct{ error }

func (s *step) state() *transcript.State  { return s.latest.Load() }
func (s *step) session() *coveyv1.Session { return s.state().Session }
func (s *step) isRoot() bool              { return s.session().GetParentId() == "" }

func (s *step) run(ctx context.Context, do func(*step, context.Context) error) (workflows.Turn, error) {
	state, err := s.Log.State(ctx, s.turn.Session)
	if err != nil {
		return s.turn, err
	}
	s.latest.Store(state)
	if s.job, err = s.Jobs.Get(ctx, state.Session.GetRootId()); err != nil {
		return s.turn, err
	}

	if name := s.turn.Next; s.job != nil || name == workflows.Finish || name == workflows.Decide || name == "" {
		working, stop := s.attend(ctx)
		if err = do(s, working); err != nil && working.Err() != nil {
			err = context.Cause(working)
		}
		stop()
	}
	var failed failure
	if errors.As(err, &failed) {
		err = s.append(ctx, &coveyv1.CancelRequested{Error: transcript.Line(failed.Error(), 2000)})
	}
	switch {
	case errors.Is(err, errSlow):
		s.turn.Slow = true
		return s.turn, nil
	case errors.Is(err, errMoved):
		err = s.append(ctx)
	case errors.Is(err, errWaiting):
		return s.proceed(ctx, workflows.Wait)
	}
	if err != nil {
		return s.turn, err
	}
	return s.proceed(ctx, s.due())
}

// attend returns a context that ends when the turn is cancelled or a local activity's time is up.
// Until then it keeps an ordinary activity's heartbeat.
func (s *step) attend(ctx context.Context) (working context.Context, stop func()) {
	working, cancel := context.WithCancelCause(ctx)
	finishing := s.turn.Next == workflows.Finish
	watch := time.AfterFunc(watchAfter, func() {
		// Reading the log may wait out an outage, which must not hold up the heartbeat.
		if !finishing {
			go s.watchForStop(working, cancel)
		}
		period := pulse
		if s.info.IsLocalActivity {
			period = quickTime
		}
		tick := time.NewTicker(period)
		defer tick.Stop()
		for {
			select {
			case <-working.Done():
				return
			case <-tick.C:
				if s.info.IsLocalActivity {
					cancel(errSlow)
				} else {
					activity.RecordHeartbeat(ctx)
				}
			}
		}
	})
	return working, func() { watch.Stop(); cancel(nil) }
}

// watchForStop also looks now and then unprompted, since news from another process can be lost.
func (s *step) watchForStop(ctx context.Context, cancel context.CancelCauseFunc) {
	changes, unsubscribe := s.Live.Changes(s.session().GetId())
	defer unsubscribe()
	for ctx.Err() == nil {
		if state, err := s.Log.State(ctx, s.session().GetId()); err == nil && state.Turn.Stop != nil {
			cancel(errMoved)
		}
		select {
		case <-ctx.Done():
		case <-changes:
		case <-time.After(pulse):
		}
	}
}

// due names what the log calls for next.
func (s *step) due() string {
	state := s.state()
	switch turn := state.Turn; {
	case !turn.Open:
		return workflows.Done
	case turn.Stop != nil:
		return workflows.Finish
	case s.job == nil, s.parked():
		return workflows.Wait
	case len(state.Calls) > 0 && s.turn.Next == workflows.CheckLoop:
		return workflows.RunTools
	case len(state.Calls) > 0:
		return workflows.CheckLoop
	case turn.Compaction != nil:
		return workflows.Compact
	case !turn.Answered || state.Unread():
		return workflows.CallModel
	case len(state.Background) > 0:
		return workflows.RunTools
	case state.Assignment.GetCheck() != "" && !turn.Checked:
		return workflows.Check
	}
	return workflows.Finish
}

func (s *step) parked() bool {
	parked := s.state().Turn.Parked
	return parked != nil && (parked.GetUntil() == nil || s.began.Before(parked.GetUntil().AsTime()))
}

// proceed fills in the turn for the workflow: a subagent works only while it has a slot, and
// gives that up to wait for children or an answer.
func (s *step) proceed(ctx context.Context, next string) (_ workflows.Turn, err error) {
	turn := &s.turn
	turn.Slow, turn.Until = false, time.Time{}
	switch {
	case next == workflows.Wait && s.draining.Load():
		turn.Until = time.Now().Add(drainPause)
	case next == workflows.Wait && s.parked() && s.state().Turn.Parked.GetUntil() != nil:
		turn.Until = s.state().Turn.Parked.GetUntil().AsTime()
	case s.isRoot() || next == workflows.Done || next == workflows.Finish:
	case next == workflows.Wait:
		err = s.freeSlot(ctx)
	case !turn.Slot:
		if turn.Slot, err = s.Slots.TakeSlot(ctx, s.session(), max(1, s.job.Config.MaxSubagents)); !turn.Slot {
			next = workflows.Wait
		}
	}
	turn.Next = next
	if s.job != nil && s.state().Turn.Stop == nil {
		for _, task := range s.state().Tasks() {
			if task.Started <= turn.Spawned {
				continue
			} else if len(turn.Spawn) >= spawnBatch {
				turn.Next = workflows.Decide
				break
			}
			if turn.Spawned = task.Started; !slices.Contains(turn.Spawn, task.ChildID) {
				turn.Spawn = append(turn.Spawn, task.ChildID)
			}
		}
	}
	return *turn, err
}

func (s *step) freeSlot(ctx context.Context) error {
	wake, err := s.Slots.FreeSlot(ctx, s.session(), !s.turn.Slot || s.info.Attempt > 1)
	for _, id := range wake {
		err = errors.Join(err, s.Wake(ctx, id))
	}
	s.turn.Slot = false
	return err
}

// decide begins a workflow, or a fresh look at the log.
func (s *step) decide(ctx context.Context) (err error) {
	if s.turn.Epoch == 0 && s.state().Turn.Open {
		s.turn.Epoch, err = s.Log.Claim(context.WithoutCancel(ctx), s.turn.Session)
	}
	return err
}

// update appends under the workflow's epoch. What has been done is recorded even if ctx has ended.
func (s *step) update(ctx context.Context, decide Decide) error {
	state, err := s.Log.Update(context.WithoutCancel(ctx), s.session().GetId(), s.turn.Epoch, decide)
	for errors.Is(err, syscall.ENOSPC) { // Another attempt at the activity would pay for a reply again.
		time.Sleep(roomPause)
		state, err = s.Log.Update(context.WithoutCancel(ctx), s.session().GetId(), s.turn.Epoch, decide)
	}
	if state == nil {
		return err
	}
	for old := s.state(); old.Session.GetLastSeq() < state.Session.GetLastSeq() && !s.latest.CompareAndSwap(old, state); {
		old = s.state()
	}
	return err
}

func (s *step) append(ctx context.Context, payloads ...proto.Message) error {
	return s.appendIf(ctx, func(*transcript.State) bool { return true }, payloads...)
}

// appendIf returns errMoved, and appends nothing, unless the state is still as the caller needs it.
func (s *step) appendIf(ctx context.Context, holds func(*transcript.State) bool, payloads ...proto.Message) error {
	return s.update(ctx, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if !holds(state) {
			return nil, errMoved
		}
		return transcript.Events(payloads...), nil
	})
}

// notify tells the job's user something, unless it was the last thing said.
func (s *step) notify(ctx context.Context, text string) error {
	_, err := s.Log.Update(context.WithoutCancel(ctx), s.session().GetRootId(), 0, func(root *transcript.State) ([]*coveyv1.Event, error) {
		if root.Turn.Noticed == text {
			return nil, nil
		}
		return transcript.Events(&coveyv1.Notice{Text: text}), nil
	})
	return err
}

func (s *step) aside(name string, seq int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn.Asides = append(s.turn.Asides, workflows.Aside{Activity: name, Session: s.turn.Session, Seq: seq})
}

// agent returns the session's agent. One that has gone from the configuration fails the turn.
func (s *step) agent() (a *agent.Agent, err error) {
	if s.isRoot() {
		a, err = s.job.Agents.Primary(s.session().GetAgent())
	} else {
		a, err = s.job.Agents.Subagent(s.session().GetAgent())
	}
	if err != nil {
		return nil, failure{err}
	}
	return a, nil
}

func (s *step) sandbox(a *agent.Agent) *hostv1.Sandbox {
	return s.job.Sandbox(a, s.session(), s.state().Assignment, s.turn.Epoch)
}

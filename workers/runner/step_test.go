package runner

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/budget"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workflows"
)

// oneSession is the log and the queue of a session that is its own root.
type oneSession struct {
	Log
	state *transcript.State
	held  bool
	// outage makes reads wait until it is closed.
	outage chan struct{}
}

func (o *oneSession) State(context.Context, string) (*transcript.State, error) {
	if o.outage != nil {
		<-o.outage
	}
	return o.state, nil
}

func (o *oneSession) Update(_ context.Context, _ string, _ int64, decide Decide) (*transcript.State, error) {
	events, err := decide(o.state)
	for i, e := range events {
		e.SessionId, e.Seq = "s", o.state.Session.GetLastSeq()+int64(i)+1
	}
	o.state = o.state.With(events...)
	return o.state, err
}

func (o *oneSession) Book(_ context.Context, _ budget.Account, _ string, _, hold budget.Amount, _ func(budget.Amount) bool) (bool, int, error) {
	o.held = hold != budget.Amount{}
	return o.held, 0, nil
}

type idleHost struct{ hostv1.HostServiceClient }

func (idleHost) Release(context.Context, *hostv1.ReleaseRequest, ...grpc.CallOption) (*hostv1.ReleaseResponse, error) {
	return &hostv1.ReleaseResponse{}, nil
}

func (*oneSession) TakeSlot(context.Context, *coveyv1.Session, int) (bool, error) { return true, nil }
func (*oneSession) FreeSlot(context.Context, *coveyv1.Session, bool) ([]string, error) {
	return nil, nil
}
func (*oneSession) Changes(string) (<-chan struct{}, func()) { return nil, func() {} }
func (*oneSession) Emit(*coveyv1.Delta)                      {}

// subagentAfter returns a step of a subagent whose log holds these events.
func subagentAfter(t *testing.T, payloads ...proto.Message) (*step, *oneSession) {
	t.Helper()
	o := &oneSession{state: transcript.New(nil)}
	s := &step{began: time.Now(), Runner: &Runner{Log: o, Live: o, Slots: o, Host: idleHost{}, Wake: func(context.Context, string) error { return nil }}}
	s.latest.Store(o.state)
	err := s.append(t.Context(), append([]proto.Message{&coveyv1.Created{ParentId: "parent", Project: "/p", Directory: "/p"}}, payloads...)...)
	if err == nil {
		s.job, err = job.Bare(s.session())
	}
	if err != nil {
		t.Fatal(err)
	}
	return s, o
}

func TestARepeatedFinishDoesNotPassARecheckThatNeverRan(t *testing.T) {
	s, o := subagentAfter(t, &coveyv1.Prompted{Text: "work"}, &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED, Answer: "done"},
		&coveyv1.Prompted{CheckOnly: true, Check: "false"})
	if err := s.finish(t.Context()); err != nil || s.due() != workflows.Check {
		t.Errorf("%v; next is %s, and the turn ended as %v", err, s.due(), o.state.Turn.Ended)
	}
}

func TestASubagentsEndFreesTheHoldThatACrashLeft(t *testing.T) {
	s, o := subagentAfter(t, &coveyv1.Budgets{Job: &coveyv1.Budget{Steps: 9}}, &coveyv1.Prompted{Text: "work"},
		&coveyv1.Delivered{Seqs: []int64{3}}, &coveyv1.Replied{Message: transcript.UserMessage("done")})
	o.held = true
	if err := s.finish(t.Context()); err != nil || o.held || o.state.Turn.Open {
		t.Errorf("%v; held: %t, open: %t", err, o.held, o.state.Turn.Open)
	}
}

func TestAParkThatRunsOutInMidStepStillSetsATimer(t *testing.T) {
	until := time.Now().Add(200 * time.Millisecond)
	s, _ := subagentAfter(t, &coveyv1.Prompted{Text: "work"}, &coveyv1.Parked{Until: timestamppb.New(until)})
	next := s.due()
	time.Sleep(time.Until(until))
	if turn, err := s.proceed(t.Context(), next); err != nil || turn.Next == workflows.Wait && turn.Until.IsZero() {
		t.Errorf("%v; the workflow would wait for ever: %+v", err, turn)
	}
}

func TestAnOutageOfTheLogDoesNotStopAnActivitysClock(t *testing.T) {
	s, o := subagentAfter(t)
	s.info, o.outage = activity.Info{IsLocalActivity: true}, make(chan struct{})
	defer close(o.outage)
	ctx, cancel := context.WithTimeout(t.Context(), 5*quickTime)
	defer cancel()
	working, stop := s.attend(ctx)
	defer stop()
	if <-working.Done(); !errors.Is(context.Cause(working), errSlow) {
		t.Errorf("ended by %v", context.Cause(working))
	}
}

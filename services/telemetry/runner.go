package telemetry

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/runner"
)

// Observe measures the model calls and tool calls of a runner that has not begun, if there is a
// collector. It is for a process with no Prometheus endpoint.
func (t *Tracing) Observe(ctx context.Context, r *runner.Runner) (err error) {
	if t.provider == nil {
		return nil
	}
	if t.metrics, err = NewMetrics(ctx); err != nil {
		return err
	}
	r.Log = t.metrics.Log(r.Log)
	r.Models.Around = func(model provider.Model) provider.Client { return &observedModel{t.metrics, r.Log, model} }
	return nil
}

type observedModel struct {
	metrics *Metrics
	log     runner.Log
	model   provider.Model
}

func (o *observedModel) Stream(ctx context.Context, req provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	state, err := o.log.State(ctx, activity.GetInfo(ctx).WorkflowExecution.ID)
	if err != nil {
		return nil, err
	}
	return o.metrics.Stream(ctx, state.Session, &o.model, req, onDelta)
}

// Log returns a runner's log that measures what is appended to it.
func (m *Metrics) Log(log runner.Log) runner.Log { return observedLog{log, m} }

type observedLog struct {
	runner.Log
	metrics *Metrics
}

func (o observedLog) Update(ctx context.Context, id string, epoch int64, decide runner.Decide) (*transcript.State, error) {
	var before *transcript.State
	var events []*coveyv1.Event
	after, err := o.Log.Update(ctx, id, epoch, func(state *transcript.State) (_ []*coveyv1.Event, err error) {
		before = state
		events, err = decide(state)
		return events, err
	})
	if err == nil {
		o.metrics.appended(ctx, before, events, func(seq int64) time.Time {
			if found, _ := o.Events(ctx, id, seq-1, 1); len(found) > 0 { // a span is not worth an error
				return found[0].GetTime().AsTime()
			}
			return time.Now()
		})
	}
	return after, err
}

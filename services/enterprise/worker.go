package enterprise

import (
	"context"
	"fmt"
	"time"

	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/audit"
	"github.com/covey-dev/covey/services/tenancy"
	"github.com/covey-dev/covey/workers/runner"
)

// Models returns a registry's Around. Each call is then checked against its tenant's policy and
// quota, waits its turn, and is measured and charged. sessionOf says whose call a context makes.
func (b *Basics) Models(sessionOf func(context.Context) string) func(provider.Model) provider.Client {
	queue := &tenancy.Queue{Capacity: b.settings.MaxModelCalls, Tenants: b.settings.Tenants}
	return func(model provider.Model) provider.Client { return &metered{b, queue, sessionOf, model} }
}

type metered struct {
	*Basics
	queue     *tenancy.Queue
	sessionOf func(context.Context) string
	model     provider.Model
}

func (m *metered) Stream(ctx context.Context, req provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	session, err := m.store.Session(ctx, m.sessionOf(ctx))
	if err != nil {
		return nil, err
	}
	tenant, began := session.GetTenant(), time.Now()
	if settings, served := m.settings.Tenants[tenant]; !served || !settings.Policy.AllowsModel(m.model.ID) {
		return nil, &provider.Error{Failure: provider.Fatal, Message: fmt.Sprintf("the tenant %s may not use the model %s", tenant, m.model.ID)}
	}
	leave, err := m.queue.Enter(ctx, tenant)
	if err != nil {
		return nil, err
	}
	defer leave()
	m.metrics.Queued(ctx, tenant, began)
	if err := m.meter.Check(ctx, tenant); err != nil {
		return nil, err
	}
	reply, err := m.metrics.Stream(ctx, session, &m.model, req, onDelta)
	if err == nil {
		m.meter.Charge(ctx, tenant, reply.Usage)
	}
	return reply, err
}

// Log returns a runner's log that audits and measures the tool calls that are appended to it.
func (b *Basics) Log(log runner.Log) runner.Log { return observed{log, b} }

type observed struct {
	runner.Log
	basics *Basics
}

func (o observed) Update(ctx context.Context, id string, epoch int64, decide runner.Decide) (*transcript.State, error) {
	var before *transcript.State
	var events []*coveyv1.Event
	after, err := o.Log.Update(ctx, id, epoch, func(state *transcript.State) (_ []*coveyv1.Event, err error) {
		before = state
		if events, err = decide(state); err != nil {
			return nil, err
		}
		return events, audit.Calls(ctx, o.basics.store, state, events)
	})
	if err == nil {
		o.basics.metrics.Appended(ctx, before, events, func(seq int64) time.Time {
			if found, _ := o.Events(ctx, id, seq-1, 1); len(found) > 0 { // a span is not worth an error
				return found[0].GetTime().AsTime()
			}
			return time.Now()
		})
	}
	return after, err
}

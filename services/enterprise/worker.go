package enterprise

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/budget"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/tally"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/audit"
	"github.com/covey-dev/covey/services/tenancy"
	"github.com/covey-dev/covey/workers/runner"
)

// Models returns a registry's Around. Each call is then checked against its tenant's policy,
// reserved, queued, measured and charged. sessionOf says whose call a context makes.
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
	tenant := session.GetTenant()
	if settings, served := m.settings.Tenants[tenant]; !served || !settings.Policy.AllowsModel(m.model.ID) {
		return nil, &provider.Error{Failure: provider.Fatal, Message: fmt.Sprintf("the tenant %s may not use the model %s", tenant, m.model.ID)}
	}
	// Reserved first, so that a tenant that waits for its quota takes no place from another.
	began, most, used := time.Now(), m.model.Ceiling(req.InputTokens), budget.Amount{}
	settle, err := m.meter.Reserve(ctx, tenant, m.model.ID, most)
	if err != nil {
		return nil, err
	}
	defer func() { settle(used) }()
	leave, err := m.queue.Enter(ctx, tenant)
	if err != nil {
		return nil, err
	}
	defer leave()
	m.metrics.Queued(ctx, tenant, began)

	began = time.Now()
	charge := func(usage *coveyv1.Usage, written int) {
		call := budget.Of(usage)
		// What the provider has not counted, or has no price for, is estimated.
		call.Tokens = cmp.Or(call.Tokens, int64(req.InputTokens+written/transcript.BytesPerToken))
		if usage.GetUnpriced() {
			call.Cost = max(call.Cost, most.GetCost()*min(1, float64(call.Tokens)/float64(tally.Tokens(most))))
		}
		used = used.Plus(call)
		used.Steps, used.Time = 1, time.Since(began)
	}
	tell := req.Wasted
	req.Wasted = func(usage *coveyv1.Usage) {
		if charge(usage, 0); tell != nil {
			tell(usage)
		}
	}
	reply, err := m.metrics.Stream(ctx, session, &m.model, req, onDelta)
	if err == nil {
		charge(reply.Usage, proto.Size(reply.Message))
	}
	return reply, err
}

// Log returns a runner's log that audits and measures the tool calls that are appended to it.
func (b *Basics) Log(log runner.Log) runner.Log { return b.metrics.Log(audited{log, b}) }

type audited struct {
	runner.Log
	basics *Basics
}

func (a audited) Update(ctx context.Context, id string, epoch int64, decide runner.Decide) (*transcript.State, error) {
	return a.Log.Update(ctx, id, epoch, func(state *transcript.State) ([]*coveyv1.Event, error) {
		events, err := decide(state)
		if err != nil {
			return nil, err
		}
		return events, audit.Calls(ctx, a.basics.store, state, events)
	})
}

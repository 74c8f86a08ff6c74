package roles

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"

	"github.com/covey-dev/covey/internal/provider/registry"
	"github.com/covey-dev/covey/services/engine"
	"github.com/covey-dev/covey/services/enterprise"
	"github.com/covey-dev/covey/services/throttle"
	"github.com/covey-dev/covey/workers/extension"
	"github.com/covey-dev/covey/workers/runner"
)

// publishEvery is how often the models are listed anew, since some providers' own lists change.
const publishEvery = time.Minute

// worker runs workflows and model calls. Draining, it finishes the calls in hand, and its agents
// take their next steps on other workers.
func (n *node) worker(ctx context.Context) error {
	c, err := n.connect(ctx)
	if err != nil {
		return err
	}
	models := registry.New()
	models.Throttle = throttle.Over(n.redis)
	basics := enterprise.New(n.cfg, c.log.Store, n.metrics)
	models.Around = basics.Models(func(ctx context.Context) string { return activity.GetInfo(ctx).WorkflowExecution.ID })
	activities := &runner.Runner{Log: basics.Log(c.log), Live: c.log, Slots: c.log, Jobs: c.jobs, Models: models, Host: c.hosts, FarHost: true, Wake: c.wake}
	activities.Extensions = &extension.Pool{Transport: models.Transport}

	publish := func(ctx context.Context) error { return c.jobs.Publish(ctx, models) }
	if err := n.await(ctx, publish); err != nil {
		return err
	}
	var w worker.Worker
	err = n.await(ctx, func(context.Context) error {
		w = engine.NewWorker(c.temporal, activities, n.Version, n.cfg.Drain())
		if err := w.Start(); err != nil {
			return fmt.Errorf("start the Temporal worker: %w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	go engine.Reconcile(ctx, c.temporal, c.log.Store)
	go func() {
		for range time.Tick(publishEvery) {
			if err := publish(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("the list of models could not be stored", "error", err)
			}
		}
	}()

	n.ready(ctx)
	grace, cancel := context.WithTimeout(n.life, n.cfg.Drain())
	defer cancel()
	go activities.Drain(grace)
	w.Stop()
	return nil
}

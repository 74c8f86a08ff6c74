package engine

import (
	"context"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/covey-dev/covey/services/store"
)

const (
	reconcileEvery = 5 * time.Second
	// An open session is woken after firstNudge without an event, and at least every lastNudge.
	firstNudge = 30 * time.Second
	lastNudge  = 5 * time.Minute
	// parallelWakes keeps a backlog from swamping a Temporal that has only just come back.
	parallelWakes = 8
)

// Reconcile wakes the open sessions that have gone quiet, until ctx ends. That restarts a workflow
// that Temporal has lost and makes up for a wake that never arrived, and it does the rest no harm.
// Any number of processes may run it.
func Reconcile(ctx context.Context, c client.Client, events *store.Store) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reconcileEvery):
		}
		if err := WakeQuiet(ctx, c, events); err != nil && ctx.Err() == nil {
			slog.Warn("quiet sessions could not be woken", "error", err)
		}
	}
}

// WakeQuiet is one round of Reconcile.
func WakeQuiet(ctx context.Context, c client.Client, events *store.Store) error {
	// A session is named less often each time, so none is asked for while wakes would fail.
	if _, err := c.CheckHealth(ctx, nil); err != nil {
		return err
	}
	quiet, err := events.Nudge(ctx, time.Now(), firstNudge, lastNudge)
	if err != nil {
		return err
	}
	var wakes errgroup.Group
	wakes.SetLimit(parallelWakes)
	for _, id := range quiet {
		wakes.Go(func() error { return Wake(ctx, c, id) })
	}
	return wakes.Wait()
}

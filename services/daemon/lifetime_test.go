package daemon

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/job"
)

func TestAFinishedJobsCallerIsForgottenWhileAStreamIsOpen(t *testing.T) {
	ctx := t.Context()
	events, err := store.OpenSQLite(ctx, filepath.Join(t.TempDir(), "covey.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer events.Close()
	l := newLifetime(ctx, nil, sessionlog.New(events, bus.New()), &job.Vault{}, nil)
	prompt, ended := &coveyv1.Prompted{Text: "work"}, &coveyv1.Ended{}
	for id, payloads := range map[string][]proto.Message{"running": {prompt}, "finished": {prompt, ended}, "continued": {prompt, ended}} {
		_, err := l.log.Create(ctx, id, &coveyv1.Created{}, func(*transcript.State) ([]*coveyv1.Event, error) {
			return transcript.Events(payloads...), nil
		})
		if err := errors.Join(err, l.jobs.Put(ctx, id, &job.Job{})); err != nil {
			t.Fatal(err)
		}
	}
	err = l.serve(func() error {
		l.forgetFinished(time.Now())
		// These two have been given a caller, and their prompts are not in the log yet.
		err := errors.Join(l.jobs.Put(ctx, "continued", &job.Job{}), l.jobs.Put(ctx, "new", &job.Job{}))
		l.forgetFinished(time.Now().Add(forgetAfter))
		return err
	})
	if kept := slices.Sorted(maps.Keys(l.jobs.All())); err != nil || !slices.Equal(kept, []string{"continued", "new", "running"}) {
		t.Errorf("kept %q: %v", kept, err)
	}
}

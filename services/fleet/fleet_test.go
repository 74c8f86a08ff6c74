package fleet

import (
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/lease"
	"github.com/covey-dev/covey/services/store"
)

func TestViewsGoWhereTheBaseIsUntilThatHostIsBusy(t *testing.T) {
	loads := map[string]store.Load{"warm": {HasBase: true}, "gone": {HasBase: true}}
	for i := range 30 {
		host := choose([]string{"cold", "warm", "colder"}, loads, "gone")
		if i < baseCost && host != "warm" {
			t.Errorf("view %d went to %s", i, host)
		}
		loads[host] = store.Load{Busy: loads[host].Busy + 1, HasBase: true}
	}
	if loads["cold"].Busy != 10 || loads["colder"].Busy != 10 {
		t.Errorf("a wide fan-out was spread as %v", loads)
	}
	if host := choose([]string{"idle", "warm"}, loads, "warm"); host != "warm" {
		t.Errorf("a view left its host for %s", host)
	}
}

func TestADrainingHostKeepsOnlyTheViewsWithACallUnderWay(t *testing.T) {
	door := &Door{Vet: func(any) error { return nil }}
	on := func(view string) context.Context {
		sent, _ := metadata.FromOutgoingContext(lease.With(t.Context(), lease.Lease{Root: "r", View: view, Generation: 1}))
		return metadata.NewIncomingContext(t.Context(), sent)
	}
	enter := func(ctx context.Context, request any) func() {
		t.Helper()
		leave, err := door.enter(ctx, request)
		if err != nil {
			t.Fatal(err)
		}
		return leave
	}
	drains := func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		door.Drain(ctx)
		return len(door.visits) == 0
	}
	run := &hostv1.RunRequest{Call: &workerv1.Call{Id: "c"}}
	impatient, hangUp := context.WithCancel(on("busy"))
	leave := enter(impatient, run)
	hangUp()
	if leave(); drains() {
		t.Fatal("it drained while a call ran on without its caller")
	}
	if _, err := door.enter(on("idle"), &hostv1.PrepareRequest{}); !errors.Is(err, errDraining) {
		t.Errorf("an idle view got %v", err)
	}
	enter(on("idle"), &hostv1.ReleaseRequest{})()
	enter(on("busy"), &hostv1.PrepareRequest{})()
	if enter(on("busy"), run)(); !drains() {
		t.Error("it did not drain once the call had been rejoined and answered")
	}
}

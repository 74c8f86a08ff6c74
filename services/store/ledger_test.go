package store_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/covey-dev/covey/internal/budget"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/store/storetest"
)

func TestProcessesNeverHoldMoreOfAnAccountThanFits(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		processes, step := []*store.Store{open(), open()}, budget.Amount{Steps: 1}
		fits := func(total budget.Amount) bool { return total.Steps <= 5 }
		for _, account := range []budget.Account{{Root: "r", Turn: 2}, {Root: "r", Turn: 9}, {Root: "r", Subagent: "a"}, {Root: "r", Subagent: "b"}} {
			var holders atomic.Int64
			var agents sync.WaitGroup
			for i := range 16 {
				agents.Go(func() {
					var held bool
					var err error
					for _, s := range processes { // the second takes the agent over from the first
						held, _, err = s.Book(t.Context(), account, fmt.Sprint("agent", i), budget.Amount{}, step, fits)
						succeed(err)
					}
					if held {
						holders.Add(1)
					}
				})
			}
			agents.Wait()
			if _, others, err := processes[0].Book(t.Context(), account, "late", budget.Amount{}, step, fits); err != nil || holders.Load() != 5 || others != 5 {
				t.Errorf("%+v: %d agents hold a step, and %d are counted (%v)", account, holders.Load(), others, err)
			}
		}
	})
}

func TestAFactThatIsEditedToMatchAnotherIsKeptOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		s, ctx := open(), t.Context()
		succeed(s.Remember(ctx, &coveyv1.Session{}, "old", "a file"))
		id := sure(s.Memories(ctx, "", ""))[0].GetId()
		succeed(s.Remember(ctx, &coveyv1.Session{}, "new", "a file"))
		if sure(s.Revise(ctx, "", "", "unknown", "new")) || len(sure(s.Memories(ctx, "", ""))) != 2 {
			t.Error("the edit of an unknown fact changed something")
		}
		sure(s.Revise(ctx, "", "", id, "new"))
		if facts := sure(s.Memories(ctx, "", "")); len(facts) != 1 || facts[0].GetId() != id || facts[0].GetText() != "new" {
			t.Errorf("got %v", facts)
		}
	})
}

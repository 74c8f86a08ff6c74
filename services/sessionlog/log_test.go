package sessionlog

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/store/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// onBoth runs a test on each kind of database, with two logs on it, as two processes would have.
func onBoth(t *testing.T, test func(t *testing.T, a, b *Log)) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) { test(t, New(open(), bus.New()), New(open(), bus.New())) })
}

func adding(payloads ...proto.Message) Decide {
	return func(*transcript.State) ([]*coveyv1.Event, error) { return transcript.Events(payloads...), nil }
}

func TestWritersInTwoProcessesEachSeeAllEarlierEvents(t *testing.T) {
	onBoth(t, func(t *testing.T, a, b *Log) {
		must(a.Create(t.Context(), "s", &coveyv1.Created{}, adding()))
		var writers sync.WaitGroup
		for _, log := range slices.Repeat([]*Log{a, b}, 20) {
			writers.Go(func() {
				must(log.Update(t.Context(), "s", 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
					return transcript.Events(&coveyv1.Notice{Text: fmt.Sprint(state.Session.GetLastSeq() + 1)}), nil
				}))
			})
		}
		writers.Wait()
		events := must(b.Events(t.Context(), "s", 1, 100))
		for i, e := range events {
			if e.GetSeq() != int64(i+2) || e.GetNotice().GetText() != fmt.Sprint(i+2) {
				t.Errorf("event %d is %v", i+2, e)
			}
		}
		if len(events) != 40 {
			t.Errorf("%d events", len(events))
		}
	})
}

func TestANewEpochFencesTheOldWriter(t *testing.T) {
	onBoth(t, func(t *testing.T, a, b *Log) {
		must(a.Create(t.Context(), "s", &coveyv1.Created{}, adding()))
		old, fresh := must(a.Claim(t.Context(), "s")), must(b.Claim(t.Context(), "s"))
		if _, err := a.Update(t.Context(), "s", old, adding(&coveyv1.Titled{Title: "stale"})); !errors.Is(err, transcript.ErrFenced) {
			t.Errorf("the old writer got %v", err)
		}
		must(b.Update(t.Context(), "s", fresh, adding(&coveyv1.Notice{})))
		if session := must(a.State(t.Context(), "s")).Session; session.GetTitle() != "" || session.GetLastSeq() != 2 {
			t.Errorf("the state is %v", session)
		}
		if _, err := a.State(t.Context(), "nobody"); !errors.Is(err, transcript.ErrUnknownSession) {
			t.Errorf("an unknown session gave %v", err)
		}
	})
}

func TestSessionsAreFoundByProjectTitleAndState(t *testing.T) {
	onBoth(t, func(t *testing.T, log, _ *Log) {
		must(log.Create(t.Context(), "a", &coveyv1.Created{Project: "/p", Title: "Fix 100% of Éclair"}, adding(&coveyv1.Prompted{})))
		must(log.Create(t.Context(), "kid", &coveyv1.Created{Project: "/p", ParentId: "a", RootId: "a"}, adding()))
		must(log.Create(t.Context(), "b", &coveyv1.Created{Project: "/q", Title: "100\x00things"}, adding()))
		for want, filter := range map[string]store.Filter{
			"b a": {Roots: true}, "kid a": {Root: "a"}, "a": {Title: "0% OF éc"}, "b": {Project: "/q"}, "kid": {Limit: 1, Skip: 1}, "": {Open: true, Project: "/q"},
		} {
			var ids []string
			for _, session := range must(log.Sessions(t.Context(), filter)) {
				ids = append(ids, session.GetId())
			}
			if got := strings.Join(ids, " "); got != want {
				t.Errorf("%+v found %q, want %q", filter, got, want)
			}
		}
	})
}

func TestALongListingIsWholeAndInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, log, _ *Log) {
		const writers, each = 20, 55
		var created sync.WaitGroup
		for w := range writers {
			created.Go(func() {
				for i := range each {
					must(log.Create(t.Context(), fmt.Sprint(w, "-", i), &coveyv1.Created{}, adding()))
				}
			})
		}
		created.Wait()
		sessions, ids := must(log.Sessions(t.Context(), store.Filter{})), map[string]bool{}
		for _, session := range sessions {
			ids[session.GetId()] = true
		}
		latestFirst := func(a, b *coveyv1.Session) int {
			return cmp.Compare(b.GetUpdated().AsTime().UnixMicro(), a.GetUpdated().AsTime().UnixMicro())
		}
		if len(ids) != writers*each || ids[""] || !slices.IsSortedFunc(sessions, latestFirst) {
			t.Errorf("%d sessions have %d ids, or are out of order", len(sessions), len(ids))
		}
	})
}

func TestSlotsGoToTheDeepestAndThenTheOldest(t *testing.T) {
	onBoth(t, func(t *testing.T, log, _ *Log) {
		sessions := map[string]*coveyv1.Session{}
		for _, id := range []string{"first", "second", "third", "deep"} {
			created := &coveyv1.Created{RootId: "r", ParentId: "r", Depth: 1}
			if id == "deep" {
				created.Depth = 2
			}
			sessions[id] = must(log.Create(t.Context(), id, created, adding(&coveyv1.Prompted{}))).Session
			if taken := must(log.TakeSlot(t.Context(), sessions[id], 1)); taken != (id == "first") {
				t.Errorf("%s took a slot: %v", id, taken)
			}
		}
		holder := "first"
		for _, next := range []string{"deep", "second", "third"} {
			for _, again := range []bool{false, true} {
				if woken := must(log.FreeSlot(t.Context(), sessions[holder], again)); !slices.Equal(woken, []string{next}) {
					t.Fatalf("after %s came %v, want %s", holder, woken, next)
				}
			}
			if holder = next; !must(log.TakeSlot(t.Context(), sessions[next], 1)) {
				t.Fatalf("%s was refused the slot that it was offered", next)
			}
		}
	})
}

func TestAStoreFromANewerReleaseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "covey.db")
	must(store.OpenSQLite(t.Context(), path)).Close()
	db := must(sql.Open("sqlite", path))
	defer db.Close()
	must(db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, 1)`))
	if _, err := store.OpenSQLite(t.Context(), path); err == nil || !strings.Contains(err.Error(), "upgrade Covey") {
		t.Errorf("got %v", err)
	}
}

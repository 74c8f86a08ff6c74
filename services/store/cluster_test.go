package store_test

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/store/storetest"
)

func sure[T any](value T, err error) T {
	succeed(err)
	return value
}

func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// prompted creates a session whose turn is open.
func prompted(t *testing.T, s *store.Store, id string, created *coveyv1.Created) *coveyv1.Session {
	return sure(sessionlog.New(s, bus.New()).Create(t.Context(), id, created, func(*transcript.State) ([]*coveyv1.Event, error) {
		return transcript.Events(&coveyv1.Prompted{}), nil
	})).Session
}

func TestProcessesNeverGiveOutMoreSlotsThanThereAre(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		stores := []*store.Store{open(), open()}
		var sessions []*coveyv1.Session
		for i := range 40 {
			sessions = append(sessions, prompted(t, stores[0], fmt.Sprint(i), &coveyv1.Created{RootId: "r", ParentId: "r", Depth: 1}))
		}
		together := func(do func(*store.Store, *coveyv1.Session)) {
			var all sync.WaitGroup
			for i, session := range sessions {
				all.Go(func() { do(stores[i%2], session) })
			}
			all.Wait()
		}
		var holders, offered sync.Map
		var taken, offers atomic.Int64
		together(func(s *store.Store, session *coveyv1.Session) {
			if sure(s.TakeSlot(t.Context(), session, 8)) {
				holders.Store(session, taken.Add(1))
			}
		})
		together(func(s *store.Store, session *coveyv1.Session) {
			if _, holds := holders.Load(session); holds {
				for _, id := range sure(s.FreeSlot(t.Context(), session, false)) {
					if _, twice := offered.LoadOrStore(id, true); !twice {
						offers.Add(1)
					}
				}
			}
		})
		if taken.Load() != 8 || offers.Load() != 8 {
			t.Errorf("%d took a slot and %d were then offered one, want 8 of each", taken.Load(), offers.Load())
		}
	})
}

func TestAnApprovalHoldsOnlyForItsTenant(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		s, ctx := open(), t.Context()
		prompted(t, s, "ours", &coveyv1.Created{Tenant: "a"})
		prompted(t, s, "theirs", &coveyv1.Created{Tenant: "b"})
		succeed(s.Approve(ctx, "a", "/p", "", "bash", "make *"))
		ours := sure(s.Approvals(ctx, "/p", "ours"))
		if len(ours) != 1 || len(sure(s.Approvals(ctx, "/p", "theirs"))) != 0 || len(sure(s.TenantApprovals(ctx, "b", "/p"))) != 0 {
			t.Fatalf("the approval is not its tenant's alone")
		}
		if s.Revoke(ctx, "b", ours[0].GetId()) == nil || s.Revoke(ctx, "a", ours[0].GetId()) != nil {
			t.Error("it is not its tenant alone that can revoke it")
		}
	})
}

func TestRacingProcessesAgreeOnOnePlacement(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		stores := []*store.Store{open(), open()}
		prompted(t, stores[0], "r", &coveyv1.Created{Tenant: "a", Project: "/p"})
		placed := make([]store.Placement, 10)
		var racers sync.WaitGroup
		for i := range placed {
			racers.Go(func() {
				placed[i] = sure(stores[i%2].Place(t.Context(), store.Placement{Root: "r"}, true, func(map[string]store.Load) string { return fmt.Sprint(i) }))
			})
		}
		racers.Wait()
		if placed = slices.Compact(placed); len(placed) != 1 || placed[0].Generation != 1 || placed[0].Tenant != "a" {
			t.Fatalf("they were told %+v", placed)
		}
		for tenant, hasBase := range map[string]bool{"a": true, "b": false} {
			prompted(t, stores[0], tenant, &coveyv1.Created{Tenant: tenant, Project: "/p"})
			sure(stores[0].Place(t.Context(), store.Placement{Root: tenant}, false, func(loads map[string]store.Load) string {
				if load := loads[placed[0].Host]; load != (store.Load{Busy: 1, HasBase: hasBase}) {
					t.Errorf("tenant %s saw %+v", tenant, load)
				}
				return "elsewhere"
			}))
		}
	})
}

func TestAQuietSessionIsNudgedLessAndLessOften(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		s := open()
		began := prompted(t, s, "quiet", &coveyv1.Created{}).GetUpdated().AsTime()
		var minutes []int
		for minute := range 45 {
			now := began.Add(time.Duration(minute) * time.Minute)
			for range 2 {
				if len(sure(s.Nudge(t.Context(), now, 30*time.Second, 10*time.Minute))) > 0 {
					minutes = append(minutes, minute)
				}
			}
		}
		if want := []int{1, 3, 7, 15, 26, 37}; !slices.Equal(minutes, want) {
			t.Errorf("nudged in the minutes %v, want %v", minutes, want)
		}
	})
}

func TestHeadsCoverSessionsAndWholeJobs(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		s := open()
		for id, root := range map[string]string{"r": "", "kid": "r", "alone": "", "unwatched": ""} {
			prompted(t, s, id, &coveyv1.Created{RootId: root, ParentId: root})
		}
		heads := sure(s.Heads(t.Context(), append(slices.Repeat([]string{"gone"}, 150), "alone"), []string{"r"}))
		if !maps.Equal(heads, map[string]int64{"r": 2, "kid": 2, "alone": 2}) {
			t.Errorf("got %v", heads)
		}
	})
}

func TestARoleWaitsForMigrationAndAcceptsALaterSchemaThatAllowsIt(t *testing.T) {
	url := storetest.Postgres(t)
	s := sure(store.OpenPostgres(url))
	defer s.Close()
	if err := s.CheckSchema(t.Context()); err == nil || !strings.Contains(err.Error(), "coveyd migrate") {
		t.Errorf("before migration: %v", err)
	}
	var migrations sync.WaitGroup
	for range 3 {
		migrations.Go(func() { succeed(s.Migrate(t.Context())) })
	}
	migrations.Wait()
	db := sure(sql.Open("pgx", url))
	defer db.Close()
	sure(db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)`))
	succeed(s.CheckSchema(t.Context()))
	succeed(s.Migrate(t.Context()))
	sure(db.Exec(`UPDATE compatibility SET oldest_format = 999`))
	if err := s.CheckSchema(t.Context()); err == nil || !strings.Contains(err.Error(), "upgrade Covey") {
		t.Errorf("with a schema that shuts this release out: %v", err)
	}
}

func TestQueriesPastTheLimitOfConnectionsWait(t *testing.T) {
	url := storetest.Postgres(t)
	s, other := sure(store.OpenPostgres(url)), sure(sql.Open("pgx", url))
	defer s.Close()
	defer other.Close()
	succeed(s.Migrate(t.Context()))
	holder := sure(other.BeginTx(t.Context(), nil))
	sure(holder.Exec("LOCK TABLE audit"))
	var all sync.WaitGroup
	for i := range 500 {
		all.Go(func() { succeed(s.Audit(t.Context(), "red", &coveyv1.AuditEntry{Id: fmt.Sprint(i)})) })
	}
	waiting := func() (n int) {
		succeed(other.QueryRow("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'").Scan(&n))
		return n
	}
	for deadline := time.Now().Add(time.Minute); waiting() < 16 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(200 * time.Millisecond) // for any more to show
	if n := waiting(); n != 16 {
		t.Errorf("%d connections are in use", n)
	}
	succeed(holder.Rollback())
	all.Wait()
}

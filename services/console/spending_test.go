package console_test

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/console"
	"github.com/covey-dev/covey/services/store"
)

func TestSpendingIsRefusedForMoreThanAYear(t *testing.T) {
	for _, days := range []int32{-1, 367, math.MaxInt32} {
		if _, err := new(console.Service).ListSpending(t.Context(), &coveyv1.ListSpendingRequest{Days: days}); !strings.Contains(fmt.Sprint(err), "from 1 to 366") {
			t.Errorf("%d days: %v", days, err)
		}
	}
}

func TestSpendingCountsEachCallOnItsOwnDayForItsOwnTenant(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "covey.db"))
	check(err)
	defer s.Close()
	now := time.Now().UTC()
	// Each session costs a dollar on each of the days, counted back from today.
	for _, c := range []struct {
		id, tenant, user string
		days             []int
	}{{"long", "red", "first", []int{40, 2, 2, 0}}, {"short", "red", "second", []int{0, 0}}, {"old", "red", "first", []int{40}}, {"other", "blue", "first", []int{0}}} {
		payloads := []proto.Message{&coveyv1.Created{RootId: c.id, Tenant: c.tenant}}
		for range c.days {
			payloads = append(payloads, &coveyv1.Spent{Model: "m", Usage: &coveyv1.Usage{Cost: 1}})
		}
		events := transcript.Events(payloads...)
		for i, event := range events {
			event.SessionId, event.Seq, event.Time = c.id, int64(i+1), timestamppb.New(now.AddDate(0, 0, -c.days[max(0, i-1)]))
		}
		check(s.Append(t.Context(), transcript.New(nil).With(events...), 0, events))
		check(s.Audit(t.Context(), c.tenant, &coveyv1.AuditEntry{Id: c.id, Actor: c.user, Action: "Prompt", Job: c.id, Outcome: "OK"}))
	}

	listed, err := (&console.Service{Store: s}).ListSpending(auth.With(t.Context(), auth.Principal{Tenant: "red"}), &coveyv1.ListSpendingRequest{})
	check(err)
	var got []string
	for _, row := range listed.GetSpending() {
		got = append(got, fmt.Sprintf("%s %s %s %v", row.GetDay(), row.GetModel(), row.GetUser(), row.GetUsage().GetCost()))
	}
	today := now.Format(time.DateOnly)
	if want := []string{now.AddDate(0, 0, -2).Format(time.DateOnly) + " m first 2", today + " m first 1", today + " m second 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

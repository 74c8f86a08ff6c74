package tenancy

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// crowd makes calls of a second each, all at once, and returns when the last of each tenant's ended.
func crowd(t *testing.T, q *Queue, arrivals ...arrival) map[string]time.Duration {
	began, ended := time.Now(), make(chan arrival)
	total := 0
	for _, a := range arrivals {
		for range a.calls {
			total++
			go func() {
				time.Sleep(a.at)
				leave, err := q.Enter(t.Context(), a.tenant)
				if err != nil {
					t.Error(err)
				}
				time.Sleep(time.Second)
				leave()
				ended <- a
			}()
		}
	}
	last := map[string]time.Duration{}
	for range total {
		a := <-ended
		last[a.tenant] = time.Since(began)
	}
	return last
}

type arrival struct {
	tenant string
	at     time.Duration
	calls  int
}

func TestTenantsShareABusyWorkerByWeight(t *testing.T) {
	const late = 100*time.Second + time.Millisecond
	for name, c := range map[string]struct {
		quota    Quota
		calls    int
		from, to time.Duration // when the late tenant is done, in seconds
	}{
		"one call skips the crowd":     {Quota{}, 1, 102, 102},
		"equals alternate":             {Quota{}, 40, 120, 122},
		"weight 3 gets 3 of 4":         {Quota{Weight: 3}, 60, 120, 122},
		"a cap holds whatever is free": {Quota{Weight: 100, ModelCalls: 1}, 20, 121, 140},
	} {
		synctest.Test(t, func(t *testing.T) {
			q := &Queue{Capacity: 4, Tenants: Tenants{"late": {Quota: c.quota}}}
			got := crowd(t, q, arrival{"crowd", 0, 1000}, arrival{"late", late, c.calls})
			if done := got["late"] / time.Second; done < c.from || done > c.to {
				t.Errorf("%s: done after %v", name, got["late"])
			}
			if busy := time.Duration(1003+c.calls) / 4 * time.Second; got["crowd"] != busy {
				t.Errorf("%s: all was done after %v, want %v", name, got["crowd"], busy)
			}
		})
	}
}

func TestACancelledWaitHoldsNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := &Queue{Capacity: 1}
		leave, _ := q.Enter(t.Context(), "a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := q.Enter(ctx, "a"); err == nil {
			t.Fatal("two calls have the one place")
		}
		leave()
		if got := crowd(t, q, arrival{"a", 0, 2})["a"]; got != 2*time.Second {
			t.Errorf("two calls took %v", got)
		}
	})
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"a/b": {}}`:                            `"a/b"`,
		`{"": {}}`:                               `""`,
		`{"a": {"admins": ["dev@example.com"]}}`: "tenants.a: \"dev@example.com\" must be user:",
		`{"a": {"quota": {"jobs": -1}}}`:         "negative",
		`{"a": {"policy": {"permission": [{"permission": "bash", "action": "deny"}]}}}`:                  "rule 1",
		`{"a": {"policy": {"permission": [{"permission": "bash", "pattern": "*", "action": "block"}]}}}`: "rule 1",
	} {
		var tenants Tenants
		if err := json.Unmarshal([]byte(text), &tenants); err != nil {
			t.Fatal(err)
		}
		if err := tenants.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

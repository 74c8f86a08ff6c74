package limit

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// server takes a second over a call, and refuses those past its capacity.
type server struct {
	capacity                       atomic.Int64
	running, peak, calls, refusals atomic.Int64
	wait                           time.Duration
}

func (s *server) Stream(context.Context, provider.Request, func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	s.calls.Add(1)
	if running := s.running.Add(1); running > s.capacity.Load() {
		s.running.Add(-1)
		s.refusals.Add(1)
		time.Sleep(10 * time.Millisecond)
		return nil, &provider.Error{Failure: provider.Wait, RetryAfter: s.wait}
	} else if running > s.peak.Load() {
		s.peak.Store(running)
	}
	time.Sleep(time.Second)
	s.running.Add(-1)
	return &provider.Reply{}, nil
}

// work has 64 agents finish their steps, trying again at once when refused.
func work(ctx context.Context, client provider.Client, steps int) {
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for done := 0; done < steps && ctx.Err() == nil; {
				if _, err := client.Stream(ctx, provider.Request{}, nil); err == nil {
					done++
				}
			}
		})
	}
	wg.Wait()
}

func TestFindsTheCapacityAndFollowsItUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.capacity.Store(8)
		client, start := new(Limiter).Wrap(&s), time.Now()
		work(t.Context(), client, 10)
		if refused, calls := s.refusals.Load()-56, s.calls.Load()-64; refused*10 >= calls || time.Since(start) > 90*time.Second {
			t.Errorf("%d of %d refused after the first burst, and %v for 80s of work", refused, calls, time.Since(start))
		}
		s.capacity.Store(64)
		if work(t.Context(), client, 10); s.peak.Load() < 60 {
			t.Errorf("at most %d ran once there was room for 64", s.peak.Load())
		}
	})
}

func TestHoldsEveryoneForTheWaitAndReopensWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := server{wait: 10 * time.Second}
		client := new(Limiter).Wrap(&s)
		ctx, cancel := context.WithTimeout(t.Context(), 35*time.Second)
		defer cancel()
		if work(ctx, client, 1); s.calls.Load() > 64+64+4 {
			t.Errorf("%d calls to a provider that asked for rest", s.calls.Load())
		}
		time.Sleep(2 * reopenAfter)
		s.capacity.Store(64)
		start := time.Now()
		if work(t.Context(), client, 1); time.Since(start) != time.Second {
			t.Errorf("64 calls took %v", time.Since(start))
		}
	})
}

func TestALongWaitIsLeftToTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, start := new(Limiter).Wrap(&server{wait: time.Hour}), time.Now()
		for range 3 {
			if _, err := client.Stream(t.Context(), provider.Request{}, nil); err == nil || time.Since(start) > time.Second {
				t.Fatalf("got %v after %v", err, time.Since(start))
			}
		}
	})
}

func TestSiblingsDoNotWaitForEverOnASilentWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		client := new(Prefixes).Wrap("m", streamFunc(func(ctx context.Context, _ provider.Request, _ func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
			if calls.Add(1) == 1 {
				<-ctx.Done()
				return nil, errors.New("gone")
			}
			return &provider.Reply{}, nil
		}))
		go func() { _, _ = client.Stream(t.Context(), provider.Request{CacheKey: "a"}, nil) }()
		synctest.Wait()
		for _, test := range []struct {
			key  string
			wait time.Duration
		}{{"b", 0}, {"a", maxWarmUp}} {
			start := time.Now()
			if _, err := client.Stream(t.Context(), provider.Request{CacheKey: test.key}, nil); err != nil || time.Since(start) != test.wait {
				t.Errorf("key %s: got %v after %v", test.key, err, time.Since(start))
			}
		}
	})
}

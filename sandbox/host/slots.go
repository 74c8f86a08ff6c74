package host

import (
	"context"
	"slices"
	"sync"
)

// slots let callers in, in order, while fewer than their own limit are inside.
type slots struct {
	mu      sync.Mutex
	inside  int
	waiting []*waiter
}

type waiter struct {
	limit    int
	admitted chan struct{}
}

// take calls mustWait before it waits. Unless it fails, give must follow.
func (s *slots) take(ctx context.Context, limit int, mustWait func()) error {
	w := &waiter{limit, make(chan struct{})}
	s.change(func() { s.waiting = append(s.waiting, w) })
	select {
	case <-w.admitted:
		return nil
	default:
		mustWait()
	}
	select {
	case <-w.admitted:
		return nil
	case <-ctx.Done():
	}
	s.change(func() {
		if i := slices.Index(s.waiting, w); i >= 0 {
			s.waiting = slices.Delete(s.waiting, i, i+1)
		} else {
			s.inside--
		}
	})
	return ctx.Err()
}

func (s *slots) give() { s.change(func() { s.inside-- }) }

func (s *slots) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for do(); len(s.waiting) > 0 && s.inside < s.waiting[0].limit; s.waiting = s.waiting[1:] {
		s.inside++
		close(s.waiting[0].admitted)
	}
}

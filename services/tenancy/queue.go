package tenancy

import (
	"container/list"
	"context"
	"sync"
)

// Queue shares one worker's model calls among tenants. When calls have to wait, a free place goes to
// the tenant that has had the fewest for its weight, so one tenant's fan-out does not hold up another.
type Queue struct {
	Capacity int
	Tenants  Tenants

	mu      sync.Mutex
	running int
	// clock is the start tag of the last call admitted: this is start-time fair queueing.
	clock float64
	lanes map[string]*lane
}

type lane struct {
	quota   Quota
	running int
	next    float64   // the start tag of its next call
	waiting list.List // of chan struct{}, each closed when its call is admitted
}

// Enter waits for a place, which the caller holds until it calls leave.
func (q *Queue) Enter(ctx context.Context, tenant string) (leave func(), err error) {
	admitted := make(chan struct{})
	q.mu.Lock()
	l := q.lane(tenant)
	if l.waiting.Len() == 0 {
		l.next = max(l.next, q.clock) // time spent idle earns no credit
	}
	place := l.waiting.PushBack(admitted)
	q.admit()
	q.mu.Unlock()

	leave = func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		select {
		case <-admitted:
			q.running, l.running = q.running-1, l.running-1
			q.admit()
		default:
			l.waiting.Remove(place)
		}
	}
	select {
	case <-admitted:
		return leave, nil
	case <-ctx.Done():
		leave()
		return nil, ctx.Err()
	}
}

func (q *Queue) lane(tenant string) *lane {
	if q.lanes == nil {
		q.lanes = map[string]*lane{}
	}
	if q.lanes[tenant] == nil {
		q.lanes[tenant] = &lane{quota: q.Tenants[tenant].Quota}
	}
	return q.lanes[tenant]
}

func (q *Queue) admit() {
	for q.running < q.Capacity {
		var first *lane
		for _, l := range q.lanes {
			ready := l.waiting.Len() > 0 && (l.quota.ModelCalls == 0 || l.running < l.quota.ModelCalls)
			if ready && (first == nil || l.next < first.next) {
				first = l
			}
		}
		if first == nil {
			return
		}
		q.clock = max(q.clock, first.next)
		first.next = q.clock + 1/float64(max(1, first.quota.Weight))
		q.running, first.running = q.running+1, first.running+1
		close(first.waiting.Remove(first.waiting.Front()).(chan struct{}))
	}
}

// Package limit holds calls back: from a provider that is refusing them, and from a prompt cache
// that a sibling is still writing.
package limit

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	// probeAfter successes in a row widen the limit. At a fixed capacity that costs one refusal.
	probeAfter = 20
	// defaultPause follows a refusal that names no wait and leaves no call running.
	defaultPause = time.Second
	// maxPause is the longest wait that is spent here. A longer one is for the caller to show.
	maxPause = 30 * time.Second
	// reopenAfter this long without a call, the limit is forgotten.
	reopenAfter = time.Minute
)

// Limiter bounds the calls in flight on one key. Its zero value has no bound. A refusal narrows
// it to the number of calls that the provider is still serving, and successes widen it again.
type Limiter struct {
	mu        sync.Mutex
	limit     int // 0 is no limit
	running   int
	successes int
	step      int
	queue     []chan struct{}
	pausedTo  time.Time
	lastEnd   time.Time
}

// Wrap returns a client whose calls wait their turn, in order of arrival.
func (l *Limiter) Wrap(client provider.Client) provider.Client {
	return streamFunc(func(ctx context.Context, req provider.Request, onDelta func(coveyv1.DeltaKind, string)) (reply *provider.Reply, err error) {
		if err := l.acquire(ctx); err != nil {
			return nil, err
		}
		defer func() { l.release(err) }()
		return client.Stream(ctx, req, onDelta)
	})
}

func (l *Limiter) acquire(ctx context.Context) error {
	turn := make(chan struct{})
	l.mu.Lock()
	if l.running == 0 && len(l.queue) == 0 && time.Since(l.lastEnd) > reopenAfter {
		l.limit = 0
	}
	l.queue = append(l.queue, turn)
	l.admit()
	l.mu.Unlock()

	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.queue, turn); i >= 0 {
		l.queue = slices.Delete(l.queue, i, i+1)
	} else {
		l.running--
		l.admit()
	}
	return ctx.Err()
}

func (l *Limiter) release(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.lastEnd = time.Now()
	if failure, ok := errors.AsType[*provider.Error](err); ok && failure.Failure == provider.Wait {
		l.narrow(failure.RetryAfter)
	} else if err == nil && l.limit > 0 {
		if l.successes++; l.successes >= probeAfter {
			l.limit, l.step, l.successes = l.limit+l.step, min(2*l.step, 1024), 0
		}
	}
	l.admit()
}

func (l *Limiter) narrow(wait time.Duration) {
	if l.limit == 0 || l.running < l.limit {
		l.limit = max(1, l.running)
	}
	l.step, l.successes = 1, 0
	if l.running > 0 || wait > maxPause {
		return
	}
	if wait == 0 {
		wait = defaultPause
	}
	l.pausedTo = time.Now().Add(wait)
	time.AfterFunc(wait, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.admit()
	})
}

// admit starts as many waiting calls as fit. The caller holds mu.
func (l *Limiter) admit() {
	for len(l.queue) > 0 && (l.limit == 0 || l.running < l.limit) && !time.Now().Before(l.pausedTo) {
		close(l.queue[0])
		l.queue = l.queue[1:]
		l.running++
	}
}

type streamFunc func(context.Context, provider.Request, func(coveyv1.DeltaKind, string)) (*provider.Reply, error)

func (f streamFunc) Stream(ctx context.Context, req provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	return f(ctx, req, onDelta)
}

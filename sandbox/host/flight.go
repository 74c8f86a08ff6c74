package host

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
)

const (
	// maxUnsent bounds the live output that waits for a caller; older output is dropped.
	maxUnsent = 64 << 10
	// unclaimedFor is how long an outcome stays in memory for a caller who has left.
	unclaimedFor = time.Minute
)

// A flight is work that goes on whether or not anyone is waiting for it.
type flight struct {
	key     string
	done    chan struct{}
	outcome proto.Message
	err     error
	left    atomic.Bool // A caller has left without the outcome.

	said   chan struct{}
	mu     sync.Mutex
	unsent []string
	size   int
}

// say passes live text to whoever follows the flight next. It never blocks.
func (f *flight) say(text string) {
	f.mu.Lock()
	f.unsent, f.size = append(f.unsent, text), f.size+len(text)
	for f.size > maxUnsent && len(f.unsent) > 1 {
		f.unsent, f.size = f.unsent[1:], f.size-len(f.unsent[0])
	}
	f.mu.Unlock()
	select {
	case f.said <- struct{}{}:
	default:
	}
}

func (f *flight) take() (texts []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	texts, f.unsent, f.size = f.unsent, nil, 0
	return texts
}

// fly starts work unless a flight has that key, and waits for the outcome or for ctx. What the work
// says goes to listen, which may be nil.
func fly[T proto.Message](ctx context.Context, h *Host, key string, listen func(string) error, work func(say func(string)) (T, error)) (T, error) {
	f, _ := launch(h, key, work)
	return await[T](ctx, h, f, listen)
}

// launch returns the flight that has a key, and whether it has only now started work for it.
func launch[T proto.Message](h *Host, key string, work func(say func(string)) (T, error)) (f *flight, started bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f := h.flights[key]; f != nil {
		return f, false
	}
	f = &flight{key: key, done: make(chan struct{}), said: make(chan struct{}, 1)}
	if h.life.Err() != nil {
		f.err = errClosed
		close(f.done)
		return f, false
	}
	h.flights[key] = f
	h.work.Go(func() {
		f.outcome, f.err = work(f.say)
		close(f.done)
	})
	return f, true
}

func await[T proto.Message](ctx context.Context, h *Host, f *flight, listen func(string) error) (none T, _ error) {
	for landed := false; !landed; {
		select {
		case <-f.said:
		case <-f.done:
			landed = true
		case <-ctx.Done():
		}
		err := ctx.Err()
		for _, text := range f.take() {
			if err == nil && listen != nil {
				err = listen(text)
			}
		}
		if err != nil {
			if !f.left.Swap(true) {
				go h.expire(f)
			}
			return none, refusal(err)
		}
	}
	h.forget(f)
	if f.err != nil && h.life.Err() != nil {
		return none, errClosed
	} else if f.err != nil {
		return none, refusal(f.err)
	}
	return f.outcome.(T), nil
}

func (h *Host) expire(f *flight) {
	<-f.done
	time.AfterFunc(unclaimedFor, func() { h.forget(f) })
}

func (h *Host) forget(f *flight) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.flights[f.key] == f {
		delete(h.flights, f.key)
	}
}

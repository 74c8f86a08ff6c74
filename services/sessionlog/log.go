// Package sessionlog joins the store, the fold and the bus: it keeps the state of sessions in use,
// so that a step costs only its own events, and publishes every change.
package sessionlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/store"
)

const (
	// Page is how many events are read at once.
	Page = 1000
	// How long an unused state stays in memory.
	keepOpen = 30 * time.Minute
	keepIdle = 20 * time.Second
)

// Log is safe for concurrent use, and for use by several processes that share a store.
type Log struct {
	*store.Store
	*bus.Bus
	// Alone, if set before any use, says that no other Log writes to the store, so a state in memory is current.
	Alone bool

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	// users and expiry are guarded by Log.mu, and state by turn.
	users  int
	expiry *time.Timer
	turn   sync.Mutex
	state  *transcript.State
}

// New returns a log with nothing in memory.
func New(s *store.Store, b *bus.Bus) *Log {
	return &Log{Store: s, Bus: b, entries: map[string]*entry{}}
}

// Decide says what to append to a session in this state. It may be called more than once.
type Decide = func(*transcript.State) ([]*coveyv1.Event, error)

// State returns a session's present state.
func (l *Log) State(ctx context.Context, id string) (*transcript.State, error) {
	return l.Update(ctx, id, 0, func(*transcript.State) ([]*coveyv1.Event, error) { return nil, nil })
}

// Update appends what decide returns, with no other event in between, and returns the new state.
func (l *Log) Update(ctx context.Context, id string, epoch int64, decide Decide) (*transcript.State, error) {
	return l.update(ctx, id, epoch, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if state.Session.GetLastSeq() == 0 {
			return nil, fmt.Errorf("%w: %s", transcript.ErrUnknownSession, id)
		}
		return decide(state)
	})
}

// Create is Update for a session that may not exist yet. Its log then begins with created.
func (l *Log) Create(ctx context.Context, id string, created *coveyv1.Created, decide Decide) (*transcript.State, error) {
	return l.update(ctx, id, 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
		events, err := decide(state)
		if state.Session.GetLastSeq() == 0 {
			events = append(transcript.Events(created), events...)
		}
		return events, err
	})
}

// Delete removes a root session and its subagents.
func (l *Log) Delete(ctx context.Context, root string, sessions []string) error {
	err := l.Store.Delete(ctx, root)
	for _, id := range sessions {
		e := l.lock(id)
		e.state = nil
		l.unlock(e)
	}
	return err
}

// Changes tells when a session's log may have grown, until stop is called.
func (l *Log) Changes(id string) (changes <-chan struct{}, stop func()) {
	subscription := l.Subscribe(id, bus.Interest{})
	return subscription.Ready, subscription.Close
}

func (l *Log) update(ctx context.Context, id string, epoch int64, decide Decide) (*transcript.State, error) {
	e := l.lock(id)
	defer l.unlock(e)
	for {
		// The state is taken out while it is being extended, so that a failure leaves none.
		state, err := l.catchUp(ctx, id, e.state)
		if e.state = state; err != nil {
			return nil, err
		}
		events, err := decide(state)
		if err != nil || len(events) == 0 {
			return state, err
		}
		e.state = nil
		if state, err = l.append(ctx, id, state, epoch, events); !errors.Is(err, store.ErrBehind) {
			e.state = state
			return state, err
		}
	}
}

func (l *Log) append(ctx context.Context, id string, state *transcript.State, epoch int64, events []*coveyv1.Event) (*transcript.State, error) {
	now := timestamppb.Now()
	for i, event := range events {
		event.SessionId, event.Seq = id, state.Session.GetLastSeq()+int64(i)+1
		if event.GetTime() == nil {
			event.Time = now
		}
	}
	next := state.With(events...)
	if next.Stale() {
		refolded, err := l.fold(ctx, id, transcript.New(next.Session.GetUndone()))
		if err != nil {
			return nil, err
		}
		next = refolded.With(events...)
	}
	if err := l.Append(ctx, next, epoch, events); err != nil {
		return nil, err
	}
	l.Publish(next.Session, slices.ContainsFunc(events, func(e *coveyv1.Event) bool {
		return e.GetReplied() != nil || e.GetParked() != nil || e.GetEnded() != nil
	}))
	return next, nil
}

func (l *Log) catchUp(ctx context.Context, id string, state *transcript.State) (*transcript.State, error) {
	if state == nil {
		state = transcript.New(nil)
	} else if l.Alone {
		return state, nil
	}
	state, err := l.fold(ctx, id, state)
	for err == nil && state.Stale() {
		state, err = l.fold(ctx, id, transcript.New(state.Session.GetUndone()))
	}
	return state, err
}

func (l *Log) fold(ctx context.Context, id string, state *transcript.State) (*transcript.State, error) {
	for {
		events, err := l.Events(ctx, id, state.Session.GetLastSeq(), Page)
		if err != nil {
			return nil, err
		} else if len(events) == 0 {
			return state, nil
		}
		state = state.With(events...)
	}
}

// Scan visits a log's events from after one number up to another.
func (l *Log) Scan(ctx context.Context, id string, after, last int64, visit func([]*coveyv1.Event) error) error {
	for after < last {
		events, err := l.Events(ctx, id, after, int(min(Page, last-after)))
		if err != nil || len(events) == 0 {
			return err
		}
		if err := visit(events); err != nil {
			return err
		}
		after += int64(len(events))
	}
	return nil
}

func (l *Log) lock(id string) *entry {
	l.mu.Lock()
	e := l.entries[id]
	if e == nil {
		e = &entry{}
		e.expiry = time.AfterFunc(keepOpen, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			if e.users == 0 && l.entries[id] == e {
				delete(l.entries, id)
			}
		})
		l.entries[id] = e
	}
	e.users++
	l.mu.Unlock()
	e.turn.Lock()
	return e
}

func (l *Log) unlock(e *entry) {
	keep := keepIdle
	if e.state != nil && e.state.Turn.Open {
		keep = keepOpen
	}
	e.turn.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	e.users--
	e.expiry.Reset(keep)
}

// Copy appends events from another log, the first of which may create the session.
func (l *Log) Copy(ctx context.Context, id string, events []*coveyv1.Event) error {
	_, err := l.update(ctx, id, 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if (events[0].GetCreated() != nil) != (state.Session.GetLastSeq() == 0) {
			return nil, errors.New("a log must have one Created event, at its start")
		}
		return events, nil
	})
	return err
}

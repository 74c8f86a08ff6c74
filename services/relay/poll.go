package relay

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// pollEvery is how late a session's state can be when Redis has not brought it.
const pollEvery = time.Second

// saw notes that subscribers have had a state. One who comes later reads the store first.
func (r *Relay) saw(session *coveyv1.Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen[session.GetId()] = max(r.seen[session.GetId()], session.GetLastSeq())
}

func (r *Relay) poll(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollEvery):
			r.catchUp(ctx)
		}
	}
}

// catchUp tells subscribers of the states that they have missed. What fails is tried again next time.
func (r *Relay) catchUp(ctx context.Context) {
	var sessions, jobs []string
	r.mu.Lock()
	for channel := range r.wanted {
		if id, is := strings.CutPrefix(channel, sessionChannel); is {
			sessions = append(sessions, id)
		} else if root, is := strings.CutPrefix(channel, jobChannel); is {
			jobs = append(jobs, root)
		}
	}
	r.mu.Unlock()
	heads, err := r.store.Heads(ctx, sessions, jobs)
	if err != nil {
		return
	}
	r.mu.Lock()
	maps.DeleteFunc(r.seen, func(id string, _ int64) bool { return heads[id] == 0 })
	maps.DeleteFunc(heads, func(id string, seq int64) bool { return seq <= r.seen[id] })
	r.mu.Unlock()

	var missed []*coveyv1.Session
	for id := range heads {
		if session, err := r.store.Session(ctx, id); err == nil {
			missed = append(missed, session)
		}
	}
	// A client stops at its root's end, so the subagents come first.
	slices.SortFunc(missed, func(a, b *coveyv1.Session) int { return cmp.Compare(b.GetDepth(), a.GetDepth()) })
	for _, session := range missed {
		r.bus.PublishHere(session, false)
		r.saw(session)
	}
}

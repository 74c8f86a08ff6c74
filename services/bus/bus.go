// Package bus carries live news of sessions to those who watch them. Publishing never blocks, and
// a subscriber that does not read holds a bounded amount: the latest state of each session, and
// the first deltas since.
package bus

import (
	"maps"
	"slices"
	"sync"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	maxDeltaBytes = 256 << 10
	deltaOverhead = 100
)

// Relay carries news to and from the buses of other processes. None of its methods may block.
type Relay interface {
	Published(session *coveyv1.Session, settled bool)
	Emitted(*coveyv1.Delta)
	// Subscribed asks for others' news of a session, until stop is called.
	Subscribed(session string, interest Interest) (stop func())
}

// Bus serves one process.
type Bus struct {
	// Relay is nil on a laptop. It is set before the bus is used.
	Relay Relay

	mu     sync.RWMutex
	topics map[string]map[*Subscription]bool
}

// New returns a bus with no subscribers.
func New() *Bus { return &Bus{topics: map[string]map[*Subscription]bool{}} }

// Interest says what a subscriber wants beyond one session's state.
type Interest struct {
	// Job is the root of a job whose every session is wanted.
	Job    string
	Deltas bool
}

// Subscription collects news until it is taken.
type Subscription struct {
	// Ready has a value when there may be something to take.
	Ready chan struct{}

	bus      *Bus
	session  string
	interest Interest
	unrelay  func()

	mu       sync.Mutex
	sessions map[string]*coveyv1.Session
	deltas   []*coveyv1.Delta
	bytes    int
}

// Subscribe starts collecting news of a session. The caller must Close the subscription.
func (b *Bus) Subscribe(session string, interest Interest) *Subscription {
	s := &Subscription{Ready: make(chan struct{}, 1), bus: b, session: session, interest: interest, sessions: map[string]*coveyv1.Session{}}
	if b.Relay != nil {
		s.unrelay = b.Relay.Subscribed(session, interest)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, topic := range s.topics() {
		if b.topics[topic] == nil {
			b.topics[topic] = map[*Subscription]bool{}
		}
		b.topics[topic][s] = true
	}
	return s
}

func (s *Subscription) topics() []string {
	if s.interest.Job == "" {
		return []string{s.session}
	}
	return []string{s.session, jobTopic(s.interest.Job)}
}

func jobTopic(root string) string { return "job:" + root }

// Close ends the subscription.
func (s *Subscription) Close() {
	if s.unrelay != nil {
		s.unrelay()
	}
	s.bus.mu.Lock()
	defer s.bus.mu.Unlock()
	for _, topic := range s.topics() {
		if delete(s.bus.topics[topic], s); len(s.bus.topics[topic]) == 0 {
			delete(s.bus.topics, topic)
		}
	}
}

// Take returns the news since the last call.
func (s *Subscription) Take() ([]*coveyv1.Session, []*coveyv1.Delta) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sessions, deltas := slices.Collect(maps.Values(s.sessions)), s.deltas
	clear(s.sessions)
	s.deltas, s.bytes = nil, 0
	return sessions, deltas
}

// Publish tells of a session's new state, which nobody may change afterwards. Settled says that
// events have replaced the deltas so far.
func (b *Bus) Publish(session *coveyv1.Session, settled bool) {
	b.PublishHere(session, settled)
	if b.Relay != nil {
		b.Relay.Published(session, settled)
	}
}

// PublishHere is Publish for this process alone.
func (b *Bus) PublishHere(session *coveyv1.Session, settled bool) {
	deliver := func(s *Subscription) bool {
		if session.GetLastSeq() > s.sessions[session.GetId()].GetLastSeq() {
			s.sessions[session.GetId()] = session
		}
		if settled && s.session == session.GetId() {
			s.deltas, s.bytes = nil, 0
		}
		return true
	}
	b.each(session.GetId(), deliver)
	b.each(jobTopic(session.GetRootId()), deliver)
}

// Emit passes on a piece of unfinished output.
func (b *Bus) Emit(delta *coveyv1.Delta) {
	b.EmitHere(delta)
	if b.Relay != nil {
		b.Relay.Emitted(delta)
	}
}

// EmitHere is Emit for this process alone.
func (b *Bus) EmitHere(delta *coveyv1.Delta) {
	b.each(delta.GetSessionId(), func(s *Subscription) bool {
		if !s.interest.Deltas || s.bytes > maxDeltaBytes {
			return false
		}
		s.deltas, s.bytes = append(s.deltas, delta), s.bytes+len(delta.GetText())+deltaOverhead
		return true
	})
}

func (b *Bus) each(topic string, deliver func(*Subscription) bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for s := range b.topics[topic] {
		s.mu.Lock()
		news := deliver(s)
		s.mu.Unlock()
		if news {
			select {
			case s.Ready <- struct{}{}:
			default:
			}
		}
	}
}

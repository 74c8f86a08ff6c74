// Package relay joins the buses of a cluster's processes through Redis. Redis makes news prompt but
// nothing depends on it: the relay also polls the store, so only live deltas are ever lost.
package relay

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/store"
)

// The channels' prefixes. A session's id follows.
const (
	sessionChannel = "covey:session:"
	jobChannel     = "covey:job:"
	deltaChannel   = "covey:deltas:"
)

// A message is the sender's name, one of these, and a protocol buffer.
const (
	kindState   = 's'
	kindSettled = 'S'
	kindDelta   = 'd'
)

// maxQueued bounds what waits for Redis. Later news is dropped.
const maxQueued = 4096

// Relay implements bus.Relay.
type Relay struct {
	bus    *bus.Bus
	store  *store.Store
	redis  *redis.Client
	name   string
	outbox chan news
	change chan struct{}

	mu     sync.Mutex
	wanted map[string]int   // how many subscribers each channel has
	seen   map[string]int64 // the last event that subscribers were told of, by session
}

type news struct {
	kind     byte
	body     proto.Message
	channels []string
}

// Start returns a bus that shares its news with other processes until ctx ends.
func Start(ctx context.Context, client *redis.Client, events *store.Store) *bus.Bus {
	r := &Relay{
		bus: bus.New(), store: events, redis: client, name: rand.Text(), outbox: make(chan news, maxQueued),
		change: make(chan struct{}, 1), wanted: map[string]int{}, seen: map[string]int64{},
	}
	r.bus.Relay = r
	subscriptions := client.Subscribe(ctx)
	go r.send(ctx)
	go r.subscribe(ctx, subscriptions)
	go r.receive(subscriptions)
	go r.poll(ctx)
	return r.bus
}

// Published implements bus.Relay.
func (r *Relay) Published(session *coveyv1.Session, settled bool) {
	r.saw(session)
	n := news{kindState, session, []string{jobChannel + session.GetRootId(), sessionChannel + session.GetId()}}
	if settled {
		n.kind = kindSettled
	}
	offer(r.outbox, n)
}

// Emitted implements bus.Relay.
func (r *Relay) Emitted(delta *coveyv1.Delta) {
	if len(r.outbox) < maxQueued/2 {
		offer(r.outbox, news{kindDelta, delta, []string{deltaChannel + delta.GetSessionId()}})
	}
}

// Subscribed implements bus.Relay.
func (r *Relay) Subscribed(session string, interest bus.Interest) (stop func()) {
	channels := []string{sessionChannel + session}
	if interest.Job != "" {
		channels[0] = jobChannel + interest.Job
	}
	if interest.Deltas {
		channels = append(channels, deltaChannel+session)
	}
	count := func(by int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, channel := range channels {
			if r.wanted[channel] += by; r.wanted[channel] == 0 {
				delete(r.wanted, channel)
			}
		}
		offer(r.change, struct{}{})
	}
	count(1)
	return sync.OnceFunc(func() { count(-1) })
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (r *Relay) send(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-r.outbox:
			batch := r.redis.Pipeline()
			r.queue(ctx, batch, first)
			for range len(r.outbox) {
				r.queue(ctx, batch, <-r.outbox)
			}
			_, _ = batch.Exec(ctx) // the polls of others make up for it
		}
	}
}

func (r *Relay) queue(ctx context.Context, batch redis.Pipeliner, n news) {
	if message, err := (proto.MarshalOptions{}).MarshalAppend(append([]byte(r.name), n.kind), n.body); err == nil {
		for _, channel := range n.channels {
			batch.Publish(ctx, channel, message)
		}
	}
}

// subscribe keeps Redis's subscriptions in step with the bus's.
func (r *Relay) subscribe(ctx context.Context, subscriptions *redis.PubSub) {
	defer subscriptions.Close()
	var held map[string]int
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.change:
		}
		r.mu.Lock()
		wanted := maps.Clone(r.wanted)
		r.mu.Unlock()
		// The client remembers its channels even when these fail, and subscribes again once it can.
		if added := missing(wanted, held); len(added) > 0 {
			_ = subscriptions.Subscribe(ctx, added...)
		}
		if dropped := missing(held, wanted); len(dropped) > 0 {
			_ = subscriptions.Unsubscribe(ctx, dropped...)
		}
		held = wanted
	}
}

func missing(all, from map[string]int) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(channel string) bool { return from[channel] > 0 })
}

func (r *Relay) receive(subscriptions *redis.PubSub) {
	for message := range subscriptions.Channel(redis.WithChannelSize(maxQueued)) {
		if len(message.Payload) <= len(r.name) || strings.HasPrefix(message.Payload, r.name) {
			continue
		}
		kind, body := message.Payload[len(r.name)], []byte(message.Payload[len(r.name)+1:])
		if delta := (&coveyv1.Delta{}); kind == kindDelta && proto.Unmarshal(body, delta) == nil {
			r.bus.EmitHere(delta)
		} else if session := (&coveyv1.Session{}); kind != kindDelta && proto.Unmarshal(body, session) == nil {
			r.bus.PublishHere(session, kind == kindSettled)
			r.saw(session)
		}
	}
}

package limit

import (
	"context"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	// warmFor is a little under the five minutes for which providers keep an unused prefix.
	warmFor = 4 * time.Minute
	// maxWarmUp is how long siblings wait for the call that writes their prefix.
	maxWarmUp = 15 * time.Second
)

// Prefixes lets one call write a shared prefix to a provider's cache before its siblings are sent.
// An entry can be read only once the reply that wrote it has begun, so calls that start together
// would each pay for a write. Its zero value is ready.
type Prefixes struct {
	mu      sync.Mutex
	entries map[string]*prefix
}

type prefix struct {
	written chan struct{}
	expiry  *time.Timer
}

// Wrap returns a client whose calls to a model wait for the first with the same cache key.
func (p *Prefixes) Wrap(model string, client provider.Client) provider.Client {
	return streamFunc(func(ctx context.Context, req provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
		if req.CacheKey == "" {
			return client.Stream(ctx, req, onDelta)
		}
		key := model + "\x00" + req.CacheKey
		entry, first := p.use(key)
		if !first {
			select {
			case <-entry.written:
			case <-ctx.Done():
				return nil, ctx.Err()
			}
			return client.Stream(ctx, req, onDelta)
		}
		release := sync.OnceFunc(func() { close(entry.written) })
		defer release()
		defer time.AfterFunc(maxWarmUp, release).Stop()
		reply, err := client.Stream(provider.OnBegin(ctx, release), req, onDelta)
		if err != nil {
			p.forget(key, entry)
		}
		return reply, err
	})
}

func (p *Prefixes) use(key string) (entry *prefix, first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if entry := p.entries[key]; entry != nil {
		entry.expiry.Reset(warmFor)
		return entry, false
	}
	if p.entries == nil {
		p.entries = map[string]*prefix{}
	}
	entry = &prefix{written: make(chan struct{})}
	entry.expiry = time.AfterFunc(warmFor, func() { p.forget(key, entry) })
	p.entries[key] = entry
	return entry, true
}

func (p *Prefixes) forget(key string, entry *prefix) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries[key] == entry {
		delete(p.entries, key)
	}
}

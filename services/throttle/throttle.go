// Package throttle holds every agent worker to one rate on each provider key, through Redis.
// While Redis is away, each worker's own limiter still backs off when the provider refuses.
package throttle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	// Option is the provider option that sets the rate.
	Option = "requestsPerMinute"
	// maxPause bounds how long one refusal holds everybody back. A job shows a longer wait as parked.
	maxPause = 30 * time.Second
	// redisPatience is the most that a lost Redis adds to a call.
	redisPatience = 500 * time.Millisecond
)

// Over returns a registry's Throttle.
func Over(client *redis.Client) func(*wire.Target, provider.Client) provider.Client {
	return func(target *wire.Target, inner provider.Client) provider.Client {
		account := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", target.BaseURL, target.Key, target.Cloud.Identity))
		return &throttled{inner, client, fmt.Sprintf("covey:provider:%x", account[:12]), target.Settings.Number(Option)}
	}
}

type throttled struct {
	inner     provider.Client
	redis     *redis.Client
	key       string
	perMinute int
}

func (t *throttled) Stream(ctx context.Context, request provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	// The spread grows, so that a long queue does not keep Redis busy.
	began := time.Now()
	for wait := t.turn(ctx); wait > 0; wait = t.turn(ctx) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait + rand.N(min(time.Since(began)/4, 5*time.Second)+time.Millisecond)):
		}
	}
	reply, err := t.inner.Stream(ctx, request, onDelta)
	if refusal, ok := errors.AsType[*provider.Error](err); ok && refusal.Failure == provider.Wait && refusal.RetryAfter > 0 {
		ctx, cancel := context.WithTimeout(ctx, redisPatience)
		defer cancel()
		t.redis.Set(ctx, t.key+":pause", "", min(refusal.RetryAfter, maxPause))
	}
	return reply, err
}

// turn takes a request from the key's allowance, or says how long to wait before asking again.
func (t *throttled) turn(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, redisPatience)
	defer cancel()
	if pause, err := t.redis.PTTL(ctx, t.key+":pause").Result(); err != nil || pause > 0 || t.perMinute <= 0 {
		return pause
	}
	// Providers apply a minute's limit over shorter spans, so a burst is only a second's worth.
	limit := redis_rate.Limit{Rate: t.perMinute, Period: time.Minute, Burst: max(1, t.perMinute/60)}
	result, err := redis_rate.NewLimiter(t.redis).Allow(ctx, t.key, limit)
	if err != nil || result.Allowed > 0 {
		return 0
	}
	return max(result.RetryAfter, time.Millisecond)
}

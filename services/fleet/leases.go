// Package fleet makes many sandbox hosts look like one. Hosts announce themselves by leases in
// Redis; where each view lives is in the store, and whether a host answers is seen directly. So a
// lost Redis moves nothing: it only hides hosts that have yet to be met.
package fleet

import (
	"context"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// leasesKey is a sorted set of addresses, by the end of their leases on Redis's own clock.
const leasesKey = "covey:hosts"

// Announce keeps up a host's lease until ctx ends, and then gives it up.
func Announce(ctx context.Context, client *redis.Client, address string, term time.Duration) {
	for ctx.Err() == nil {
		if now, err := client.Time(ctx).Result(); err == nil {
			client.ZAdd(ctx, leasesKey, redis.Z{Member: address, Score: float64(now.Add(term).UnixMilli())})
			client.ZRemRangeByScore(ctx, leasesKey, "-inf", strconv.FormatInt(now.UnixMilli(), 10))
		}
		pause(ctx, term/5)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	client.ZRem(ctx, leasesKey, address)
}

// leased lists the hosts that hold a lease: none, if Redis is away.
func leased(ctx context.Context, client *redis.Client) []string {
	now, err := client.Time(ctx).Result()
	if err != nil {
		return nil
	}
	return client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: leasesKey, ByScore: true, Start: now.UnixMilli(), Stop: "+inf"}).Val()
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

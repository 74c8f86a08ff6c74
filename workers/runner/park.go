package runner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	firstBackoff = 500 * time.Millisecond
	maxBackoff   = 5 * time.Minute
	// A provider that has not yet answered this job is more likely set up wrong than down.
	unprovenRetries = 3
	unprovenWaits   = 5
	// worthWaiting is the longest Retry-After that is preferred to a fallback model.
	worthWaiting = 10 * time.Second
)

// handleRefusal turns a provider's error into what the agent does next: compact, park or fail.
// Other errors pass through.
func (s *step) handleRefusal(ctx context.Context, err error) error {
	refusal := refusalOf(err)
	switch {
	case refusal == nil || ctx.Err() != nil:
		return err
	case refusal.Failure == provider.OverQuota:
		return s.parkForQuota(ctx, refusal)
	case refusal.Failure == provider.Overflow && s.job.Config.Compaction.Auto:
		return s.append(ctx, &coveyv1.CompactionRequested{Overflow: true})
	case refusal.Failure == provider.Overflow, refusal.Failure == provider.Fatal:
		return failure{refusal}
	}

	turn := s.state().Turn
	allowed := unprovenRetries
	if refusal.Failure == provider.Wait {
		allowed = unprovenWaits
	}
	if turn.Failures >= allowed {
		if proven, err := s.providerProven(ctx); err != nil {
			return err
		} else if !proven {
			return failure{fmt.Errorf("%w (tried %d times)", refusal, turn.Failures+1)}
		}
	}

	backoff := min(firstBackoff<<min(turn.Failures, 10), maxBackoff)
	// The jitter keeps a job's subagents from coming back together.
	until := time.Now().Add(max(refusal.RetryAfter, backoff) + rand.N(backoff/4))
	since := time.Now()
	if turn.FailingSince > 0 {
		since = time.Unix(turn.FailingSince, 0)
	}
	if hours := s.job.Config.ParkHours; until.Sub(since).Hours() > hours {
		return failure{fmt.Errorf("%w (not over within park_hours, %g)", refusal, hours)}
	}
	return s.append(ctx, &coveyv1.Parked{Reason: refusal.Message, Until: timestamppb.New(until)})
}

// providerProven says whether the session's model has given this job a good reply.
func (s *step) providerProven(ctx context.Context) (bool, error) {
	if s.state().Turn.Replied || s.isRoot() {
		return s.state().Turn.Replied, nil
	}
	parent, err := s.Log.State(ctx, s.session().GetParentId())
	return err == nil && parent.Session.GetModel() == s.session().GetModel(), err
}

// warrantsFallback says that the model is out for longer than a hiccup.
func (s *step) warrantsFallback(err error) bool {
	refusal := refusalOf(err)
	return refusal != nil && (refusal.Failure == provider.Retry || refusal.Failure == provider.Wait) &&
		(s.state().Turn.Failures > 0 || refusal.RetryAfter > worthWaiting)
}

// Package budget holds what the budgets of subagents, jobs and tenants share. Before a model call
// its agent holds the most that the call can use, and afterwards it settles for what was used, so
// that no number of agents can overshoot together.
package budget

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// patience is how long a call waits for those under way to leave it room.
const patience = 15 * time.Minute

// Amount is what has been used, or is held, or is allowed. In a limit, a zero field sets no bound.
type Amount struct {
	// Cost is in US dollars.
	Cost          float64
	Tokens, Steps int64
	Time          time.Duration
}

// Of returns the money and tokens of a usage.
func Of(usage *coveyv1.Usage) Amount {
	return Amount{Cost: usage.GetCost(), Tokens: tally.Tokens(usage)}
}

// Limit returns what a budget allows.
func Limit(b *coveyv1.Budget) Amount {
	return Amount{b.GetCost(), b.GetTokens(), b.GetSteps(), time.Duration(b.GetSeconds()) * time.Second}
}

// Plus returns the sum of two amounts.
func (a Amount) Plus(b Amount) Amount {
	return Amount{a.Cost + b.Cost, a.Tokens + b.Tokens, a.Steps + b.Steps, a.Time + b.Time}
}

// Minus returns the difference of two amounts.
func (a Amount) Minus(b Amount) Amount { return a.Plus(Amount{-b.Cost, -b.Tokens, -b.Steps, -b.Time}) }

// Over names a bound of the limit that the amount is over, or returns "".
func (a Amount) Over(limit Amount) string {
	switch {
	case limit.Cost > 0 && a.Cost > limit.Cost:
		return fmt.Sprintf("$%g", limit.Cost)
	case limit.Tokens > 0 && a.Tokens > limit.Tokens:
		return fmt.Sprintf("%d tokens", limit.Tokens)
	case limit.Steps > 0 && a.Steps > limit.Steps:
		return fmt.Sprintf("%d steps", limit.Steps)
	case limit.Time > 0 && a.Time > limit.Time:
		return limit.Time.String()
	}
	return ""
}

// Account names what the agents under one budget of a job spend from: either a turn of the root,
// or the whole life of one of the root's subagents.
type Account struct {
	Root     string
	Turn     int64
	Subagent string
}

// Await repeats try until it makes its hold. It gives up once no others hold anything, since only
// a call that settles for less than it held can make room.
func Await(ctx context.Context, try func() (held bool, others int, err error)) (bool, error) {
	for began := time.Now(); ; {
		held, others, err := try()
		waited := time.Since(began)
		if held || err != nil || others == 0 || waited > patience {
			return held, err
		}
		// The spread grows, so that a long queue does not keep the database busy.
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(100*time.Millisecond + rand.N(400*time.Millisecond+min(waited/4, 5*time.Second))):
		}
	}
}

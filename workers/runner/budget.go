package runner

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/budget"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Ledger shares a budget among the agents under it.
type Ledger interface {
	Book(ctx context.Context, account budget.Account, entry string, spent, hold budget.Amount, fits func(total budget.Amount) bool) (held bool, others int, err error)
}

// share is this agent's part in one budget.
type share struct {
	account budget.Account
	entry   string
	limit   budget.Amount
	// spent is this agent's own, and elapsed is the whole account's time.
	spent   func() budget.Amount
	elapsed func() time.Duration
}

// shares lists the budgets that this agent spends from. A child budget is kept for the root's own
// subagents only: the same limit on one further down could not be reached sooner.
func (s *step) shares(ctx context.Context) (root *transcript.State, shares []share, err error) {
	id, rootID := s.session().GetId(), s.session().GetRootId()
	if root, err = s.Log.State(ctx, rootID); err != nil || root.Turn.Budgets == nil {
		return root, nil, err
	}
	if limit := budget.Limit(root.Turn.Budgets.GetChild()); limit != (budget.Amount{}) && !s.isRoot() {
		head := s.state()
		for head.Session.GetDepth() > 1 {
			if head, err = s.Log.State(ctx, head.Session.GetParentId()); err != nil {
				return nil, nil, err
			}
		}
		shares = append(shares, share{
			account: budget.Account{Root: rootID, Subagent: head.Session.GetId()}, entry: id, limit: limit,
			spent:   func() budget.Amount { return s.state().Lifetime(time.Now()) },
			elapsed: func() time.Duration { return head.Lifetime(time.Now()).Time },
		})
	}
	return root, append(shares, share{
		account: budget.Account{Root: rootID, Turn: root.Session.GetTurnSeq()}, entry: fmt.Sprint(id, " ", s.session().GetTurnSeq()),
		limit:   budget.Limit(root.Turn.Budgets.GetJob()),
		spent:   func() budget.Amount { return s.state().Turn.Spent },
		elapsed: func() time.Duration { return time.Since(root.Session.GetTurnStarted().AsTime()) },
	}), nil
}

// reserve holds the most that a model call can use. Once the call's usage is in the log, release
// books that instead.
func (s *step) reserve(ctx context.Context, model *provider.Model, input int, steps int64) (release func(), err error) {
	root, shares, err := s.shares(ctx)
	if len(shares) == 0 {
		return func() {}, err
	}
	budgets, most := root.Turn.Budgets, model.Ceiling(input)
	if (most.GetUnpriced() || s.session().GetUsage().GetUnpriced()) && budgets.GetJob().GetCost()+budgets.GetChild().GetCost() > 0 {
		return nil, failure{fmt.Errorf("a budget in money cannot be kept, because the cost of %s is not known; "+
			"set its cost in the configuration, or give the budget in tokens", model.ID)}
	}
	release = func() {
		if err := s.settle(context.WithoutCancel(ctx), shares); err != nil {
			slog.Warn("a budget's hold stays until the agent's next call", "error", err)
		}
	}
	for _, share := range shares {
		bound, err := s.hold(ctx, share, budget.Of(most).Plus(budget.Amount{Steps: steps}))
		if err == nil && bound == "" {
			continue
		}
		switch release(); {
		case err != nil:
			return nil, err
		case share.account.Subagent != "":
			return nil, failure{fmt.Errorf("the subagent's budget of %s, which counts all its turns and its own subagents, does not cover another step", bound)}
		}
		return nil, s.parkJob(ctx, budgets, bound)
	}
	return release, nil
}

// hold returns the bound that leaves no room for an amount, or else holds it.
func (s *step) hold(ctx context.Context, share share, amount budget.Amount) (bound string, err error) {
	_, err = budget.Await(ctx, func() (bool, int, error) {
		return s.Log.Book(ctx, share.account, share.entry, share.spent(), amount, func(total budget.Amount) bool {
			total.Time = share.elapsed()
			bound = total.Over(share.limit)
			return bound == ""
		})
	})
	return bound, err
}

func (s *step) settle(ctx context.Context, shares []share) error {
	for _, share := range shares {
		if _, _, err := s.Log.Book(ctx, share.account, share.entry, share.spent(), budget.Amount{}, nil); err != nil {
			return err
		}
	}
	return nil
}

// dropHolds frees what a crash has left held for an agent that will make no more calls.
func (s *step) dropHolds(ctx context.Context) error {
	_, shares, err := s.shares(ctx)
	return cmp.Or(err, s.settle(ctx, shares))
}

// bookWaste returns a request's Wasted.
func (s *step) bookWaste(ctx context.Context, model *provider.Model) func(*coveyv1.Usage) {
	return func(usage *coveyv1.Usage) {
		if err := s.append(ctx, &coveyv1.Spent{Usage: usage, Model: model.ID}); err != nil {
			slog.Warn("a reply that broke off is not counted", "error", err)
		}
	}
}

// parkForQuota parks this agent until its tenant may have room again. No deadline applies, as a
// month's quota outlasts any outage.
func (s *step) parkForQuota(ctx context.Context, refusal *provider.Error) error {
	until := time.Now().Add(refusal.RetryAfter + rand.N(refusal.RetryAfter/10+1))
	err := s.append(ctx, &coveyv1.Parked{Budget: true, Reason: refusal.Message, Until: timestamppb.New(until)})
	if err == nil && !s.isRoot() {
		err = s.notify(ctx, "Subagents are parked: "+refusal.Message+".")
	}
	return err
}

// parkJob parks this agent and the root, and returns errMoved. If the budget has been raised in the
// meantime, its Resume may have missed this agent, which then goes on by itself.
func (s *step) parkJob(ctx context.Context, budgets *coveyv1.Budgets, limit string) error {
	parked := &coveyv1.Parked{Budget: true, Reason: fmt.Sprintf("the budget of %s does not cover another step; `covey resume --budget` raises it", limit)}
	if !s.isRoot() {
		if err := s.append(ctx, parked); err != nil {
			return err
		}
	}
	raised := false
	_, err := s.Log.Update(context.WithoutCancel(ctx), s.session().GetRootId(), 0, func(root *transcript.State) ([]*coveyv1.Event, error) {
		if raised = !proto.Equal(root.Turn.Budgets, budgets); raised || root.Session.GetOverBudget() {
			return nil, nil
		}
		return transcript.Events(parked), nil
	})
	if err == nil && raised && !s.isRoot() {
		err = s.append(ctx, &coveyv1.Resumed{})
	}
	return cmp.Or(err, errMoved)
}

// consultWithinBudget is consult, reserved beforehand and counted in the log.
func (s *step) consultWithinBudget(ctx context.Context, model *provider.Model, a *agent.Agent, text string) (string, error) {
	digest := sha256.Sum256([]byte(model.ID + a.Prompt + text))
	if earlier := s.state().Turn.Consulted; bytes.Equal(earlier.GetRequest(), digest[:]) {
		return earlier.GetAnswer(), nil
	}
	release, err := s.reserve(ctx, model, consultTokens(a, text), 0)
	if err != nil {
		return "", err
	}
	defer release()
	answer, usage, err := consult(ctx, model, a, text, s.bookWaste(ctx, model))
	if err != nil {
		return "", err
	}
	return answer, s.append(ctx, &coveyv1.Spent{Usage: usage, Model: model.ID, Request: digest[:], Answer: answer})
}

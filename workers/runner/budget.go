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

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Ledger shares a job's budget among its agents.
type Ledger interface {
	Book(ctx context.Context, root *coveyv1.Session, entry string, spent, hold transcript.Spending, fits func(total transcript.Spending) bool) (held bool, others int, err error)
}

// holdPatience is how long an agent waits for others' calls to free some budget before it parks.
// A hold is stale for longer only if its agent has crashed and not come back.
const holdPatience = 15 * time.Minute

// exceeded names the limit of a budget that an amount, or the time since a turn began, is over.
func exceeded(budget *coveyv1.Budget, amount transcript.Spending, session *coveyv1.Session) string {
	limit := time.Duration(budget.GetSeconds()) * time.Second
	switch {
	case budget.GetCost() > 0 && amount.Cost > budget.GetCost():
		return fmt.Sprintf("$%g", budget.GetCost())
	case budget.GetTokens() > 0 && amount.Tokens > budget.GetTokens():
		return fmt.Sprintf("%d tokens", budget.GetTokens())
	case budget.GetSteps() > 0 && amount.Steps > budget.GetSteps():
		return fmt.Sprintf("%d steps", budget.GetSteps())
	case limit > 0 && time.Since(session.GetTurnStarted().AsTime()) > limit:
		return limit.String()
	}
	return ""
}

// reserve holds the most that a model call can use, so that no number of agents can overshoot
// together. Once the call's usage is in the log, release books that instead.
func (s *step) reserve(ctx context.Context, model *provider.Model, input int, steps int64) (release func(), err error) {
	root, err := s.Log.State(ctx, s.session().GetRootId())
	if err != nil || root.Turn.Budgets == nil {
		return func() {}, err
	}
	budgets, spent := root.Turn.Budgets, s.state().Turn.Spent
	cost, priced := model.Ceiling(input)
	if (!priced || s.session().GetUsage().GetUnpriced()) && budgets.GetJob().GetCost()+budgets.GetChild().GetCost() > 0 {
		return nil, failure{fmt.Errorf("a budget in money cannot be kept, because the cost of %s is not known; "+
			"set its cost in the configuration, or give the budget in tokens", model.ID)}
	}
	hold := transcript.Spending{Cost: cost, Tokens: int64(input + model.OutputLimit), Steps: steps}
	if limit := exceeded(budgets.GetChild(), spent.Plus(hold), s.worked()); limit != "" && !s.isRoot() {
		return nil, failure{fmt.Errorf("the subagent's budget of %s does not cover another step", limit)}
	}

	entry, limit := s.ledgerEntry(), ""
	fits := func(total transcript.Spending) bool {
		limit = exceeded(budgets.GetJob(), total, root.Session)
		return limit == ""
	}
	for began := time.Now(); ; {
		held, others, err := s.Log.Book(ctx, root.Session, entry, spent, hold, fits)
		switch {
		case err != nil:
			return nil, err
		case held:
			return func() {
				if _, _, err := s.Log.Book(context.WithoutCancel(ctx), root.Session, entry, s.state().Turn.Spent, transcript.Spending{}, nil); err != nil {
					slog.Warn("a budget's hold stays until the agent's next call", "error", err)
				}
			}, nil
		case others == 0 || time.Since(began) > holdPatience:
			return nil, s.parkJob(ctx, budgets, limit)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100*time.Millisecond + rand.N(400*time.Millisecond)):
		}
	}
}

func (s *step) ledgerEntry() string {
	return fmt.Sprint(s.session().GetId(), " ", s.session().GetTurnSeq())
}

// dropHold frees what a crash has left held for an agent that will make no more calls.
func (s *step) dropHold(ctx context.Context) error {
	root, err := s.Log.State(ctx, s.session().GetRootId())
	if err == nil && root.Turn.Budgets != nil {
		_, _, err = s.Log.Book(ctx, root.Session, s.ledgerEntry(), s.state().Turn.Spent, transcript.Spending{}, nil)
	}
	return err
}

// worked is the session, with its turn taken to begin when it left the queue.
func (s *step) worked() *coveyv1.Session {
	return &coveyv1.Session{TurnStarted: cmp.Or(s.state().Turn.Began, s.session().GetTurnStarted())}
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
		if raised = !proto.Equal(root.Turn.Budgets, budgets); raised || root.Turn.Parked.GetBudget() {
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
	release, err := s.reserve(ctx, model, (len(a.Prompt)+len(text))/transcript.BytesPerToken, 0)
	if err != nil {
		return "", err
	}
	defer release()
	answer, usage, err := s.consult(ctx, model, a, text)
	if err != nil {
		return "", err
	}
	return answer, s.append(ctx, &coveyv1.Spent{Usage: usage, Model: model.ID, Request: digest[:], Answer: answer})
}

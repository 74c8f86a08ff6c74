package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/tally"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/sessionlog"
)

const maxDays = 366

// ListSpending implements the API.
func (s *Service) ListSpending(ctx context.Context, req *coveyv1.ListSpendingRequest) (*coveyv1.ListSpendingResponse, error) {
	days := int(cmp.Or(req.GetDays(), 30))
	if days < 1 || days > maxDays {
		return nil, status.Errorf(codes.InvalidArgument, "days must be from 1 to %d", maxDays)
	}
	since := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1-days)
	ids, err := s.Store.SessionsSince(ctx, auth.From(ctx).Tenant, since)
	if err != nil {
		return nil, err
	}
	sums, root, user := map[[3]string]*coveyv1.Spending{}, "", ""
	add := func(at time.Time, model string, usage *coveyv1.Usage) {
		if usage == nil || at.Before(since) {
			return
		}
		key := [3]string{day(at), model, user}
		if sums[key] == nil {
			sums[key] = &coveyv1.Spending{Day: key[0], Model: model, User: user, Usage: &coveyv1.Usage{}}
		}
		tally.Add(sums[key].GetUsage(), usage)
	}
	for _, id := range ids {
		session, err := s.Store.Session(ctx, id)
		if errors.Is(err, transcript.ErrUnknownSession) {
			continue // It has just been deleted.
		} else if err == nil && session.GetRootId() != root {
			root = session.GetRootId()
			user, err = s.Store.Starter(ctx, root)
		}
		if err == nil {
			err = s.spent(ctx, session, add)
		}
		if err != nil {
			return nil, err
		}
	}
	return &coveyv1.ListSpendingResponse{Spending: slices.SortedFunc(maps.Values(sums), func(a, b *coveyv1.Spending) int {
		return cmp.Or(cmp.Compare(a.GetDay(), b.GetDay()), cmp.Compare(a.GetModel(), b.GetModel()), cmp.Compare(a.GetUser(), b.GetUser()))
	})}, nil
}

func day(at time.Time) string { return at.UTC().Format(time.DateOnly) }

// spent reports a session's use. Only one that spans several days has its log read.
func (s *Service) spent(ctx context.Context, session *coveyv1.Session, add func(time.Time, string, *coveyv1.Usage)) error {
	if updated := session.GetUpdated().AsTime(); day(updated) == day(session.GetCreated().AsTime()) {
		for model, usage := range session.GetUsageByModel() {
			add(updated, model, usage)
		}
		return nil
	}
	for after := int64(0); ; {
		events, err := s.Store.Events(ctx, session.GetId(), after, sessionlog.Page)
		if err != nil || len(events) == 0 {
			return err
		}
		for _, e := range events {
			after = e.GetSeq()
			add(e.GetTime().AsTime(), e.GetReplied().GetMessage().GetModel(), e.GetReplied().GetUsage())
			add(e.GetTime().AsTime(), e.GetSpent().GetModel(), e.GetSpent().GetUsage())
		}
	}
}

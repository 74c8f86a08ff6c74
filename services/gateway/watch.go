package gateway

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/store"
)

const sessionsInBatch = 500

// Watch implements the API. Events come from the store, so a slow client holds up nothing and the
// server buffers nothing for it but what its subscription bounds.
func (g *Gateway) Watch(req *coveyv1.WatchRequest, stream grpc.ServerStreamingServer[coveyv1.WatchResponse]) error {
	ctx, id := stream.Context(), req.GetSessionId()
	session, err := g.Log.Session(ctx, id)
	if err != nil {
		return err
	}
	interest, filter := bus.Interest{Deltas: req.GetDeltas()}, store.Filter{ID: id}
	if req.GetTree() {
		interest.Job, filter = session.GetRootId(), store.Filter{Root: session.GetRootId()}
	}
	subscription := g.Log.Subscribe(id, interest)
	defer subscription.Close()
	sessions, err := g.sessions(ctx, filter)
	if err != nil {
		return err
	}

	w := watcher{log: g.Log, stream: stream, id: id, after: req.GetAfterSeq(), sent: map[string]int64{}}
	for err = w.send(ctx, sessions, nil); err == nil; {
		select {
		case <-subscription.Ready:
			sessions, deltas := subscription.Take()
			err = w.send(ctx, sessions, deltas)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

type watcher struct {
	log    *sessionlog.Log
	stream grpc.ServerStreamingServer[coveyv1.WatchResponse]
	id     string
	after  int64
	sent   map[string]int64 // the last event that each session's state was sent for
}

// send passes on the news. The watched session's state comes last, with or after its events, so a
// client that sees the end of a turn has seen the rest of the job.
func (w *watcher) send(ctx context.Context, sessions []*coveyv1.Session, deltas []*coveyv1.Delta) error {
	sessions = slices.DeleteFunc(sessions, func(s *coveyv1.Session) bool { return s.GetLastSeq() <= w.sent[s.GetId()] })
	for _, s := range sessions {
		w.sent[s.GetId()] = s.GetLastSeq()
	}
	watched := func(s *coveyv1.Session) int {
		if s.GetId() == w.id {
			return 1
		}
		return 0
	}
	slices.SortFunc(sessions, func(a, b *coveyv1.Session) int { return cmp.Compare(watched(a), watched(b)) })
	for ; len(sessions) > sessionsInBatch; sessions = sessions[sessionsInBatch:] {
		if err := w.stream.Send(&coveyv1.WatchResponse{Sessions: sessions[:sessionsInBatch]}); err != nil {
			return err
		}
	}

	last, final := w.sent[w.id], &coveyv1.WatchResponse{Sessions: sessions, Deltas: deltas}
	err := w.log.Scan(ctx, w.id, w.after, last, func(events []*coveyv1.Event) error {
		if w.after = events[len(events)-1].GetSeq(); w.after < last {
			return w.stream.Send(&coveyv1.WatchResponse{Events: events})
		}
		final.Events = events
		return nil
	})
	if err != nil || len(sessions)+len(deltas) == 0 {
		return err
	}
	return w.stream.Send(final)
}

// ListEvents implements the API.
func (g *Gateway) ListEvents(ctx context.Context, req *coveyv1.ListEventsRequest) (*coveyv1.ListEventsResponse, error) {
	if _, err := g.Log.Session(ctx, req.GetSessionId()); err != nil {
		return nil, err
	}
	events, err := g.Log.Events(ctx, req.GetSessionId(), req.GetAfterSeq(), bounded(req.GetLimit(), sessionlog.Page, sessionlog.Page))
	return &coveyv1.ListEventsResponse{Events: events}, err
}

func bounded(limit int32, usual, most int) int {
	if limit <= 0 {
		return usual
	}
	return min(int(limit), most)
}

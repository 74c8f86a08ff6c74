package sdk

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Events yields a session's whole log, reading a page ahead. An error is the last item.
func (c *Client) Events(ctx context.Context, sessionID string) iter.Seq2[*coveyv1.Event, error] {
	return func(yield func(*coveyv1.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		fetch := func(after int64) func() (*coveyv1.ListEventsResponse, error) {
			page := sync.OnceValues(func() (*coveyv1.ListEventsResponse, error) {
				return c.ListEvents(ctx, &coveyv1.ListEventsRequest{SessionId: sessionID, AfterSeq: after})
			})
			go page() //nolint:errcheck // the next call returns it
			return page
		}
		for next := fetch(0); ; {
			page, err := next()
			if err != nil {
				yield(nil, err)
			}
			if len(page.GetEvents()) == 0 {
				return
			}
			next = fetch(page.Events[len(page.Events)-1].GetSeq())
			for _, event := range page.Events {
				if !yield(event, nil) {
					return
				}
			}
		}
	}
}

// Sessions returns every session that filter selects, however many pages that takes.
func (c *Client) Sessions(ctx context.Context, filter *coveyv1.ListSessionsRequest) ([]*coveyv1.Session, error) {
	request := proto.CloneOf(filter)
	request.Limit = 1000
	var sessions []*coveyv1.Session
	seen := map[string]bool{} // An update between two pages shifts the order.
	for {
		page, err := c.ListSessions(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, session := range page.Sessions {
			if !seen[session.GetId()] {
				seen[session.GetId()] = true
				sessions = append(sessions, session)
			}
		}
		if len(page.Sessions) < int(request.Limit) {
			return sessions, nil
		}
		request.Offset += request.Limit
	}
}

// Undone reports whether undo took an event out of a session's conversation.
func Undone(session *coveyv1.Session, seq int64) bool {
	for _, span := range session.GetUndone() {
		if span.GetFirst() <= seq && seq <= span.GetLast() {
			return true
		}
	}
	return false
}

// Descendants picks the sessions that lie under one: each after its parent, siblings by age.
func Descendants(sessions []*coveyv1.Session, id string) []*coveyv1.Session {
	children := map[string][]*coveyv1.Session{}
	for _, session := range slices.SortedFunc(slices.Values(sessions), ByAge) {
		if session.GetId() != id {
			children[session.GetParentId()] = append(children[session.GetParentId()], session)
		}
	}
	found := children[id]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].GetId()]...)
	}
	return found
}

// ByAge orders sessions from the oldest.
func ByAge(a, b *coveyv1.Session) int {
	return cmp.Or(a.GetCreated().AsTime().Compare(b.GetCreated().AsTime()), cmp.Compare(a.GetId(), b.GetId()))
}

package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"google.golang.org/grpc"

	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Undo implements the API.
func (g *Gateway) Undo(ctx context.Context, req *coveyv1.UndoRequest) (*coveyv1.UndoResponse, error) {
	r := rewind{Session: req.GetSessionId(), ToSeq: req.GetToSeq()}
	if err := g.settleFor(ctx, r.Session, r); err != nil {
		return nil, err
	}
	return g.rewind(ctx, r)
}

// Redo implements the API.
func (g *Gateway) Redo(ctx context.Context, req *coveyv1.RedoRequest) (*coveyv1.RedoResponse, error) {
	r := rewind{Session: req.GetSessionId(), Redo: true}
	if err := g.settleFor(ctx, r.Session, r); err != nil {
		return nil, err
	}
	response, err := g.rewind(ctx, r)
	return &coveyv1.RedoResponse{Changes: response.GetChanges()}, err
}

// planUndo returns the event from which work is taken back, with that work's changes.
func (g *Gateway) planUndo(ctx context.Context, state *transcript.State, toSeq int64, response *coveyv1.UndoResponse) (int64, []*coveyv1.FileChange, error) {
	if err := idleRoot(state, "undo"); err != nil {
		return 0, nil, err
	}
	from, prompt, err := g.findPrompt(ctx, state.Session, toSeq)
	if err != nil {
		return 0, nil, err
	}
	changes, unsaved, err := g.changesFrom(ctx, state.Session, from)
	response.Prompt, response.UnsavedPaths = prompt.GetText(), unsaved
	return from, changes, err
}

// planRedo returns the latest undo that stands, with its changes.
func (g *Gateway) planRedo(ctx context.Context, state *transcript.State) (int64, []*coveyv1.FileChange, error) {
	if err := idleRoot(state, "redo"); err != nil {
		return 0, nil, err
	} else if state.Redoable == 0 {
		return 0, nil, notNow("there is nothing to redo")
	}
	undone := state.Session.GetUndone()
	seq := undone[len(undone)-1].GetLast()
	events, err := g.Log.Events(ctx, state.Session.GetId(), seq-1, 1)
	if err != nil {
		return 0, nil, err
	}
	return seq, events[0].GetUndone().GetChanges(), nil
}

// standing visits the events from one on that no undo has taken back.
func (g *Gateway) standing(ctx context.Context, session *coveyv1.Session, from int64, visit func(*coveyv1.Event)) error {
	return g.Log.Scan(ctx, session.GetId(), max(0, from-1), session.GetLastSeq(), func(events []*coveyv1.Event) error {
		for _, e := range events {
			if !transcript.Within(session.GetUndone(), e.GetSeq()) {
				visit(e)
			}
		}
		return nil
	})
}

// findPrompt returns a prompt and the event at which its work begins: its own if it began a turn,
// and otherwise its delivery. Seq 0 means the last prompt that did not just steer a running turn.
func (g *Gateway) findPrompt(ctx context.Context, session *coveyv1.Session, seq int64) (from int64, prompt *coveyv1.Prompted, err error) {
	search := func(start int64) error {
		open, previous, waiting := false, int64(0), map[int64]*coveyv1.Prompted{}
		return g.standing(ctx, session, start, func(e *coveyv1.Event) {
			// A gap is an undone stretch, and those always end with the session idle.
			open, previous = open && e.GetSeq() == previous+1, e.GetSeq()
			switch kind := e.GetKind().(type) {
			case *coveyv1.Event_Prompted:
				if wanted := seq == 0 || seq == e.GetSeq(); wanted && !open {
					from, prompt = e.GetSeq(), kind.Prompted
				} else if wanted && (seq != 0 || kind.Prompted.GetQueued()) {
					waiting[e.GetSeq()] = kind.Prompted
				}
				open = true
			case *coveyv1.Event_Delivered:
				for _, delivered := range kind.Delivered.GetSeqs() {
					if p := waiting[delivered]; p != nil {
						from, prompt = e.GetSeq(), p
					}
				}
			case *coveyv1.Event_Ended:
				open = false
			}
		})
	}
	if seq == 0 || seq >= session.GetTurnSeq() {
		err = search(session.GetTurnSeq())
	}
	if err == nil && prompt == nil {
		err = search(1)
	}
	switch {
	case err == nil && prompt == nil && seq == 0:
		err = notNow("there is nothing to undo")
	case err == nil && prompt == nil:
		err = invalid("%d is not a message of this conversation", seq)
	}
	return from, prompt, err
}

func (g *Gateway) changesFrom(ctx context.Context, session *coveyv1.Session, from int64) (changes []*coveyv1.FileChange, unsaved []string, err error) {
	err = g.standing(ctx, session, from, func(e *coveyv1.Event) {
		result := transcript.ResultOf(e)
		changes, unsaved = append(changes, result.GetChanges()...), append(unsaved, result.GetUnsavedPaths()...)
	})
	slices.Sort(unsaved)
	return changes, slices.Compact(unsaved), err
}

// Diff implements the API.
func (g *Gateway) Diff(req *coveyv1.DiffRequest, stream grpc.ServerStreamingServer[coveyv1.DiffResponse]) error {
	ctx := stream.Context()
	if err := g.settleFor(ctx, req.GetSessionId(), rewind{}); err != nil {
		return err
	}
	session, err := g.Log.Session(ctx, req.GetSessionId())
	if err != nil {
		return err
	}
	request := &hostv1.DiffRequest{Project: session.GetProject(), RootId: session.GetRootId(), SessionId: session.GetId()}
	if req.GetFromSeq() == 0 && (session.GetParentId() != "" || req.GetToSeq() == 0) { // On a cluster a root has a view too.
		request.ViewId = session.GetId()
	}
	session.LastSeq = min(session.GetLastSeq(), cmp.Or(req.GetToSeq(), session.GetLastSeq()))
	if request.Changes, _, err = g.changesFrom(ctx, session, req.GetFromSeq()); err != nil {
		return err
	}
	pieces, err := g.Host.Diff(ctx, request)
	for err == nil {
		var piece *hostv1.DiffResponse
		if piece, err = pieces.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = stream.Send(&coveyv1.DiffResponse{Patch: piece.GetPatch()})
		}
	}
	return err
}

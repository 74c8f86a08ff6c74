package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// A rewind is an undo or a redo. It is kept in a file from before the checkout changes until the
// log tells of it, so that one that was cut off is completed before anything builds on half of it.
type rewind struct {
	Session string
	Redo    bool
	ToSeq   int64

	Project string
	Moment  string
}

// momentOf changes with each prompt, undo and redo.
func momentOf(state *transcript.State) string {
	return fmt.Sprintf("%d_%d", state.Session.GetTurnSeq(), state.Rewinds)
}

// rewind keeps the session locked from reading its changes until the outcome is in its log. The host
// settles a repeated revert by hash.
func (g *Gateway) rewind(ctx context.Context, r rewind) (*coveyv1.UndoResponse, error) {
	ctx = context.WithoutCancel(ctx)
	response, file := &coveyv1.UndoResponse{}, filepath.Join(g.Rewinds, url.PathEscape(r.Session))
	moment := r.Moment
	_, err := g.Log.Update(ctx, r.Session, 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if moment != "" && moment != momentOf(state) {
			return nil, nil
		}
		var from int64
		var changes []*coveyv1.FileChange
		var err error
		if r.Redo {
			from, changes, err = g.planRedo(ctx, state)
		} else {
			from, changes, err = g.planUndo(ctx, state, r.ToSeq, response)
		}
		if err == nil && len(changes) > 0 {
			r.Project, r.Moment = state.Session.GetProject(), momentOf(state)
			response.Changes, err = g.revert(ctx, r, file, from, changes)
		}
		if r.Redo {
			return transcript.Events(&coveyv1.Redone{}), err
		}
		return transcript.Events(&coveyv1.Undone{FromSeq: from, Changes: response.GetChanges()}), err
	})
	if over := err == nil || status.Code(err) == codes.FailedPrecondition || errors.Is(err, transcript.ErrUnknownSession); over && g.Rewinds != "" {
		g.dropRewind(file, r)
	}
	return response, err
}

func (g *Gateway) revert(ctx context.Context, r rewind, file string, from int64, changes []*coveyv1.FileChange) ([]*coveyv1.FileChange, error) {
	if g.Rewinds != "" {
		if err := g.noteRewind(file, r); err != nil {
			return nil, err
		}
	}
	reverted, err := g.Host.Revert(ctx, &hostv1.RevertRequest{
		Id: fmt.Sprintf("%s_revert_%d_%s", r.Session, from, r.Moment), Project: r.Project, Changes: changes, RootId: r.Session,
	})
	return reverted.GetChanges(), err
}

func (g *Gateway) noteRewind(file string, r rewind) error {
	g.rewinding.Lock()
	defer g.rewinding.Unlock()
	if readRewind(file) == r {
		return nil
	}
	content, _ := json.Marshal(r) // plain values
	if err := os.MkdirAll(g.Rewinds, 0o700); err != nil {
		return err
	}
	f, err := os.Create(file)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Sync(), f.Close())
}

// dropRewind spares the file if it is by now that of the session's next rewind.
func (g *Gateway) dropRewind(file string, r rewind) {
	g.rewinding.Lock()
	defer g.rewinding.Unlock()
	if readRewind(file) == r {
		os.Remove(file)
	}
}

// readRewind gives the zero rewind for a torn file, whose rewind has changed nothing.
func readRewind(file string) (r rewind) {
	content, _ := os.ReadFile(file)
	_ = json.Unmarshal(content, &r)
	return r
}

// settle completes a project's rewinds that were cut off. It leaves one that is being asked for again
// to that request, so that repeating `covey undo` does not take back a second prompt. No session
// may be locked.
func (g *Gateway) settle(ctx context.Context, project string, asked rewind) error {
	if g.Rewinds == "" {
		return nil
	}
	files, _ := os.ReadDir(g.Rewinds)
	for _, file := range files {
		r := readRewind(filepath.Join(g.Rewinds, file.Name()))
		if r.Project != project || r.Moment == "" || asked == (rewind{Session: r.Session, Redo: r.Redo, ToSeq: r.ToSeq}) {
			continue
		}
		if _, err := g.rewind(ctx, r); status.Code(err) == codes.FailedPrecondition {
			return notNow("an undo or redo of %s was cut off and cannot be completed, so it may have changed only some files: %s", r.Session, status.Convert(err).Message())
		} else if err != nil && !errors.Is(err, transcript.ErrUnknownSession) {
			return err
		}
	}
	return nil
}

// settleFor is settle for the project of a session.
func (g *Gateway) settleFor(ctx context.Context, id string, asked rewind) error {
	session, err := g.Log.Session(ctx, id)
	if err != nil {
		return err
	}
	return g.settle(ctx, session.GetProject(), asked)
}

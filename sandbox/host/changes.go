package host

import (
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/piece"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/view"
)

var errNoWork = status.Error(codes.FailedPrecondition, "the subagent has no unmerged work")

// Changes streams a subagent's unmerged work.
func (h *Host) Changes(request *hostv1.ChangesRequest, stream hostv1.HostService_ChangesServer) error {
	if request.GetViewId() == "" {
		return status.Error(codes.FailedPrecondition, "the job worked in the checkout itself, so there is nothing to apply; name a subagent with -s")
	}
	p, root, err := h.project(request.GetProject())
	if err != nil {
		return err
	}
	v, err := p.views.Get(fileName(request.ViewId))
	if errors.Is(err, view.ErrNotFound) || err == nil && v.State().Merged {
		return errNoWork
	} else if err != nil {
		return refusal(err)
	}
	changes, err := unmergedWork(p, root, v)
	if err != nil {
		return refusal(err)
	}
	return refusal(p.sendChanges(changes, stream))
}

func (p *project) sendChanges(changes []*coveyv1.FileChange, stream hostv1.HostService_ChangesServer) error {
	send := func(response *coveyv1.ChangesResponse) error {
		return stream.Send(&hostv1.ChangesResponse{Response: response})
	}
	for some := range slices.Chunk(changes, 500) {
		if err := send(&coveyv1.ChangesResponse{Changes: some}); err != nil {
			return err
		}
	}
	for _, hash := range piece.Hashes(changes) {
		content, err := p.store.Open(hash)
		if err != nil {
			return err
		}
		err = piece.Send(hash, content, func(part *coveyv1.Piece) error { return send(&coveyv1.ChangesResponse{Piece: part}) })
		if content.Close(); err != nil {
			return err
		}
	}
	return nil
}

package host

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/repository"
)

// Bind begins the log of a job's root, which keeps its workspace from being collected.
func (s *Shared) Bind(ctx context.Context, request *hostv1.BindRequest) (*hostv1.BindResponse, error) {
	t, _, err := s.tenantOf(ctx)
	if err := cmp.Or(err, required("job id", request.GetJobId())); err != nil {
		return nil, err
	}
	log, start := t.log(logPath(request.JobId, request.JobId)), &hostv1.Checkpoint{Number: 1, First: 1, WorkspaceId: request.WorkspaceId}
	if like := request.LikeJobId; like != "" {
		original := t.log(logPath(like, like))
		last, err := original.Last(ctx)
		if last == nil {
			return &hostv1.BindResponse{}, refusal(err)
		}
		if err := original.CopyTo(ctx, log, last.Number); err != nil {
			return nil, refusal(err)
		}
		start = following(last)
		start.Generation = 0
	} else {
		w, err := repository.Load(ctx, t.Folder, request.WorkspaceId)
		if err != nil {
			return nil, refusal(err)
		}
		start.NeedsSetup = w.Setup.GetCommand() != ""
	}
	err = log.Append(ctx, start, nil)
	begun := err == nil
	if begun || errors.Is(err, bucket.ErrExists) {
		err = repository.Confirm(ctx, t.Folder, start.WorkspaceId)
	}
	if begun && status.Code(err) == codes.NotFound {
		_ = log.Clear(context.WithoutCancel(ctx)) // If it stays, it is confirmed at the next try.
	}
	return &hostv1.BindResponse{}, refusal(err)
}

func (s *Shared) repoFor(ctx context.Context, w *coveyv1.Workspace) (*repo, error) {
	t, _, err := s.tenantOf(ctx)
	if err != nil {
		return nil, err
	}
	r, err := s.repo(ctx, t, w)
	return r, refusal(err)
}

// Offer implements HostService.
func (s *Shared) Offer(ctx context.Context, request *hostv1.OfferRequest) (*hostv1.OfferResponse, error) {
	r, err := s.repoFor(ctx, request.GetRequest().GetWorkspace())
	if err != nil {
		return nil, err
	}
	response, err := r.history.Offer(ctx, request.GetRequest())
	return &hostv1.OfferResponse{Response: response}, refusal(err)
}

// Upload implements HostService.
func (s *Shared) Upload(stream hostv1.HostService_UploadServer) error {
	message, err := stream.Recv()
	if err != nil {
		return refusal(err)
	}
	w := message.GetRequest().GetWorkspace()
	r, err := s.repoFor(stream.Context(), w)
	if err != nil {
		return err
	}
	id, err := r.history.Upload(stream.Context(), w, func() (part *coveyv1.Piece, err error) {
		if message == nil {
			message, err = stream.Recv()
		}
		part, message = message.GetRequest().GetPiece(), nil
		return part, err
	})
	if err != nil {
		return refusal(err)
	}
	return stream.SendAndClose(&hostv1.UploadResponse{Response: &coveyv1.UploadResponse{WorkspaceId: id}})
}

// Fetch implements HostService.
func (s *Shared) Fetch(ctx context.Context, message *hostv1.FetchRequest) (*hostv1.FetchResponse, error) {
	request := message.GetRequest()
	w := &coveyv1.Workspace{Repository: repository.NameOf(request.GetUrl()), Url: request.GetUrl(), Setup: request.GetSetup()}
	t, _, err := s.tenantOf(ctx)
	if err != nil {
		return nil, err
	}
	remote, err := repository.Choose(s.remotes(t.name), w.Url)
	if err != nil {
		return nil, err
	}
	r, err := s.repo(ctx, t, w)
	if err != nil {
		return nil, refusal(err)
	}
	id, err := r.history.Fetch(ctx, w, remote, request.GetRef())
	return &hostv1.FetchResponse{Response: &coveyv1.FetchResponse{WorkspaceId: id}}, refusal(err)
}

// Push implements HostService.
func (s *Shared) Push(ctx context.Context, message *hostv1.PushRequest) (*hostv1.PushResponse, error) {
	request := message.GetRequest()
	r, err := s.read(ctx, request.GetSessionId(), "")
	if err != nil {
		return nil, err
	}
	address := cmp.Or(request.Url, r.workspace.Url)
	if address == "" {
		return nil, status.Error(codes.InvalidArgument, "the job's checkout had no HTTPS URL for `origin`; give one with --repo")
	}
	remote, err := repository.Choose(s.remotes(r.tenant.name), address)
	if err != nil {
		return nil, err
	}
	changes, err := s.workIn(ctx, r)
	if err != nil {
		return nil, err
	}
	r.layers.RLock()
	defer r.layers.RUnlock()
	commit, err := r.history.Push(ctx, r.workspace, remote, request.Branch, repository.Commit{
		Changes: changes, Store: r.store, Name: request.Name, Email: request.Email, Message: message.Message,
	})
	return &hostv1.PushResponse{Response: &coveyv1.PushResponse{Url: remote.URL, Commit: commit}}, refusal(err)
}

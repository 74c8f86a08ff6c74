package gateway

import (
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/lease"
	"github.com/covey-dev/covey/sandbox/repository"
)

// WorkspaceRoot is where the jobs of clients that have no checkout have their files.
const WorkspaceRoot = "/workspace"

// Workspaces implements coveyv1.WorkspaceServiceServer. The hosts do the work.
type Workspaces struct {
	coveyv1.UnimplementedWorkspaceServiceServer
	Gateway *Gateway
}

// forTenant marks a request that any host may serve as the sender's tenant's.
func forTenant(ctx context.Context) context.Context {
	return lease.With(ctx, lease.Lease{Tenant: tenant(ctx)})
}

// bind gives a new session the files of its caller's workspace, if it names one.
func (g *Gateway) bind(ctx context.Context, id string, caller *coveyv1.Caller) error {
	if caller.GetWorkspace() == "" {
		return nil
	}
	_, err := g.Host.Bind(forTenant(ctx), &hostv1.BindRequest{JobId: id, WorkspaceId: caller.GetWorkspace()})
	return err
}

// bindLike gives the copy of a session its own copy of the files. On a laptop both have the checkout.
func (g *Gateway) bindLike(ctx context.Context, id, original string) error {
	_, err := g.Host.Bind(forTenant(ctx), &hostv1.BindRequest{JobId: id, LikeJobId: original})
	if status.Code(err) == codes.Unimplemented {
		return nil
	}
	return err
}

// Offer implements the API.
func (w *Workspaces) Offer(ctx context.Context, req *coveyv1.OfferRequest) (*coveyv1.OfferResponse, error) {
	offered, err := w.Gateway.Host.Offer(forTenant(ctx), &hostv1.OfferRequest{Request: req})
	return offered.GetResponse(), err
}

// Upload implements the API.
func (w *Workspaces) Upload(stream grpc.ClientStreamingServer[coveyv1.UploadRequest, coveyv1.UploadResponse]) error {
	ctx, abandon := context.WithCancel(forTenant(stream.Context()))
	defer abandon()
	onward, err := w.Gateway.Host.Upload(ctx)
	for err == nil {
		var req *coveyv1.UploadRequest
		if req, err = stream.Recv(); err == nil {
			err = onward.Send(&hostv1.UploadRequest{Request: req})
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	uploaded, err := onward.CloseAndRecv()
	if err != nil {
		return err
	}
	return stream.SendAndClose(uploaded.GetResponse())
}

// Fetch implements the API.
func (w *Workspaces) Fetch(ctx context.Context, req *coveyv1.FetchRequest) (*coveyv1.FetchResponse, error) {
	fetched, err := w.Gateway.Host.Fetch(forTenant(ctx), &hostv1.FetchRequest{Request: req})
	if err != nil {
		return nil, err
	}
	// Approvals and memories go by the project's path, so it holds the whole URL. A colon would split PATH.
	_, place, _ := strings.Cut(repository.NameOf(req.GetUrl()), "://")
	directory := path.Join(WorkspaceRoot, strings.ReplaceAll(place, ":", "_"))
	return &coveyv1.FetchResponse{WorkspaceId: fetched.GetResponse().GetWorkspaceId(), Directory: directory}, nil
}

// ended returns a session whose files are not changing.
func (w *Workspaces) ended(ctx context.Context, id string) (*coveyv1.Session, error) {
	state, err := w.Gateway.Log.State(ctx, id)
	if err != nil {
		return nil, err
	} else if state.Turn.Open {
		return nil, notNow("%s is still at work; wait for it with `covey resume`, or use `covey cancel`", id)
	}
	return state.Session, nil
}

// Changes implements the API.
func (w *Workspaces) Changes(req *coveyv1.ChangesRequest, stream grpc.ServerStreamingServer[coveyv1.ChangesResponse]) error {
	session, err := w.ended(stream.Context(), req.GetSessionId())
	if err != nil {
		return err
	}
	request := &hostv1.ChangesRequest{Project: session.GetProject(), RootId: session.GetRootId()}
	if session.GetParentId() != "" {
		request.ViewId = session.GetId()
	}
	parts, err := w.Gateway.Host.Changes(stream.Context(), request)
	for err == nil {
		var part *hostv1.ChangesResponse
		if part, err = parts.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = stream.Send(part.GetResponse())
		}
	}
	return err
}

// Push implements the API.
func (w *Workspaces) Push(ctx context.Context, req *coveyv1.PushRequest) (*coveyv1.PushResponse, error) {
	session, err := w.ended(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	} else if session.GetParentId() != "" {
		return nil, notNow("cannot push a subagent's work; its root is %s", session.GetRootId())
	}
	pushed, err := w.Gateway.Host.Push(forTenant(ctx), &hostv1.PushRequest{Request: req, Message: session.GetTitle()})
	return pushed.GetResponse(), err
}

package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/gateway"
	"github.com/covey-dev/covey/services/httpapi"
)

const recheckShare = time.Second

var errNoShare = status.Error(codes.Unauthenticated, "this link has been revoked, or does not cover that session")

// CreateShare implements the API.
func (s *Service) CreateShare(ctx context.Context, req *coveyv1.CreateShareRequest) (*coveyv1.CreateShareResponse, error) {
	session, err := s.Store.Session(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	secret := rand.Text()
	return &coveyv1.CreateShareResponse{Secret: secret}, s.Store.Share(ctx, session.GetRootId(), auth.Hash(secret))
}

// GetShare implements the API.
func (s *Service) GetShare(ctx context.Context, req *coveyv1.GetShareRequest) (*coveyv1.GetShareResponse, error) {
	session, err := s.Store.Session(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	shared, err := s.Store.IsShared(ctx, session.GetRootId())
	return &coveyv1.GetShareResponse{Shared: shared}, err
}

// RevokeShare implements the API.
func (s *Service) RevokeShare(ctx context.Context, req *coveyv1.RevokeShareRequest) (*coveyv1.RevokeShareResponse, error) {
	session, err := s.Store.Session(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	return &coveyv1.RevokeShareResponse{}, s.Store.Unshare(ctx, session.GetRootId())
}

func (s *Service) sharedAPI() (http.Handler, error) {
	server := grpc.NewServer(grpc.UnaryInterceptor(gateway.UnaryErrors), grpc.StreamInterceptor(gateway.StreamErrors))
	coveyv1.RegisterCoveyServiceServer(server, shared{s: s})
	return httpapi.New(server, maxMessage, coveyv1.CoveyService_ServiceDesc.ServiceName)
}

// shared is all of the API that a share link reaches.
type shared struct {
	coveyv1.UnimplementedCoveyServiceServer
	s *Service
}

// admit checks that the request's secret covers a session, and acts as a viewer of its tenant.
func (v shared) admit(ctx context.Context, id string) (context.Context, error) {
	secret := strings.TrimPrefix(cmp.Or(metadata.ValueFromIncomingContext(ctx, "authorization")...), "Bearer ")
	root, err := v.s.Store.SharedJob(ctx, auth.Hash(secret))
	if err != nil || root == "" {
		return nil, cmp.Or(err, errNoShare)
	}
	session, err := v.s.Store.Session(ctx, id)
	if err != nil && !errors.Is(err, transcript.ErrUnknownSession) {
		return nil, err
	} else if session.GetRootId() != root {
		return nil, errNoShare
	}
	return auth.With(ctx, auth.Principal{Name: "share", Tenant: session.GetTenant(), Role: coveyv1.Access_ACCESS_VIEWER}), nil
}

func (v shared) GetSession(ctx context.Context, req *coveyv1.GetSessionRequest) (*coveyv1.GetSessionResponse, error) {
	ctx, err := v.admit(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	return v.s.API.GetSession(ctx, req)
}

func (v shared) ListEvents(ctx context.Context, req *coveyv1.ListEventsRequest) (*coveyv1.ListEventsResponse, error) {
	ctx, err := v.admit(ctx, req.GetSessionId())
	if err != nil {
		return nil, err
	}
	return v.s.API.ListEvents(ctx, req)
}

func (v shared) Watch(req *coveyv1.WatchRequest, stream coveyv1.CoveyService_WatchServer) error {
	return sharedStream(v, req, stream, v.s.API.Watch)
}

func (v shared) Diff(req *coveyv1.DiffRequest, stream coveyv1.CoveyService_DiffServer) error {
	return sharedStream(v, req, stream, v.s.API.Diff)
}

// sharedStream serves a stream for as long as its share lasts.
func sharedStream[Request interface{ GetSessionId() string }, Response any](
	v shared, req Request, stream grpc.ServerStreamingServer[Response], serve func(Request, grpc.ServerStreamingServer[Response]) error,
) error {
	ctx, err := v.admit(stream.Context(), req.GetSessionId())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ctx.Err() == nil {
			time.Sleep(recheckShare)
			if _, err := v.admit(ctx, req.GetSessionId()); err != nil {
				cancel(err)
			}
		}
	}()
	err = serve(req, streamIn[Response]{stream, ctx})
	return cmp.Or(context.Cause(ctx), err)
}

type streamIn[Response any] struct {
	grpc.ServerStreamingServer[Response]
	ctx context.Context
}

func (s streamIn[_]) Context() context.Context { return s.ctx }

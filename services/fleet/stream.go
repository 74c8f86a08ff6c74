package fleet

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// NewStream implements grpc.ClientConnInterface. The stream's first request decides where it goes.
func (r *Router) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	s := &stream{ctx: ctx}
	s.open = func(request any) error {
		p, err := r.place(ctx, request)
		if err != nil {
			return retryable(err)
		}
		if s.call, err = r.begin(ctx, p); err != nil {
			return retryable(err)
		}
		if s.inner, err = s.call.conn.NewStream(s.call.ctx, desc, method, options...); err != nil {
			return s.call.end(err)
		}
		return nil
	}
	return s, nil
}

// stream opens at its first use, which must end before any other begins.
type stream struct {
	ctx   context.Context
	open  func(request any) error
	call  *call
	inner grpc.ClientStream
	err   error
}

func (s *stream) opened(request any) error {
	if s.inner == nil && s.err == nil {
		s.err = s.open(request)
	}
	return s.err
}

func (s *stream) SendMsg(request any) error {
	if err := s.opened(request); err != nil {
		return err
	}
	return s.inner.SendMsg(request)
}

func (s *stream) RecvMsg(response any) error {
	if err := s.opened(nil); err != nil {
		return err
	}
	if err := s.inner.RecvMsg(response); err != nil {
		return s.call.end(err)
	}
	return nil
}

func (s *stream) CloseSend() error {
	if err := s.opened(nil); err != nil {
		return err
	}
	return s.inner.CloseSend()
}

func (s *stream) Header() (metadata.MD, error) {
	if err := s.opened(nil); err != nil {
		return nil, err
	}
	return s.inner.Header()
}

func (s *stream) Trailer() metadata.MD {
	if s.inner == nil {
		return nil
	}
	return s.inner.Trailer()
}

func (s *stream) Context() context.Context { return s.ctx }

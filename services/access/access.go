// Package access stands before every RPC of a server. It finds out who is calling, checks their
// role, keeps them inside their tenant, applies its policy and quota, and writes the audit log.
package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/tenancy"
)

// Guard holds the interceptors. Those that give errors their codes belong outside them.
type Guard struct {
	Auth  *auth.Authenticator
	Store *store.Store
	Meter *tenancy.Meter
	// Strip takes from a caller whatever a server does not let its users choose.
	Strip func(*coveyv1.Caller) error
	// Recheck is how often the credentials of an open stream are checked again.
	Recheck time.Duration
}

// errLapsed ends a stream. Its code makes a client come back, with a refreshed login if it has one.
var errLapsed = status.Error(codes.Unavailable, "the stream's credentials have lapsed")

// Unary is a grpc.UnaryServerInterceptor.
func (g *Guard) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (response any, err error) {
	c, err := g.begin(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	} else if c.role == anyone {
		return handle(ctx, request)
	}
	ctx = auth.With(ctx, c.who)
	if err = c.admit(ctx, request.(proto.Message)); err == nil {
		response, err = handle(ctx, request)
	}
	c.end(ctx, response, err)
	return response, err
}

// Stream is a grpc.StreamServerInterceptor.
func (g *Guard) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	c, err := g.begin(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	} else if c.role == anyone {
		return handle(server, stream)
	}
	ctx, cancel := context.WithCancelCause(auth.With(stream.Context(), c.who))
	defer cancel(nil)
	go g.watch(ctx, c.who, cancel)

	guarded := &guardedStream{ServerStream: stream, ctx: ctx, call: c}
	if err = c.checkRole(); err == nil {
		err = handle(server, guarded)
	}
	if guarded.refusal != nil { // a handler may report a failed read in its own words
		err = guarded.refusal
	} else if err != nil && errors.Is(context.Cause(ctx), errLapsed) {
		err = errLapsed
	}
	c.end(ctx, guarded.sent, err)
	return err
}

func (g *Guard) begin(ctx context.Context, method string) (c *call, err error) {
	rule, listed := table[method]
	if !listed {
		return nil, status.Errorf(codes.PermissionDenied, "%s has no access rule, so nobody may call it", method)
	}
	c = &call{Guard: g, rule: rule, name: method[strings.LastIndexByte(method, '/')+1:]}
	if rule.role == anyone {
		return c, nil
	} else if c.who, err = g.Auth.Authenticate(ctx); err == nil && rule.scope == laptopOnly {
		err = status.Errorf(codes.FailedPrecondition, "%s works only on your own machine, not on a server", c.name)
	}
	return c, err
}

func (g *Guard) watch(ctx context.Context, who auth.Principal, cancel context.CancelCauseFunc) {
	for tick := time.Tick(g.Recheck); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			if now, _ := g.Auth.Authenticate(ctx); now != who {
				cancel(errLapsed)
			}
		}
	}
}

func (c *call) checkRole() error {
	if c.who.Role >= c.role {
		return nil
	}
	word := func(role fmt.Stringer) string { return strings.ToLower(strings.TrimPrefix(role.String(), "ACCESS_")) }
	return status.Errorf(codes.PermissionDenied, "%s needs the role %s, and yours in %s is %s", c.name, word(c.role), c.who.Tenant, word(c.who.Role))
}

// guardedStream admits each message that the handler reads.
type guardedStream struct {
	grpc.ServerStream
	ctx     context.Context
	call    *call
	refusal error
	sent    any
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	s.refusal = s.call.admit(s.ctx, message.(proto.Message))
	return s.refusal
}

func (s *guardedStream) SendMsg(message any) error {
	s.sent = message
	return s.ServerStream.SendMsg(message)
}

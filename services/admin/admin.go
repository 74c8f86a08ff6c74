// Package admin serves AdminService. Package access has checked the caller's role by then, and each
// method acts on the caller's own tenant.
package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/tenancy"
)

const usualDays, maxDays = 90, 3650

// Service implements coveyv1.AdminServiceServer.
type Service struct {
	coveyv1.UnimplementedAdminServiceServer
	Store *store.Store
	Meter *tenancy.Meter
	// Issuer is nil if only tokens are accepted.
	Issuer *auth.Issuer
}

// GetLogin implements the API.
func (s *Service) GetLogin(ctx context.Context, _ *coveyv1.GetLoginRequest) (*coveyv1.GetLoginResponse, error) {
	if s.Issuer == nil {
		return nil, status.Error(codes.FailedPrecondition, "this server takes only API tokens: get one from an admin, and use `covey login --with-token`")
	}
	return s.Issuer.Login(ctx)
}

// WhoAmI implements the API.
func (s *Service) WhoAmI(ctx context.Context, _ *coveyv1.WhoAmIRequest) (*coveyv1.WhoAmIResponse, error) {
	p := auth.From(ctx)
	return &coveyv1.WhoAmIResponse{Name: p.Name, Tenant: p.Tenant, Role: p.Role}, nil
}

// CreateToken implements the API.
func (s *Service) CreateToken(ctx context.Context, req *coveyv1.CreateTokenRequest) (*coveyv1.CreateTokenResponse, error) {
	p, days := auth.From(ctx), int(cmp.Or(req.GetDays(), usualDays))
	switch plain, _ := regexp.MatchString(`^[\w.@-]{1,64}$`, req.GetName()); {
	case !plain:
		return nil, status.Error(codes.InvalidArgument, "a token's name is 1 to 64 letters, digits and the signs . _ - @")
	case req.GetRole() < coveyv1.Access_ACCESS_VIEWER || req.GetRole() > coveyv1.Access_ACCESS_ADMIN:
		return nil, status.Error(codes.InvalidArgument, "a token's role is viewer, member or admin")
	case days < 1 || days > maxDays:
		return nil, status.Errorf(codes.InvalidArgument, "a token lasts from 1 to %d days", maxDays)
	}
	secret, now := auth.TokenPrefix+rand.Text(), time.Now().Truncate(time.Microsecond)
	token := &coveyv1.Token{
		Id: "tok_" + strings.ToLower(rand.Text()[:12]), Name: req.GetName(), Role: req.GetRole(), Creator: p.Name,
		Created: timestamppb.New(now), Expires: timestamppb.New(now.AddDate(0, 0, days)),
	}
	return &coveyv1.CreateTokenResponse{Token: token, Secret: secret}, s.Store.AddToken(ctx, p.Tenant, auth.Hash(secret), token)
}

// ListTokens implements the API.
func (s *Service) ListTokens(ctx context.Context, _ *coveyv1.ListTokensRequest) (*coveyv1.ListTokensResponse, error) {
	tokens, err := s.Store.Tokens(ctx, auth.From(ctx).Tenant)
	return &coveyv1.ListTokensResponse{Tokens: tokens}, err
}

// RevokeToken implements the API.
func (s *Service) RevokeToken(ctx context.Context, req *coveyv1.RevokeTokenRequest) (*coveyv1.RevokeTokenResponse, error) {
	err := s.Store.RevokeToken(ctx, auth.From(ctx).Tenant, req.GetId())
	if errors.Is(err, store.ErrUnknownToken) {
		return nil, status.Errorf(codes.NotFound, "no token has the id %q", req.GetId())
	}
	return &coveyv1.RevokeTokenResponse{}, err
}

// ListAudit implements the API.
func (s *Service) ListAudit(req *coveyv1.ListAuditRequest, stream grpc.ServerStreamingServer[coveyv1.ListAuditResponse]) error {
	ctx := stream.Context()
	var last *coveyv1.AuditEntry
	for {
		page, err := s.Store.AuditPage(ctx, auth.From(ctx).Tenant, req, last)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := stream.Send(&coveyv1.ListAuditResponse{Entries: page}); err != nil {
			return err
		}
		last = page[len(page)-1]
	}
}

// GetQuota implements the API.
func (s *Service) GetQuota(ctx context.Context, _ *coveyv1.GetQuotaRequest) (*coveyv1.GetQuotaResponse, error) {
	allowances, err := s.Meter.Allowances(ctx, auth.From(ctx).Tenant)
	return &coveyv1.GetQuotaResponse{Allowances: allowances}, err
}

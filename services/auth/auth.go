// Package auth says who sent a request: the bearer of an API token, or of an OIDC ID token.
package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
)

const (
	// TenantHeader picks a tenant for a user who is in several.
	TenantHeader = "covey-tenant"
	// TokenPrefix begins the secret of every token that the server makes.
	TokenPrefix = "covey_"
	// minAdminToken is the least length of a secret that an operator makes.
	minAdminToken = 32
)

// Principal is a user or a token, acting in one tenant.
type Principal struct {
	Name, Tenant string
	Role         coveyv1.Access
}

type principalKey struct{}

// With returns a context that acts as the principal.
func With(ctx context.Context, p Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, p)
}

// From returns who is acting. On a laptop that is the zero Principal, whose tenant is "".
func From(ctx context.Context) Principal {
	p, _ := ctx.Value(principalKey{}).(Principal)
	return p
}

// Roster says who is in a tenant. Each entry is "user:EMAIL", "group:NAME" or "subject:ID".
type Roster struct {
	Admins  []string `json:"admins,omitempty"`
	Members []string `json:"members,omitempty"`
	Viewers []string `json:"viewers,omitempty"`
	// AdminTokenFile holds a secret that is an admin's token for as long as it is in the file.
	AdminTokenFile string `json:"admin_token_file,omitempty"`
}

// Validate checks the entries' form.
func (r Roster) Validate() error {
	for _, entry := range slices.Concat(r.Admins, r.Members, r.Viewers) {
		if kind, name, _ := strings.Cut(entry, ":"); name == "" || !slices.Contains([]string{"user", "group", "subject"}, kind) {
			return fmt.Errorf("%q must be user:EMAIL, group:NAME or subject:ID", entry)
		}
	}
	return nil
}

func (r Roster) role(names []string) coveyv1.Access {
	lists := func(entries []string) bool {
		return slices.ContainsFunc(entries, func(entry string) bool {
			if strings.HasPrefix(entry, "user:") {
				entry = strings.ToLower(entry)
			}
			return slices.Contains(names, entry)
		})
	}
	switch {
	case lists(r.Admins):
		return coveyv1.Access_ACCESS_ADMIN
	case lists(r.Members):
		return coveyv1.Access_ACCESS_MEMBER
	case lists(r.Viewers):
		return coveyv1.Access_ACCESS_VIEWER
	}
	return coveyv1.Access_ACCESS_UNSPECIFIED
}

// AdminToken reads the admin's token. It is "" if the roster has none.
func (r Roster) AdminToken() (string, error) {
	if r.AdminTokenFile == "" {
		return "", nil
	}
	content, err := os.ReadFile(r.AdminTokenFile)
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if len(secret) < minAdminToken {
		return "", fmt.Errorf("%s must hold at least %d characters", r.AdminTokenFile, minAdminToken)
	}
	return secret, nil
}

// Hash is what is stored of a secret. Secrets are random, so it needs no salt or stretching.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Authenticator checks credentials afresh at every call, so that revoking one takes effect at once.
type Authenticator struct {
	Store   *store.Store
	Rosters map[string]Roster
	// Issuer is nil if only tokens are accepted.
	Issuer *Issuer
}

// Authenticate reads a request's headers. Its errors have their gRPC codes.
func (a *Authenticator) Authenticate(ctx context.Context) (Principal, error) {
	header := func(name string) string { return cmp.Or(metadata.ValueFromIncomingContext(ctx, name)...) }
	scheme, secret, _ := strings.Cut(header("authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "bearer") || secret == "" {
		return Principal{}, unauthenticated("this server needs credentials")
	}
	places, err := a.identify(ctx, secret)
	if err != nil {
		return Principal{}, err
	}
	tenants, wanted := slices.Sorted(maps.Keys(places)), header(TenantHeader)
	switch {
	case len(tenants) == 0:
		return Principal{}, status.Error(codes.PermissionDenied, "you are in no tenant of this server; ask its operator to add you")
	case wanted == "" && len(tenants) > 1:
		return Principal{}, status.Errorf(codes.InvalidArgument, "set COVEY_TENANT, or the %s header, to one of %s", TenantHeader, strings.Join(tenants, ", "))
	case wanted != "" && !slices.Contains(tenants, wanted):
		return Principal{}, status.Errorf(codes.PermissionDenied, "you are not in the tenant %q, but in %s", wanted, strings.Join(tenants, ", "))
	}
	return places[cmp.Or(wanted, tenants[0])], nil
}

// identify returns what the bearer of a secret is in each of its tenants.
func (a *Authenticator) identify(ctx context.Context, secret string) (map[string]Principal, error) {
	places, hash := map[string]Principal{}, Hash(secret)
	for tenant, roster := range a.Rosters {
		if known, _ := roster.AdminToken(); known != "" && Hash(known) == hash { // a file that has gone grants nothing
			places[tenant] = Principal{"token:admin_token_file", tenant, coveyv1.Access_ACCESS_ADMIN}
		}
	}
	if len(places) > 0 {
		return places, nil
	}

	if a.Issuer != nil && !strings.HasPrefix(secret, TokenPrefix) {
		names, err := a.Issuer.verify(ctx, secret)
		for tenant, roster := range a.Rosters {
			if role := roster.role(names); role != coveyv1.Access_ACCESS_UNSPECIFIED {
				places[tenant] = Principal{names[0], tenant, role}
			}
		}
		return places, err
	}

	tenant, token, err := a.Store.Token(ctx, hash)
	switch _, served := a.Rosters[tenant]; {
	case errors.Is(err, store.ErrUnknownToken):
		return nil, unauthenticated("the token is unknown or revoked")
	case err != nil:
		return nil, status.Error(codes.Unavailable, "the server cannot check tokens just now")
	case time.Now().After(token.GetExpires().AsTime()):
		return nil, unauthenticated("the token has expired")
	case served:
		places[tenant] = Principal{"token:" + token.GetName() + ":" + token.GetId(), tenant, token.GetRole()}
	}
	return places, nil
}

func unauthenticated(reason string) error {
	return status.Error(codes.Unauthenticated, reason+": use `covey login`, or set COVEY_TOKEN")
}

package auth

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const issuerTimeout = 10 * time.Second

// Issuer is an OpenID provider. It is first asked when a request needs it, so a server starts, and
// takes API tokens, while the provider is down.
type Issuer struct {
	URL string `json:"issuer"`
	// ClientID is that of a public client with the device grant.
	ClientID    string   `json:"client_id"`
	GroupsClaim string   `json:"groups_claim,omitempty"`
	Scopes      []string `json:"scopes,omitempty"`

	found atomic.Pointer[oidc.Provider]
}

// Validate checks the settings.
func (i *Issuer) Validate() error {
	u, err := url.Parse(i.URL)
	if err != nil || u.Host == "" || i.ClientID == "" {
		return errors.New("it needs a client_id, and an issuer that is a URL")
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme != "https" && !ip.IsLoopback() {
		return errors.New("the issuer must use https")
	}
	return nil
}

func (i *Issuer) provider(ctx context.Context) (*oidc.Provider, error) {
	if found := i.found.Load(); found != nil {
		return found, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, &http.Client{Timeout: issuerTimeout}), i.URL)
	if err != nil {
		slog.Error("OIDC discovery failed", "issuer", i.URL, "error", err)
		return nil, status.Error(codes.Unavailable, "the server cannot reach its identity provider")
	}
	i.found.Store(found)
	return found, nil
}

// Login tells a client where to sign in.
func (i *Issuer) Login(ctx context.Context) (*coveyv1.GetLoginResponse, error) {
	provider, err := i.provider(ctx)
	if err != nil {
		return nil, err
	}
	endpoint, scopes := provider.Endpoint(), i.Scopes
	if endpoint.DeviceAuthURL == "" {
		return nil, status.Error(codes.FailedPrecondition, "the server's identity provider does not offer the device grant")
	} else if len(scopes) == 0 {
		scopes = []string{oidc.ScopeOpenID, "email", "profile", oidc.ScopeOfflineAccess}
	}
	return &coveyv1.GetLoginResponse{ClientId: i.ClientID, DeviceUrl: endpoint.DeviceAuthURL, TokenUrl: endpoint.TokenURL, Scopes: scopes}, nil
}

// verify returns the names that a roster may know an ID token's user by, their own first.
func (i *Issuer) verify(ctx context.Context, raw string) (names []string, err error) {
	provider, err := i.provider(ctx)
	if err != nil {
		return nil, err
	}
	token, err := provider.Verifier(&oidc.Config{ClientID: i.ClientID}).Verify(ctx, raw)
	var claims map[string]any
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return nil, unauthenticated("your login has expired")
	} else if err != nil || token.Subject == "" || token.Claims(&claims) != nil {
		return nil, unauthenticated("the token is not valid here")
	}
	// Some providers let users type in any address, so one counts only if it has been verified.
	if email, _ := claims["email"].(string); email != "" && (claims["email_verified"] == true || claims["email_verified"] == "true") {
		names = append(names, "user:"+strings.ToLower(email))
	}
	names = append(names, "subject:"+token.Subject)
	claim := claims[cmp.Or(i.GroupsClaim, "groups")]
	groups, _ := claim.([]any)
	for _, group := range append(groups, claim) {
		if name, ok := group.(string); ok {
			names = append(names, "group:"+name)
		}
	}
	return names, nil
}

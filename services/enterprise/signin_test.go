package enterprise_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/auth/authtest"
	"github.com/covey-dev/covey/services/enterprise"
	"github.com/covey-dev/covey/services/settings"
)

type (
	issuer struct{ *authtest.Issuer }
	claims = authtest.Claims
)

// newIssuer's first ID tokens are about to expire.
func newIssuer(t *testing.T) *issuer {
	i := authtest.Start(29 * time.Second)
	t.Cleanup(i.Close)
	return &issuer{i}
}

func (i *issuer) configure(cfg *settings.Config) {
	cfg.Gateway.OIDC = &auth.Issuer{URL: i.URL, ClientID: authtest.ClientID}
	red, blue := cfg.Tenants["red"], cfg.Tenants["blue"]
	red.Admins, red.Members, red.Viewers = []string{"user:Dev@example.com"}, []string{"group:eng"}, []string{"group:all", "subject:7"}
	blue.Members = []string{"group:ops"}
	cfg.Tenants["red"], cfg.Tenants["blue"] = red, blue
}

func TestIDTokensGiveTheRostersRoles(t *testing.T) {
	i := newIssuer(t)
	w, stranger := newWorld(t, i.configure), newIssuer(t)
	both := i.Sign(claims{"groups": []string{"eng", "ops"}})
	for name, c := range map[string]struct{ token, tenant, want string }{
		"by address":       {i.Sign(claims{"email": "DEV@example.com", "email_verified": true}), "", "user:dev@example.com red ACCESS_ADMIN"},
		"the best role":    {i.Sign(claims{"groups": []string{"all", "eng"}}), "", "subject:42 red ACCESS_MEMBER"},
		"a single group":   {i.Sign(claims{"groups": "all"}), "", "subject:42 red ACCESS_VIEWER"},
		"by subject":       {i.Sign(claims{"sub": "7"}), "", "subject:7 red ACCESS_VIEWER"},
		"unverified":       {i.Sign(claims{"email": "dev@example.com"}), "", "in no tenant"},
		"two tenants":      {both, "", "one of blue, red"},
		"one of two":       {both, "blue", "subject:42 blue ACCESS_MEMBER"},
		"not theirs":       {i.Sign(claims{"groups": "eng"}), "blue", `not in the tenant "blue"`},
		"nor the token's":  {adminToken("red"), "blue", `not in the tenant "blue"`},
		"expired":          {i.Sign(claims{"groups": "eng", "exp": 1}), "", "has expired"},
		"another audience": {i.Sign(claims{"groups": "eng", "aud": "wiki"}), "", "not valid"},
		"another issuer":   {i.Sign(claims{"groups": "eng", "iss": i.URL + "/other"}), "", "not valid"},
		"another key":      {stranger.Sign(claims{"groups": "eng", "iss": i.URL}), "", "not valid"},
	} {
		me, err := w.admin.WhoAmI(metadata.AppendToOutgoingContext(w.as(c.token), auth.TenantHeader, c.tenant), &coveyv1.WhoAmIRequest{})
		got := me.GetName() + " " + me.GetTenant() + " " + me.GetRole().String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARevokedOrExpiredTokenStopsWorkingEvenInAStream(t *testing.T) {
	w := newWorld(t)
	token := w.token("ci", coveyv1.Access_ACCESS_VIEWER)
	stream := must(w.Watch(w.as(token.GetSecret()), &coveyv1.WatchRequest{SessionId: w.start(w.red, "hello")}))
	must(stream.Recv())
	must(w.admin.RevokeToken(w.red, &coveyv1.RevokeTokenRequest{Id: token.GetToken().GetId()}))
	_, err := stream.Recv()
	wantCode(t, "the open stream", err, codes.Unavailable)

	old := &coveyv1.Token{Id: "tok_old", Role: coveyv1.Access_ACCESS_ADMIN, Expires: timestamppb.New(time.Now().Add(-time.Minute))}
	check(t, w.log.AddToken(t.Context(), "red", auth.Hash("covey_old"), old))
	for _, secret := range []string{token.GetSecret(), "covey_old", auth.Hash("covey_old")} {
		_, err = w.admin.WhoAmI(w.as(secret), &coveyv1.WhoAmIRequest{})
		wantCode(t, secret, err, codes.Unauthenticated)
	}
}

func TestAGatewayRefusesToStartOpen(t *testing.T) {
	short := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(short, []byte("admin"), 0o600))
	for want, text := range map[string]string{
		`"tenants"`:   `{"gateway": {"listen": "127.0.0.1:0"}}`,
		`"tls"`:       `{"gateway": {"listen": ":0"}, "tenants": {"red": {}}}`,
		`"cert"`:      `{"gateway": {"listen": "127.0.0.1:0", "tls": {}}, "tenants": {"red": {}}}`,
		"at least 32": `{"gateway": {"listen": "127.0.0.1:0"}, "tenants": {"red": {"admin_token_file": "` + short + `"}}}`,
	} {
		cfg := &settings.Config{}
		check(t, json.Unmarshal([]byte(text), cfg))
		if _, err := enterprise.New(cfg, nil, nil).Listen(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

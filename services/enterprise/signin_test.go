package enterprise_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/enterprise"
	"github.com/covey-dev/covey/services/settings"
)

// issuer is an OpenID provider with the device grant, whose refresh tokens work once.
type issuer struct {
	url string
	key *ecdsa.PrivateKey

	mu        sync.Mutex
	refresh   string
	refreshes int
}

type claims = map[string]any

func newIssuer(t *testing.T) *issuer {
	i, mux := &issuer{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}, http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	i.url = server.URL
	answer := func(path string, body func(http.ResponseWriter, *http.Request) claims) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			check(t, json.NewEncoder(w).Encode(body(w, r)))
		})
	}
	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: i.key.Public(), KeyID: "k", Algorithm: oidc.ES256}}})
	answer("/.well-known/openid-configuration", func(http.ResponseWriter, *http.Request) claims {
		return claims{
			"issuer": i.url, "jwks_uri": i.url + "/keys", "token_endpoint": i.url + "/token",
			"device_authorization_endpoint": i.url + "/device", "id_token_signing_alg_values_supported": []string{oidc.ES256},
		}
	})
	answer("/device", func(_ http.ResponseWriter, r *http.Request) claims {
		if r.FormValue("client_id") != "covey" || !strings.Contains(r.FormValue("scope"), "offline_access") {
			t.Errorf("the device request was %v", r.Form)
		}
		return claims{"device_code": "device", "user_code": "WXYZ", "verification_uri": i.url + "/activate", "expires_in": 600, "interval": 1}
	})
	answer("/token", i.grant)
	return i
}

// grant's first ID token is about to expire, and later ones last.
func (i *issuer) grant(w http.ResponseWriter, r *http.Request) claims {
	i.mu.Lock()
	defer i.mu.Unlock()
	life := 29 * time.Second
	if given := r.FormValue("refresh_token"); given != "" && given == i.refresh {
		i.refreshes, life = i.refreshes+1, time.Hour
	} else if r.FormValue("device_code") != "device" {
		w.WriteHeader(http.StatusBadRequest)
		return claims{"error": "invalid_grant"}
	}
	i.refresh = rand.Text()
	return claims{
		"access_token": "opaque", "token_type": "Bearer", "expires_in": 86400, "refresh_token": i.refresh,
		"id_token": i.sign(claims{"email": "dev@example.com", "email_verified": true, "exp": time.Now().Add(life).Unix()}),
	}
}

func (i *issuer) sign(own claims) string {
	all := claims{"iss": i.url, "aud": "covey", "sub": "42", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, own)
	return oidctest.SignIDToken(i.key, "k", oidc.ES256, string(must(json.Marshal(all))))
}

func (i *issuer) configure(cfg *settings.Config) {
	cfg.Gateway.OIDC = &auth.Issuer{URL: i.url, ClientID: "covey"}
	red, blue := cfg.Tenants["red"], cfg.Tenants["blue"]
	red.Admins, red.Members, red.Viewers = []string{"user:Dev@example.com"}, []string{"group:eng"}, []string{"group:all", "subject:7"}
	blue.Members = []string{"group:ops"}
	cfg.Tenants["red"], cfg.Tenants["blue"] = red, blue
}

func TestIDTokensGiveTheRostersRoles(t *testing.T) {
	i := newIssuer(t)
	w, stranger := newWorld(t, i.configure), &issuer{url: i.url, key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	both := i.sign(claims{"groups": []string{"eng", "ops"}})
	for name, c := range map[string]struct{ token, tenant, want string }{
		"by address":       {i.sign(claims{"email": "DEV@example.com", "email_verified": true}), "", "user:dev@example.com red ACCESS_ADMIN"},
		"the best role":    {i.sign(claims{"groups": []string{"all", "eng"}}), "", "subject:42 red ACCESS_MEMBER"},
		"a single group":   {i.sign(claims{"groups": "all"}), "", "subject:42 red ACCESS_VIEWER"},
		"by subject":       {i.sign(claims{"sub": "7"}), "", "subject:7 red ACCESS_VIEWER"},
		"unverified":       {i.sign(claims{"email": "dev@example.com"}), "", "in no tenant"},
		"two tenants":      {both, "", "one of blue, red"},
		"one of two":       {both, "blue", "subject:42 blue ACCESS_MEMBER"},
		"not theirs":       {i.sign(claims{"groups": "eng"}), "blue", `not in the tenant "blue"`},
		"nor the token's":  {adminToken("red"), "blue", `not in the tenant "blue"`},
		"expired":          {i.sign(claims{"groups": "eng", "exp": 1}), "", "has expired"},
		"another audience": {i.sign(claims{"groups": "eng", "aud": "wiki"}), "", "not valid"},
		"another issuer":   {i.sign(claims{"groups": "eng", "iss": i.url + "/other"}), "", "not valid"},
		"another key":      {stranger.sign(claims{"groups": "eng"}), "", "not valid"},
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

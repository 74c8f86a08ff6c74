// Package authtest has a stand-in for an OpenID provider.
package authtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
)

// ClientID is the one client that an Issuer knows, and Email the user whom it signs in.
const (
	ClientID = "covey"
	Email    = "dev@example.com"
)

// Issuer has the device grant, which it approves at once. Its refresh tokens work once.
type Issuer struct {
	*httptest.Server
	key       *ecdsa.PrivateKey
	firstLife time.Duration

	mu        sync.Mutex
	refresh   string
	refreshes int
}

// Claims are those of an ID token.
type Claims = map[string]any

// Start serves on loopback until Close. A login's ID token lasts for firstLife, and refreshed ones an hour.
func Start(firstLife time.Duration) *Issuer {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // rand.Reader cannot fail
	mux := http.NewServeMux()
	i := &Issuer{Server: httptest.NewServer(mux), key: key, firstLife: firstLife}
	answer := func(path string, body func(*http.Request) Claims) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			claims := body(r)
			if claims["error"] != nil {
				w.WriteHeader(http.StatusBadRequest)
			}
			_ = json.NewEncoder(w).Encode(claims) // the client reports a broken answer
		})
	}
	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.ES256}}})
	answer("/.well-known/openid-configuration", func(*http.Request) Claims {
		return Claims{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys", "token_endpoint": i.URL + "/token",
			"device_authorization_endpoint": i.URL + "/device", "id_token_signing_alg_values_supported": []string{oidc.ES256},
		}
	})
	answer("/device", func(r *http.Request) Claims {
		if r.FormValue("client_id") != ClientID || !strings.Contains(r.FormValue("scope"), "offline_access") {
			return Claims{"error": "invalid_request", "error_description": r.Form.Encode()}
		}
		return Claims{"device_code": "device", "user_code": "WXYZ", "verification_uri": i.URL + "/activate", "expires_in": 600, "interval": 1}
	})
	answer("/token", i.grant)
	return i
}

func (i *Issuer) grant(r *http.Request) Claims {
	i.mu.Lock()
	defer i.mu.Unlock()
	life := i.firstLife
	if given := r.FormValue("refresh_token"); given != "" && given == i.refresh {
		i.refreshes, life = i.refreshes+1, time.Hour
	} else if r.FormValue("device_code") != "device" {
		return Claims{"error": "invalid_grant"}
	}
	i.refresh = rand.Text()
	return Claims{
		"access_token": "opaque", "token_type": "Bearer", "expires_in": 86400, "refresh_token": i.refresh,
		"id_token": i.Sign(Claims{"email": Email, "email_verified": true, "exp": time.Now().Add(life).Unix()}),
	}
}

// Refreshes counts the refresh tokens that have been used.
func (i *Issuer) Refreshes() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.refreshes
}

// Sign makes an ID token that is valid unless these claims, which must be plain values, say otherwise.
func (i *Issuer) Sign(own Claims) string {
	all := Claims{"iss": i.URL, "aud": ClientID, "sub": "42", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, own)
	text, _ := json.Marshal(all)
	return oidctest.SignIDToken(i.key, "k", oidc.ES256, string(text))
}

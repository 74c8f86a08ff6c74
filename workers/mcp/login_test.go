package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"github.com/covey-dev/covey/internal/config"
)

// issuer guards a server. It honours only its latest access token, and each refresh token once.
type issuer struct {
	mu         sync.Mutex
	generation int
	revoked    bool
	challenge  string
}

func (i *issuer) handler() http.Handler {
	mux, server := http.NewServeMux(), streamable(toyServer())
	answer := func(pattern string, do func(r *http.Request, origin string) (int, map[string]any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			i.mu.Lock()
			defer i.mu.Unlock()
			status, body := do(r, "http://"+r.Host)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	answer("/.well-known/oauth-protected-resource/mcp", func(_ *http.Request, origin string) (int, map[string]any) {
		return 200, map[string]any{"resource": origin + "/mcp", "authorization_servers": []string{origin}}
	})
	answer("/.well-known/oauth-authorization-server", func(_ *http.Request, origin string) (int, map[string]any) {
		return 200, map[string]any{
			"issuer": origin, "authorization_endpoint": origin + "/authorize", "token_endpoint": origin + "/token",
			"registration_endpoint": origin + "/register", "code_challenge_methods_supported": []string{"S256"},
		}
	})
	answer("/register", func(*http.Request, string) (int, map[string]any) {
		return 201, map[string]any{"client_id": "client", "token_endpoint_auth_method": "none"}
	})
	answer("/token", func(r *http.Request, _ string) (int, map[string]any) {
		byCode := r.FormValue("code") == "code" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == i.challenge
		if r.FormValue("client_id") != "client" || !byCode && r.FormValue("refresh_token") != fmt.Sprint("refresh", i.generation) {
			return 400, map[string]any{"error": "invalid_grant"}
		}
		i.generation, i.revoked = i.generation+1, false
		return 200, map[string]any{"access_token": fmt.Sprint("access", i.generation), "refresh_token": fmt.Sprint("refresh", i.generation), "expires_in": 3600}
	})
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		i.change(func() { i.challenge = r.FormValue("code_challenge") })
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=code&state="+r.FormValue("state"), http.StatusFound)
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		good := false
		i.change(func() {
			good = !i.revoked && r.Header.Get("Authorization") == fmt.Sprint("Bearer access", i.generation)
		})
		if !good {
			http.Error(w, "log in", http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(w, r)
	})
	return mux
}

func (i *issuer) change(do func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	do()
}

func TestALoginIsSavedRefreshedOnceAndLost(t *testing.T) {
	guard := &issuer{}
	s := newServer(t, config.MCPServer{URL: serve(t, guard.handler()) + "/mcp"})
	if _, err := s.Catalog(t.Context()); !errors.Is(err, ErrNeedsLogin) {
		t.Fatal(err)
	}
	if err := s.Login(t.Context(), func(page string) error {
		response, err := http.Get(page)
		if err == nil {
			response.Body.Close()
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(s.place.Env.MCPTokenFile(s.Settings.URL)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}
	pid := fmt.Sprint(os.Getpid())
	contains(t, call(t, s, "pid", "{}"), pid)

	guard.change(func() { guard.revoked = true })
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() { contains(t, call(t, s, "pid", "{}"), pid) })
	}
	calls.Wait()
	guard.change(func() {
		if guard.generation != 2 {
			t.Errorf("%d tokens were issued, want 2", guard.generation)
		}
		guard.generation = 9
	})
	contains(t, call(t, s, "pid", "{}"), "covey mcp auth s")
}

func TestHeadersStayWithTheirOrigin(t *testing.T) {
	server := streamable(toyServer())
	elsewhere := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "" {
			t.Error("the key followed a redirect")
		}
		server.ServeHTTP(w, r)
	}))
	own := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "secret" {
			t.Error("the key was not sent")
		}
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
	}))
	names(t, newServer(t, config.MCPServer{URL: own, Headers: map[string]string{"X-Key": "secret"}}))
}

package login

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/covey-dev/covey/internal/config"
)

func TestARefreshWithoutAnIDTokenKeepsTheNextRefreshToken(t *testing.T) {
	const id = "header.e30.signature"
	var used atomic.Int32
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("refresh_token") != fmt.Sprint(used.Load()) {
			http.Error(w, "spent", http.StatusBadRequest)
			return
		}
		grant := map[string]string{"access_token": "opaque", "refresh_token": fmt.Sprint(used.Add(1))}
		if used.Load() > 1 {
			grant["id_token"] = id
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(grant)
	}))
	defer issuer.Close()
	env := config.Env{"HOME=" + t.TempDir()}
	if err := Save(env, "server", &Login{Token: "expired", Refresh: "0", TokenURL: issuer.URL}); err != nil {
		t.Fatal(err)
	}
	if token, err := Token(t.Context(), env, "server"); err == nil || !strings.Contains(err.Error(), "no ID token") {
		t.Errorf("the first refresh gave %q, %v", token, err)
	}
	if token, err := Token(t.Context(), env, "server"); token != id || err != nil {
		t.Errorf("the second refresh gave %q, %v", token, err)
	}
}

package runner

import (
	"context"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider/registry"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workflows"
)

type endedSession struct{ *oneSession }

func (endedSession) Events(context.Context, string, int64, int) ([]*coveyv1.Event, error) {
	return transcript.Events(&coveyv1.Ended{}), nil
}

// servePrivately returns a server's address, and the environment of a caller who trusts its authority.
func servePrivately(t *testing.T, body string) (string, config.Env) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }))
	t.Cleanup(server.Close)
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return server.URL, config.Env{"SSL_CERT_FILE=" + authority}
}

func TestTheWebhookIsReachedWithTheCallersNetworkSettings(t *testing.T) {
	s, o := subagentAfter(t)
	s.Log, s.Jobs, s.Models = endedSession{o}, &job.Vault{}, registry.New()
	s.job.Config.Webhook.URL, s.job.Env = servePrivately(t, "")
	if err := s.Jobs.Put(t.Context(), "s", s.job); err != nil {
		t.Fatal(err)
	} else if err := s.announce(t.Context(), workflows.Aside{Session: "s", Seq: 1}); err != nil {
		t.Error(err)
	}
}

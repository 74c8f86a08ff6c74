package roles

import (
	"encoding/json"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/services/settings"
)

func TestNoAgentGetsPastItsSandboxOnASharedHost(t *testing.T) {
	n := &node{cfg: &settings.Config{
		Files: []string{"/secrets/redis"}, InternalTLS: settings.TLS{Key: "/tls/key"}, Host: settings.Host{Dir: "/state"},
	}}
	sandbox := &hostv1.Sandbox{RootAgent: true, Settings: []byte(`{"hidden": ["own"]}`)}
	for _, grant := range []*hostv1.Grant{{Unconfined: true}, {Readable: []string{"/tls/key"}}, {Writable: []string{"/state"}}} {
		if err := n.confine(&hostv1.RunRequest{Sandbox: sandbox, Grant: grant}); status.Code(err) != codes.PermissionDenied {
			t.Errorf("the grant %v got %v", grant, err)
		}
	}
	var confined config.Sandbox
	if err := n.confine(&hostv1.RunRequest{Sandbox: sandbox, Grant: &hostv1.Grant{}}); err != nil || json.Unmarshal(sandbox.GetSettings(), &confined) != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"own", "/secrets/redis", "/tls/key", "/state"} {
		if !slices.Contains(confined.Hidden, path) {
			t.Errorf("%s is not among %v", path, confined.Hidden)
		}
	}
	if sandbox.GetRootAgent() {
		t.Error("the root agent shares the host's network")
	}
}

package enterprise_test

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/clients/web"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/lease"
	"github.com/covey-dev/covey/services/accounts"
	"github.com/covey-dev/covey/services/bus"
	"github.com/covey-dev/covey/services/console"
	"github.com/covey-dev/covey/services/enterprise"
	"github.com/covey-dev/covey/services/gateway"
	"github.com/covey-dev/covey/services/sessionlog"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/services/telemetry"
	"github.com/covey-dev/covey/services/tenancy"
)

const project = "/work/shop"

// world is a gateway with two tenants, red and blue, over TLS. No workflow runs in it.
type world struct {
	*testing.T
	coveyv1.CoveyServiceClient
	admin   coveyv1.AdminServiceClient
	conn    *grpc.ClientConn
	url, ca string
	// red and blue carry their tenants' first admin tokens.
	red, blue context.Context

	basics  *enterprise.Basics
	metrics *telemetry.Metrics
	gateway *gateway.Gateway
	log     *sessionlog.Log
	host    *host
}

func adminToken(tenant string) string { return tenant + strings.Repeat("0", 32) }

func newWorld(t *testing.T, adjust ...func(*settings.Config)) *world {
	s, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "covey.db"))
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return worldOn(t, s, adjust...)
}

func worldOn(t *testing.T, s *store.Store, adjust ...func(*settings.Config)) *world {
	dir := t.TempDir()
	w := &world{T: t, ca: filepath.Join(dir, "tls.pem"), log: sessionlog.New(s, bus.New()), host: &host{}}
	writeCertificate(t, w.ca)
	cfg := &settings.Config{
		Gateway: settings.Gateway{Listen: "127.0.0.1:0", TLS: &settings.TLS{Cert: w.ca, Key: w.ca}}, MaxModelCalls: 8, Tenants: tenancy.Tenants{},
	}
	for _, name := range []string{"red", "blue"} {
		tenant := tenancy.Tenant{}
		tenant.AdminTokenFile = filepath.Join(dir, name)
		check(t, os.WriteFile(tenant.AdminTokenFile, []byte(adminToken(name)+"\r\n"), 0o600))
		cfg.Tenants[name] = tenant
	}
	for _, change := range adjust {
		change(cfg)
	}
	check(t, cfg.Tenants.Validate())

	var err error
	w.metrics, err = telemetry.NewMetrics(t.Context())
	check(t, err)
	w.basics = enterprise.New(cfg, s, w.metrics)
	w.basics.Recheck = 20 * time.Millisecond
	jobs := accounts.NewKeeper(s, cfg)
	w.gateway = &gateway.Gateway{
		Log: w.log, Jobs: jobs, Models: models{}, Host: hostv1.NewHostServiceClient(w.host), Wake: func(context.Context, string) error { return nil },
	}
	api, err := w.basics.Listen(jobs.Strip)
	check(t, err)
	coveyv1.RegisterCoveyServiceServer(api.GRPC, w.gateway)
	pages := &console.Service{Store: s, API: w.gateway, Files: web.Files(), Issuer: cfg.Gateway.OIDC}
	coveyv1.RegisterConsoleServiceServer(api.GRPC, pages)
	api.Front = pages.Front
	coveyv1.RegisterWorkspaceServiceServer(api.GRPC, &gateway.Workspaces{Gateway: w.gateway})
	healthv1.RegisterHealthServer(api.GRPC, health.NewServer())
	reflection.Register(api.GRPC)
	api.GRPC.RegisterService(&grpc.ServiceDesc{ServiceName: hostv1.HostService_ServiceDesc.ServiceName, Methods: hostv1.HostService_ServiceDesc.Methods,
		HandlerType: hostv1.HostService_ServiceDesc.HandlerType}, hostv1.UnimplementedHostServiceServer{}) // a service that has no rules
	served := make(chan error, 1)
	go func() { served <- api.Serve() }()
	t.Cleanup(func() {
		api.Shutdown(t.Context())
		check(t, <-served)
	})

	transport, err := credentials.NewClientTLSFromFile(w.ca, "")
	check(t, err)
	w.conn, err = grpc.NewClient(api.Addr().String(), grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	check(t, err)
	t.Cleanup(func() { w.conn.Close() })
	w.url, w.CoveyServiceClient, w.admin = "https://"+api.Addr().String(), coveyv1.NewCoveyServiceClient(w.conn), coveyv1.NewAdminServiceClient(w.conn)
	w.red, w.blue = w.as(adminToken("red")), w.as(adminToken("blue"))
	return w
}

func red(change func(*tenancy.Tenant)) func(*settings.Config) {
	return func(cfg *settings.Config) {
		tenant := cfg.Tenants["red"]
		change(&tenant)
		cfg.Tenants["red"] = tenant
	}
}

func (w *world) as(token string) context.Context {
	return metadata.AppendToOutgoingContext(w.Context(), "authorization", "Bearer "+token)
}

func (w *world) token(name string, role coveyv1.Access) *coveyv1.CreateTokenResponse {
	return must(w.admin.CreateToken(w.red, &coveyv1.CreateTokenRequest{Name: name, Role: role}))
}

func caller(cfg config.Config) *coveyv1.Caller {
	cfg.Project = project
	return &coveyv1.Caller{Directory: project, Config: must(json.Marshal(cfg))}
}

func (w *world) start(ctx context.Context, text string) string {
	return must(w.Prompt(ctx, &coveyv1.PromptRequest{Text: text, RequestId: "for " + text, Caller: caller(config.Config{})})).GetSession().GetId()
}

// append writes to a log as a runner would.
func (w *world) append(id string, payloads ...proto.Message) {
	must(w.basics.Log(w.log).Update(w.Context(), id, 0, func(*transcript.State) ([]*coveyv1.Event, error) { return transcript.Events(payloads...), nil }))
}

func (w *world) finish(id string) {
	w.append(id, &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED})
}

// callTool leaves a bash call started, and returns its id.
func (w *world) callTool(id, command string) string {
	call := &coveyv1.ToolCall{Id: rand.Text(), ModelCallId: "c1", Tool: "bash", Arguments: fmt.Sprintf(`{"command":%q}`, command)}
	w.append(id, &coveyv1.Replied{Message: &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Call{Call: call}}}}})
	w.append(id, &coveyv1.CallStarted{CallId: call.GetId()})
	return call.GetId()
}

func (w *world) audit(ctx context.Context, req *coveyv1.ListAuditRequest) (entries []*coveyv1.AuditEntry) {
	for pages := must(w.admin.ListAudit(ctx, req)); ; {
		page, err := pages.Recv()
		if errors.Is(err, io.EOF) {
			return entries
		}
		entries = append(entries, must(page, err).GetEntries()...)
	}
}

// host records what it is asked, and answers with empty messages.
type host struct {
	mu    sync.Mutex
	asked []string
}

func (h *host) Invoke(ctx context.Context, method string, request, _ any, _ ...grpc.CallOption) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asked = append(h.asked, fmt.Sprint(method, " for ", lease.Outgoing(ctx).Tenant, ": ", request))
	return nil
}

func (h *host) NewStream(ctx context.Context, _ *grpc.StreamDesc, method string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, cmp.Or(h.Invoke(ctx, method, nil, nil), status.Error(codes.Unimplemented, "this host has no streams"))
}

func (h *host) requests() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Join(h.asked, "\n")
}

type models struct{}

func (models) Model(context.Context, *config.Config, config.Env, string) (*provider.Model, error) {
	return &provider.Model{ID: "acme/large"}, nil
}

func (models) List(context.Context, *config.Config, config.Env, bool) ([]*coveyv1.Model, error) {
	return []*coveyv1.Model{{Id: "acme/large"}}, nil
}

func writeCertificate(t *testing.T, path string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "covey"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	check(t, os.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})...), 0o600))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, what string, err error, code codes.Code) {
	t.Helper()
	if status.Code(err) != code {
		t.Errorf("%s: got %v, want %v", what, err, code)
	}
}

package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"embed"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/covey-dev/covey/sandbox/container"
)

// The tests run as a user who may be unable to read the checkout.
//
//go:embed all:helm
var chart embed.FS

type object = map[string]any

// apiServer is a kube-apiserver with its etcd. It has no controllers, scheduler or kubelet.
type apiServer struct {
	container.API // as its admin
	address       string
	folder        string
	authority     []byte
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func eventually(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !met(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func serve(t *testing.T, folder, program string, arguments ...string) {
	log, err := os.Create(filepath.Join(folder, program+".log"))
	must(t, err)
	server := exec.Command(program, arguments...)
	server.Stdout, server.Stderr = log, log
	must(t, server.Start(), log.Close())
	t.Cleanup(func() {
		_, _ = server.Process.Kill(), server.Wait()
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of %s's log:\n%s", program, text[max(0, len(text)-1000):])
		}
	})
}

type signer struct {
	token string
	next  http.RoundTripper
}

func (s signer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+s.token)
	return s.next.RoundTrip(request)
}

func (s *apiServer) as(token string) container.API {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.authority)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return container.API{Base: "https://" + s.address, Client: &http.Client{Transport: signer{token, transport}}}
}

func startAPIServer(t *testing.T) *apiServer {
	s, token := &apiServer{address: freeAddress(t), folder: t.TempDir()}, rand.Text()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err, os.CopyFS(s.folder, chart),
		os.WriteFile(s.folder+"/key", pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600),
		os.WriteFile(s.folder+"/tokens", []byte(token+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(s.folder+"/kubeconfig", fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
			"clusters": [{"name": "test", "cluster": {"server": "https://%s", "certificate-authority": "apiserver.crt"}}],
			"users": [{"name": "admin", "user": {"token": %q}}],
			"contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}]}`, s.address, token), 0o600))
	etcd, peer := "http://"+freeAddress(t), "http://"+freeAddress(t)
	serve(t, s.folder, "etcd", "--data-dir", s.folder+"/etcd", "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	_, port, _ := net.SplitHostPort(s.address)
	serve(t, s.folder, "kube-apiserver", "--etcd-servers", etcd, "--bind-address=127.0.0.1", "--secure-port", port, "--cert-dir", s.folder,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--token-auth-file", s.folder+"/tokens", "--authorization-mode=RBAC", "--allow-privileged",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", "--service-account-issuer=https://issuer.invalid",
		"--service-account-key-file", s.folder+"/key", "--service-account-signing-key-file", s.folder+"/key")
	eventually(t, "the API server", func() bool {
		s.authority, _ = os.ReadFile(s.folder + "/apiserver.crt")
		s.API = s.as(token)
		return s.Call(t.Context(), http.MethodGet, "/readyz", nil, nil) == nil
	})
	return s
}

func (s *apiServer) helm(arguments ...string) (string, error) {
	helm := exec.Command("helm", append([]string{"--kubeconfig", s.folder + "/kubeconfig"}, arguments...)...)
	helm.Dir = s.folder
	out, err := helm.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("helm %s: %w\n%s", arguments[0], err, out)
	}
	return string(out), err
}

func (s *apiServer) get(t *testing.T, path string) (found object) {
	t.Helper()
	must(t, s.Call(t.Context(), http.MethodGet, path, nil, &found))
	return found
}

func (s *apiServer) post(t *testing.T, path string, body object) (made object) {
	t.Helper()
	must(t, s.Call(t.Context(), http.MethodPost, path, body, &made))
	return made
}

// at follows names and indexes into decoded JSON. What is not there is the zero value.
func at[T any](value any, path ...any) T {
	for _, step := range path {
		if index, ok := step.(int); !ok {
			fields, _ := value.(object)
			value = fields[step.(string)]
		} else if list, _ := value.([]any); index < len(list) {
			value = list[index]
		} else {
			value = nil
		}
	}
	found, _ := value.(T)
	return found
}

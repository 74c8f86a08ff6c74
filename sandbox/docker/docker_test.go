package docker

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/sandboxtest"
	"github.com/covey-dev/covey/sandbox/sandboxtest/podman"
)

func socket() string { return podman.Folder() + "/engine.sock" }

func backendOf(owner string) *Backend {
	worker, _ := os.Executable()
	return New(worker, owner, config.Env{"DOCKER_HOST=unix://" + socket()})
}

var subject = sandboxtest.Subject{
	New:   func(string) sandbox.Backend { return backendOf(rand.Text()) },
	Lacks: []sandboxtest.Ability{sandboxtest.HostDisk},
}

func TestMain(m *testing.M) {
	podman.Enter("covey", "coveyd", "covey-worker")
	sandboxtest.Main(m, subject)
}

func TestWithPodman(t *testing.T) {
	podman.Need(t)
	podman.Run(t, "info")
	service := exec.Command("podman", "system", "service", "--time=0", "unix://"+socket())
	if err := service.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = service.Process.Signal(os.Interrupt), service.Wait() })
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("unix", socket()); err == nil {
			conn.Close()
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	t.Run("the default image is never pulled", defaultImageIsNotPulled)
	podman.Import(t, DefaultImage)
	t.Run("conformance", func(t *testing.T) { sandboxtest.Run(t, subject) })
	t.Run("a host collects its own orphans and no others", orphansAreCollected)
	t.Run("a private image is pulled with a login that stays outside", privateImageIsPulled)
	t.Run("an approved command of the root agent runs on the host", wayOut)
	t.Run("a laptop's job and its subagent run in containers", laptopJob)
}

func says(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v, want one line with %q", err, cause)
	}
}

func defaultImageIsNotPulled(t *testing.T) {
	b := backendOf("default")
	says(t, b.Ready(t.Context(), config.Sandbox{}), "set sandbox.image")
	_, err := b.Start(t.Context(), sandboxtest.Spec(t, ""))
	says(t, err, "set sandbox.image")
	if err := b.Ready(t.Context(), config.Sandbox{Image: "named"}); err != nil {
		t.Error(err)
	}
}

func orphansAreCollected(t *testing.T) {
	for _, owner := range []string{"mine", "theirs"} {
		podman.Run(t, "create", "--network=none", "--name", owner, "--label", ownerLabel+"="+owner, DefaultImage)
	}
	sandboxtest.Output(t, backendOf("mine"), sandboxtest.Spec(t, ""), "true")
	for owner, want := range map[string]string{"mine": "", "theirs": "theirs"} {
		if got := podman.Run(t, "ps", "--all", "--filter", "label="+ownerLabel+"="+owner, "--format", "{{.Names}}"); got != want {
			t.Errorf("the containers of %s are %q, want %q", owner, got, want)
		}
	}
}

// registry serves one image, to the user "me" with the password "canary".
func registry(t *testing.T) string {
	blobs := map[string][]byte{}
	describe := func(kind string, blob []byte) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(blob))
		blobs["/v2/private/blobs/"+digest] = blob
		return fmt.Sprintf(`{"mediaType": "application/vnd.oci.image.%s", "size": %d, "digest": %q}`, kind, len(blob), digest)
	}
	layer := podman.Layer(t)
	settings := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Env": ["ORIGIN=private"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, sha256.Sum256(layer))
	blobs["/v2/"] = nil
	blobs["/v2/private/manifests/1"] = fmt.Appendf(nil, `{"schemaVersion": 2, "config": %s, "layers": [%s]}`,
		describe("config.v1+json", settings), describe("layer.v1.tar", layer))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		blob, known := blobs[r.URL.Path]
		if _, password, _ := r.BasicAuth(); password != "canary" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if !known {
			http.NotFound(w, r)
		} else {
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			_, _ = w.Write(blob)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func privateImageIsPulled(t *testing.T) {
	address, b, spec := registry(t), backendOf("private"), sandboxtest.Spec(t, "")
	spec.Settings.Image = address + "/private:1"
	_, err := b.Start(t.Context(), spec)
	says(t, err, "pull the image")

	logins := config.EnvOf(spec.Agent.Environment).Home() + "/.docker"
	login := base64.StdEncoding.EncodeToString([]byte("me:canary"))
	if err := os.Mkdir(logins, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(logins+"/config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, address, login), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := sandboxtest.Output(t, b, spec, `echo $ORIGIN; env | grep -e canary -e `+login+` || grep -r auth ~ || true`); got != "private" {
		t.Errorf("got %q, want the private image and no login", got)
	}
}

func wayOut(t *testing.T) {
	b, spec := backendOf("out"), sandboxtest.Spec(t, "")
	spec.Grant = &hostv1.Grant{Unconfined: true}
	sandboxtest.Output(t, b, spec, `test -S `+socket())
	spec.Mounts[0].Layers = []string{t.TempDir()}
	_, err := b.Start(t.Context(), spec)
	says(t, err, "cannot run outside")
}

func TestProbeSaysWhatIsWrongWithTheEngine(t *testing.T) {
	for address, cause := range map[string]string{"unix://" + t.TempDir() + "/none": "no Docker engine", "ssh://engine.invalid": "unix://"} {
		_, err := New("worker", "owner", config.Env{"DOCKER_HOST=" + address}).Probe(t.Context())
		says(t, err, cause)
	}
}

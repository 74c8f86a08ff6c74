package deploy

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/kubernetes"
	"github.com/covey-dev/covey/sandbox/sandboxtest"
	"github.com/covey-dev/covey/sandbox/sandboxtest/podman"
)

const (
	sandboxPods    = "/api/v1/namespaces/covey-sandboxes/pods"
	serverVariable = "COVEY_TEST_API_SERVER"
)

func volume() string { return podman.Folder() + "/volume" }

// backendOf is the back end in one of the chart's hosts, with that host's rights alone.
func backendOf(host string) *kubernetes.Backend {
	worker, _ := os.Executable()
	return kubernetes.New(worker, kubernetes.Options{
		Server: os.Getenv(serverVariable), Account: podman.Folder() + "/account", Pod: host, Template: "covey-sandbox",
		IP: "127.0.0.1", Listen: "127.0.0.1:0",
	})
}

func TestMain(m *testing.M) {
	podman.Enter("coveyd", "covey-worker")
	// The suite starts this program as a host that it then kills.
	sandboxtest.Main(m, sandboxtest.Subject{New: func(string) sandbox.Backend { return backendOf("covey-host-1") }})
}

// addHost makes a pod as the StatefulSet's controller would, but with its volume at a given path.
func (s *apiServer) addHost(t *testing.T, name, mountPath string) (uid string) {
	pod := at[object](s.get(t, "/apis/apps/v1/namespaces/covey-sandboxes/statefulsets/covey-host"), "spec", "template")
	spec := at[object](pod, "spec")
	at[object](pod, "metadata")["name"], spec["nodeName"] = name, node
	spec["volumes"] = append(at[[]any](spec, "volumes"), object{"name": "state", "persistentVolumeClaim": object{"claimName": "state-" + name}})
	for _, mount := range at[[]any](spec, "containers", 0, "volumeMounts") {
		if at[string](mount, "name") == "state" {
			mount.(object)["mountPath"] = mountPath
		}
	}
	return at[string](s.post(t, sandboxPods, pod), "metadata", "uid")
}

func (s *apiServer) sandboxesOf(t *testing.T, host string) []any {
	return at[[]any](s.get(t, sandboxPods+"?labelSelector=covey/host%3D"+host), "items")
}

func (s *apiServer) tokenOf(t *testing.T, namespace, account string) string {
	request := object{"spec": object{"expirationSeconds": 3600}}
	return at[string](s.post(t, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+account+"/token", request), "status", "token")
}

func says(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

func (s *apiServer) testSandboxes(t *testing.T) {
	account := podman.Folder() + "/account"
	ownVolume := podman.Folder() + "/volume-2"
	t.Cleanup(func() { podman.Run(t, "unshare", "rm", "-rf", volume(), ownVolume, account) })
	must(t, os.Mkdir(ownVolume, 0o755), os.Mkdir(volume(), 0o755), os.Mkdir(account, 0o700), os.WriteFile(account+"/ca.crt", s.authority, 0o600),
		os.WriteFile(account+"/namespace", []byte("covey-sandboxes"), 0o600),
		os.WriteFile(account+"/token", []byte(s.tokenOf(t, "covey-sandboxes", "covey-host")), 0o600))
	t.Setenv(serverVariable, s.address)
	podman.Import(t, "covey-sandbox:next")
	podman.Run(t, "tag", "covey-sandbox:next", "team/go:1")
	startKubelet(t, s, sandboxPods, map[string]string{"state-covey-host-0": volume(), "state-covey-host-1": volume(), "state-covey-host-2": ownVolume})
	host, killedHost := s.addHost(t, "covey-host-0", volume()), s.addHost(t, "covey-host-1", volume())
	backend := backendOf("covey-host-0")
	defer backend.Close()

	if abilities, err := backend.Probe(t.Context()); err != nil || !abilities.Overlays {
		t.Fatalf("a pod has %+v: %v", abilities, err)
	}
	t.Run("conformance", func(t *testing.T) {
		sandboxtest.Run(t, sandboxtest.Subject{
			New: func(string) sandbox.Backend { return backend }, Folder: volume(),
			Lacks: []sandboxtest.Ability{sandboxtest.HostDisk, sandboxtest.UserFolders, sandboxtest.HostNetwork},
		})
	})

	var warm object
	eventually(t, "the warm pool to be all that is left", func() bool {
		pods := s.sandboxesOf(t, host)
		warm = at[object](pods, 0)
		return len(pods) == 1 && at[string](warm, "status", "phase") == "Running"
	})
	t.Run("a pod has the chart's runtime class, limits and pull secret", func(t *testing.T) {
		got := []string{
			at[string](warm, "spec", "runtimeClassName"), at[string](warm, "spec", "containers", 0, "resources", "limits", "memory"),
			at[string](warm, "spec", "imagePullSecrets", 0, "name"), at[string](warm, "metadata", "ownerReferences", 0, "uid"),
		}
		if want := []string{"strong", "4Gi", "login", host}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
	t.Run("a host can make no stronger pod", func(t *testing.T) { s.hostIsBounded(t, warm) })
	t.Run("a warm pod serves one sandbox, and its token one call", func(t *testing.T) {
		name := at[string](warm, "metadata", "name")
		eventually(t, "the warm pod to be used", func() bool {
			return sandboxtest.Output(t, backend, sandboxtest.Spec(t, volume()), `cat /proc/sys/kernel/hostname`) == name
		})
		says(t, s.Call(t.Context(), http.MethodGet, sandboxPods+"/"+name, nil, nil), "not found")
		variables := variablesOf(at[object](warm, "spec", "containers", 0))
		for _, token := range []string{variables[enter.TokenVariable], strings.Repeat("A", 26)} {
			conn, err := net.Dial("tcp", variables[enter.HostVariable])
			must(t, err)
			_, err = io.WriteString(conn, token)
			must(t, err, conn.SetDeadline(time.Now().Add(time.Minute)))
			if answer, err := io.ReadAll(conn); len(answer) > 0 || err != nil {
				t.Errorf("a call with a bad token got %q, %v", answer, err)
			}
			conn.Close()
		}
	})
	t.Run("only listed images and the host's volume are used", func(t *testing.T) {
		spec := sandboxtest.Spec(t, volume())
		spec.Settings.Image = "team/go:1"
		sandboxtest.Output(t, backend, spec, "true")
		for image, cause := range map[string]string{"stranger/go:1": "allowedImages", "team/absent:1": "ImagePullBackOff"} {
			spec.Settings.Image = image
			_, err := backend.Start(t.Context(), spec)
			says(t, err, cause)
		}
		_, err := backend.Start(t.Context(), sandboxtest.Spec(t, ""))
		says(t, err, "not on the host's volume")
	})
	t.Run("coveyd serves as a host", func(t *testing.T) { s.testHost(t, "covey-host-2", ownVolume, account) })
	t.Run("a host collects what its last life left, and leaves nothing at its close", func(t *testing.T) {
		if len(s.sandboxesOf(t, killedHost)) == 0 {
			t.Skip("the conformance suite, which kills a host, was not run")
		}
		again := backendOf("covey-host-1")
		_, err := again.Probe(t.Context())
		must(t, err, again.Close())
		// A deleted pod stays listed until its kubelet has let it go.
		for deadline := time.Now().Add(30 * time.Second); len(s.sandboxesOf(t, killedHost)) > 0 && time.Now().Before(deadline); {
			time.Sleep(100 * time.Millisecond)
		}
		if left, others := s.sandboxesOf(t, killedHost), s.sandboxesOf(t, host); len(left) != 0 || len(others) != 1 {
			t.Errorf("%d of its pods are left, and %d of another host's", len(left), len(others))
		}
	})
}

func variablesOf(container object) map[string]string {
	variables := map[string]string{}
	for _, variable := range at[[]any](container, "env") {
		variables[at[string](variable, "name")] = at[string](variable, "value")
	}
	return variables
}

// hostIsBounded asks, in dry runs, for a sandbox's pod with one thing changed.
func (s *apiServer) hostIsBounded(t *testing.T, sandbox object) {
	host := s.as(s.tokenOf(t, "covey-sandboxes", "covey-host"))
	original, err := json.Marshal(object{"metadata": object{"name": "changed"}, "spec": sandbox["spec"]})
	must(t, err)
	try := func(old, changed string) error {
		return host.Call(t.Context(), http.MethodPost, sandboxPods+"?dryRun=All", json.RawMessage(strings.Replace(string(original), old, changed, 1)), nil)
	}
	must(t, try("", ""))
	const claim = `"persistentVolumeClaim":{"claimName":"state-covey-host-0"}`
	for _, c := range []struct{ old, changed, cause string }{
		{`"runAsUser":0`, `"runAsUser":0,"privileged":true`, "no more privilege"},
		{`"SETUID"`, `"SYS_PTRACE"`, "no more privilege"},
		{`"restartPolicy"`, `"hostPID":true,"restartPolicy"`, "shares no namespace"},
		{claim, `"hostPath":{"path":"/any"}`, "no token or secret"},
		{claim, `"secret":{"secretName":"login"}`, "no token or secret"},
		{`"automountServiceAccountToken":false`, `"automountServiceAccountToken":true`, "no token or secret"},
		{`"runtimeClassName":"strong",`, ``, "runtime class"},
	} {
		says(t, try(c.old, c.changed), c.cause)
	}
	for _, path := range []string{"/api/v1/namespaces/covey-sandboxes/secrets", "/api/v1/namespaces/covey/pods", "/api/v1/nodes"} {
		says(t, host.Call(t.Context(), http.MethodGet, path, nil, nil), "forbidden")
	}
	for account, namespace := range map[string]string{"covey-gateway": "covey", "covey-worker": "covey", "covey-sandbox": "covey-sandboxes"} {
		says(t, s.as(s.tokenOf(t, namespace, account)).Call(t.Context(), http.MethodGet, sandboxPods, nil, nil), "forbidden")
	}
}

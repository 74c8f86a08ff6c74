package deploy

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/lease"
	"github.com/covey-dev/covey/sandbox/sandboxtest/podman"
	"github.com/covey-dev/covey/services/settings"
)

// hostPod is `coveyd host` in a container, with the command, files, variables and restrictions of the
// chart's pod. Only its addresses differ, and its bucket is a folder.
type hostPod struct {
	hostv1.HostServiceClient
	t         *testing.T
	name, ops string
	arguments []string
	// generation is that of every lease.
	generation int64
}

func (s *apiServer) newHostPod(t *testing.T, name, volume, account string) *hostPod {
	root, address := t.TempDir(), freeAddress(t)
	h := &hostPod{t: t, name: name, ops: freeAddress(t)}
	only, env := s.furnish(t, "covey", settings.RoleHost, root, "")
	file := root + at[string](only, "command", 3)
	var cfg object
	text, err := os.ReadFile(file)
	must(t, err, json.Unmarshal(text, &cfg))
	at[object](cfg, "host")["listen"], at[object](cfg, "ops")["listen"], cfg["bucket"] = address, h.ops, "file:///bucket?no_tmp_dir=1&metadata=skip"
	text, err = json.Marshal(cfg)
	must(t, err, os.WriteFile(file, text, 0o600), os.Mkdir(root+"/bucket", 0o700))

	h.arguments = []string{
		"run", "--detach", "--name", name, "--pull=never", "--network=host", "--userns=keep-id", "--user", fmt.Sprint(os.Getuid(), ":", os.Getgid()),
		"--read-only", "--read-only-tmpfs=false", "--tmpfs=/tmp", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--entrypoint", at[string](only, "command", 0),
	}
	for from, to := range map[string]string{
		root + "/etc/covey": "/etc/covey:ro", account: "/var/run/secrets/kubernetes.io/serviceaccount:ro", volume: at[string](cfg, "host", "dir"), root + "/bucket": "/bucket",
		podman.Folder() + "/coveyd": "/usr/bin/coveyd:ro", podman.Folder() + "/covey-worker": "/usr/bin/covey-worker:ro",
	} {
		h.arguments = append(h.arguments, "--volume", from+":"+to)
	}
	_, apiPort, _ := strings.Cut(s.address, ":")
	for _, pair := range append(env, "POD_IP=127.0.0.1", "COVEY_POD_NAME="+name, "COVEY_SANDBOX_LISTEN="+freeAddress(t), "COVEY_REDIS=redis://"+startSilentRedis(t),
		"KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT="+apiPort) {
		h.arguments = append(h.arguments, "--env", pair)
	}
	h.arguments = append(h.arguments, "covey-sandbox:next")
	for _, word := range at[[]any](only, "command")[1:] {
		h.arguments = append(h.arguments, word.(string))
	}

	files := root + "/etc/covey/internal-tls/"
	mutual, err := (&settings.TLS{CA: files + "ca.crt", Cert: files + "tls.crt", Key: files + "tls.key", ServerName: settings.InternalName}).Mutual()
	must(t, err)
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(mutual)), grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	must(t, err)
	t.Cleanup(func() {
		if conn.Close(); t.Failed() {
			said, _ := exec.Command("podman", "logs", name).CombinedOutput()
			t.Logf("the host said:\n%s", said)
		}
		podman.Run(t, "rm", "--force", "--ignore", "--time=0", name)
	})
	h.HostServiceClient = hostv1.NewHostServiceClient(conn)
	return h
}

// startSilentRedis returns an address that never answers, which a host must be able to do without.
func startSilentRedis(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func (h *hostPod) start() {
	h.generation++
	podman.Run(h.t, h.arguments...)
	eventually(h.t, "the host to be ready", func() bool {
		if podman.Run(h.t, "inspect", "--format={{.State.Running}}", h.name) != "true" {
			h.t.Fatal("the host has ended")
		}
		response, err := http.Get("http://" + h.ops + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func (h *hostPod) drain() {
	podman.Run(h.t, "stop", "--time=80", h.name)
	if status := podman.Run(h.t, "inspect", "--format={{.State.ExitCode}}", h.name); status != "0" {
		h.t.Fatalf("the host ended with status %s", status)
	}
	podman.Run(h.t, "rm", h.name)
}

func (h *hostPod) leased(view string) context.Context {
	return lease.With(h.t.Context(), lease.Lease{Tenant: "trial", Root: "job", View: view, Generation: h.generation})
}

// begin starts a job from the commit that a script makes.
func (h *hostPod) begin(script string) {
	git := exec.Command("sh", "-ec", "git init -q; "+script+`; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm start
		git rev-parse HEAD; echo HEAD | git pack-objects --revs --stdout -q`)
	git.Dir = h.t.TempDir()
	out, err := git.Output()
	must(h.t, err)
	commit, pack, _ := bytes.Cut(out, []byte("\n"))
	upload, err := h.Upload(h.leased(""))
	must(h.t, err)
	must(h.t, upload.Send(&hostv1.UploadRequest{Request: &coveyv1.UploadRequest{
		Workspace: &coveyv1.Workspace{Repository: "shop", Commit: string(commit)}, Piece: &coveyv1.Piece{Data: pack},
	}}))
	uploaded, err := upload.CloseAndRecv()
	must(h.t, err)
	_, err = h.Bind(h.leased(""), &hostv1.BindRequest{JobId: "job", WorkspaceId: uploaded.Response.WorkspaceId})
	must(h.t, err)
}

func (h *hostPod) says(agent *hostv1.Sandbox, script, want string) {
	h.t.Helper()
	arguments, err := json.Marshal(object{"command": script})
	must(h.t, err)
	stream, err := h.Run(h.leased(agent.ViewId), &hostv1.RunRequest{
		Sandbox: agent, Effect: hostv1.Effect_EFFECT_COMMAND, Call: &workerv1.Call{Id: rand.Text(), Tool: "bash", Arguments: string(arguments)},
	})
	var response *hostv1.RunResponse
	for err == nil && response.GetResult() == nil {
		response, err = stream.Recv()
	}
	if must(h.t, err); strings.Join(strings.Fields(response.Result.Output), " ") != want {
		h.t.Fatalf("%s printed %q, want %q", script, response.Result.Output, want)
	}
}

func (s *apiServer) testHost(t *testing.T, name, volume, account string) {
	if _, err := os.Stat(podman.Folder() + "/coveyd"); err != nil {
		t.Skip("needs COVEY_TEST_BIN")
	}
	cfg := s.load(t, "covey", settings.RoleHost)
	limits, err := json.Marshal(cfg.Sandbox.Sandbox)
	must(t, err)
	agent := func(id, view string) *hostv1.Sandbox {
		a := &hostv1.Sandbox{Id: id, ViewId: view, RootId: "job", RootAgent: view == "", Epoch: 1, Project: "/home/ann/shop", Directory: "/home/ann/shop", Settings: limits}
		for _, pair := range cfg.Sandbox.Env() {
			a.Environment = append(a.Environment, []byte(pair))
		}
		return a
	}
	root, child := agent("job", ""), agent("child", "child")
	uid, h := s.addHost(t, name, cfg.Host.Dir), s.newHostPod(t, name, volume, account)
	h.start()
	h.begin("mkdir old; echo one >f; touch old/x")
	h.says(root, `cut -d- -f1-3 /proc/sys/kernel/hostname; git log --format=%s; echo two >>f; rm -r old; mkdir old; echo y >old/y; git status --short`,
		name+" start M f D old/x ?? old/y")
	h.says(root, `find /etc/covey /var/run/secrets /var/lib/covey /.covey/host -type f 2>/dev/null; env | grep -c COVEY_REDIS; true`, "0")

	fork, err := h.Fork(h.leased(""), &hostv1.ForkRequest{Id: "fork", Parent: root, ViewIds: []string{child.Id}})
	must(t, err)
	_, err = fork.Recv()
	must(t, err)
	h.says(child, `echo three >>f; ls old; grep " $PWD " /proc/mounts | cut -d" " -f3`, "y overlay")
	_, err = h.Merge(h.leased(""), &hostv1.MergeRequest{Id: "merge", Parent: root, ViewId: child.Id})
	must(t, err)
	h.says(root, "cat f", "one two three")

	h.drain()
	eventually(t, "its pods to be gone", func() bool { return len(s.sandboxesOf(t, uid)) == 0 })
	h.start()
	h.says(root, "cat f; ls old", "one two three y")
	h.drain()
}

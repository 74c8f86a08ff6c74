package host

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/layer"
)

var workerPath string

func TestMain(m *testing.M) {
	if len(os.Args) == 5 && os.Args[1] == "serve-one-call" {
		serveOneCall(os.Args[2], os.Args[3], os.Args[4])
	}
	_ = flag.Set("rapid.seed", "1")
	folder, err := os.MkdirTemp("", "covey-worker")
	if err != nil {
		panic(err)
	}
	workerPath = filepath.Join(folder, "covey-worker")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", workerPath, "../../cmd/covey-worker").CombinedOutput(); err != nil {
		panic(string(out))
	}
	code := m.Run()
	os.RemoveAll(folder)
	os.Exit(code)
}

// serveOneCall is a host in a process of its own, for a test to kill.
func serveOneCall(dir, worker, encoded string) {
	h, err := New(Options{Dir: dir, Worker: worker})
	request := &hostv1.RunRequest{}
	if err == nil {
		err = protojson.Unmarshal([]byte(encoded), request)
	}
	if err == nil {
		err = h.Run(request, &stream[hostv1.RunResponse]{ctx: context.Background()})
	}
	fmt.Println("the call ended:", err)
	os.Exit(1)
}

type stream[T any] struct {
	grpc.ServerStream
	ctx  context.Context
	sent []*T
	each func(*T)
}

func (s *stream[T]) Context() context.Context { return s.ctx }

func (s *stream[T]) Send(message *T) error {
	if s.sent = append(s.sent, message); s.each != nil {
		s.each(message)
	}
	return nil
}

// A world is a project, a home and a host.
type world struct {
	*testing.T
	host             *Host
	top, repo, state string
	kind             string
	root             *hostv1.Sandbox
}

// eachKind runs a test with each way of giving a subagent its files.
func eachKind(t *testing.T, test func(*world)) {
	t.Parallel()
	for _, kind := range []string{"overlay", "copy", "unconfined"} {
		t.Run(kind, func(t *testing.T) { test(newWorld(t, kind)) })
	}
}

func newWorld(t *testing.T, kind string) *world {
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{T: t, top: top, repo: top + "/repo", state: top + "/home/.local/share/covey/host", kind: kind}
	w.must(err)
	w.must(os.MkdirAll(w.repo, 0o755))
	w.root = &hostv1.Sandbox{Id: "root", Epoch: 1, Project: w.repo, Directory: w.repo, RootAgent: true, Umask: 0o022}
	for _, pair := range w.env() {
		w.root.Environment = append(w.root.Environment, []byte(pair))
	}
	if kind == "unconfined" {
		w.root.Settings = []byte(`{"backend": "none"}`)
	}
	w.restart()
	t.Cleanup(func() {
		w.must(w.host.Close())
		w.must(layer.Remove(top))
	})
	if kind != "unconfined" {
		abilities, err := w.host.confined.Probe(t.Context())
		if err != nil || kind == "overlay" && (!abilities.Overlays || !w.host.canMount()) {
			t.Skipf("no sandbox with %s views here: %v", kind, err)
		}
	}
	return w
}

func (w *world) env() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.top + "/home", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

func (w *world) restart() {
	if w.host != nil {
		w.must(w.host.Close())
	}
	var err error
	w.host, err = New(Options{Dir: w.state, Worker: workerPath})
	w.must(err)
	if w.kind == "copy" {
		w.host.canMount = func() bool { return false }
	}
}

func (w *world) must(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	if w.Helper(); fmt.Sprint(got) != fmt.Sprint(want) {
		w.Fatalf("got  %q\nwant %q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (w *world) contains(text any, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(text), part) {
			w.Fatalf("%q is not in %q", part, fmt.Sprint(text))
		}
	}
}

// user runs a script in the checkout, outside any sandbox.
func (w *world) user(script string) string {
	w.Helper()
	shell := exec.Command("bash", "-ec", "umask 022; "+script)
	shell.Dir, shell.Env = w.repo, w.env()
	out, err := shell.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit makes a repository of what a script leaves, old enough for git to trust its index. That
// can hide a second script's change from git, which --renormalize makes it read.
func (w *world) commit(script string) {
	w.Helper()
	w.user("git init -qb main; " + script + "\nfind . -name .git -prune -o -exec touch -h -d '1 hour ago' {} +; git add -A; git add -u --renormalize; git commit -qm start --allow-empty")
}

func (w *world) waitFor(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatal("gave up waiting for", what)
		}
	}
}

// listing describes every file below a folder, but for git's own.
func listing(folder string) string {
	var lines []string
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == ".git" && entry.IsDir() && path != folder {
			return fs.SkipDir
		} else if !entry.IsDir() {
			info, _ := entry.Info()
			content, err := os.Readlink(path)
			if err != nil {
				text, _ := os.ReadFile(path)
				content = string(text)
			}
			lines = append(lines, fmt.Sprintf("%q %v %q", path[len(folder):], info.Mode(), content))
		}
		return nil
	})
	return strings.Join(lines, "\n")
}

func request(s *hostv1.Sandbox, tool string, arguments ...any) *hostv1.RunRequest {
	object := map[string]any{}
	for pair := range slices.Chunk(arguments, 2) {
		object[pair[0].(string)] = pair[1]
	}
	encoded, _ := json.Marshal(object)
	effect := hostv1.Effect_EFFECT_READ
	switch tool {
	case "bash":
		effect = hostv1.Effect_EFFECT_COMMAND
	case "write", "edit":
		effect = hostv1.Effect_EFFECT_EDIT
	}
	return &hostv1.RunRequest{Sandbox: s, Effect: effect, Call: &workerv1.Call{Id: rand.Text(), Tool: tool, Arguments: string(encoded)}}
}

func (w *world) try(ctx context.Context, r *hostv1.RunRequest, live func(string)) (*coveyv1.ToolResult, error) {
	out := &stream[hostv1.RunResponse]{ctx: ctx, each: func(response *hostv1.RunResponse) {
		if live != nil && response.Output != "" {
			live(response.Output)
		}
	}}
	if err := w.host.Run(r, out); err != nil {
		return nil, err
	}
	return out.sent[len(out.sent)-1].Result, nil
}

func (w *world) run(r *hostv1.RunRequest) *coveyv1.ToolResult {
	w.Helper()
	result, err := w.try(w.Context(), r, nil)
	w.must(err)
	return result
}

// leaveRunning starts a call, and drops its stream at its first output.
func (w *world) leaveRunning(r *hostv1.RunRequest) {
	w.Helper()
	ctx, drop := context.WithCancel(w.Context())
	defer drop()
	if result, err := w.try(ctx, r, func(string) { drop() }); err == nil {
		w.Fatal("the call ended:", result)
	}
}

// step runs a script that must succeed.
func (w *world) step(s *hostv1.Sandbox, script string) *coveyv1.ToolResult {
	w.Helper()
	result := w.run(request(s, "bash", "command", "set -e; "+script))
	if result.Failed || result.GetExitCode() != 0 {
		w.Fatalf("%s: %s", script, result.Output)
	}
	return result
}

func (w *world) sh(s *hostv1.Sandbox, script string) string {
	w.Helper()
	return strings.TrimSpace(w.step(s, script).Output)
}

func (w *world) edit(s *hostv1.Sandbox, path, old, replacement string) *coveyv1.ToolResult {
	w.Helper()
	r := request(s, "edit", "filePath", path, "oldString", old, "newString", replacement)
	r.Call.Seen = w.run(request(s, "read", "filePath", path)).Seen
	result := w.run(r)
	if result.Failed {
		w.Fatal(result.Output)
	}
	return result
}

func (w *world) child(id, viewID string) *hostv1.Sandbox {
	return &hostv1.Sandbox{
		Id: id, Epoch: 1, Project: w.root.Project, Directory: w.root.Directory, ViewId: viewID, ReadOnly: id != viewID,
		Environment: w.root.Environment, Settings: w.root.Settings, ReadRules: w.root.ReadRules, Umask: 0o022,
	}
}

func (w *world) forkAs(id string, parent *hostv1.Sandbox, ids ...string) map[string]string {
	w.Helper()
	out := &stream[hostv1.ForkResponse]{ctx: w.Context()}
	w.must(w.host.Fork(&hostv1.ForkRequest{Id: id, Parent: parent, ViewIds: ids}, out))
	return out.sent[len(out.sent)-1].Conflicts
}

func (w *world) fork(parent *hostv1.Sandbox, id string) *hostv1.Sandbox {
	w.Helper()
	w.forkAs(rand.Text(), parent, id)
	return w.child(id, id)
}

func (w *world) tryMerge(id string, parent, child *hostv1.Sandbox) *hostv1.MergeResponse {
	w.Helper()
	response, err := w.host.Merge(w.Context(), &hostv1.MergeRequest{Id: id, Parent: parent, ViewId: child.ViewId})
	w.must(err)
	return response
}

func (w *world) merge(parent, child *hostv1.Sandbox) *hostv1.MergeResponse {
	w.Helper()
	response := w.tryMerge(rand.Text(), parent, child)
	w.equal(response.Conflicts, "[]")
	return response
}

func (w *world) revert(changes ...[]*coveyv1.FileChange) ([]*coveyv1.FileChange, error) {
	response, err := w.host.Revert(w.Context(), &hostv1.RevertRequest{Id: rand.Text(), Project: w.repo, Changes: slices.Concat(changes...)})
	return response.GetChanges(), err
}

func (w *world) undo(changes ...[]*coveyv1.FileChange) []*coveyv1.FileChange {
	w.Helper()
	redo, err := w.revert(changes...)
	w.must(err)
	return redo
}

func (w *world) project() *project {
	p, _, err := w.host.project(w.repo)
	w.must(err)
	return p
}

func paths(changes []*coveyv1.FileChange) (names []string) {
	for _, change := range changes {
		names = append(names, string(change.Path))
	}
	return names
}

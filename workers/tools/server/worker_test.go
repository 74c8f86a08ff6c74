package server

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools/lsp"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

func TestMain(m *testing.M) {
	if mood := os.Getenv("TOY_SERVER"); mood != "" {
		toyServer(mood)
		return
	}
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

type args map[string]any

// worker is a served workspace, with a client that does the host's part.
type worker struct {
	*testing.T
	client     workerv1.WorkerServiceClient
	root       string
	seen       map[string]string
	rules      []*workerv1.ReadRule
	candidates *workerv1.Candidates
	live       func(string)
	languages  string
	// servers holds, for each language server that was started, a channel that closes when it ends.
	servers map[string]chan struct{}
	pool    *lsp.Pool
}

const spillBytes = 1 << 20

func newWorker(t *testing.T, files map[string]string, env ...string) *worker {
	home, err := filepath.EvalSymlinks(t.TempDir())
	w := &worker{T: t, root: filepath.Join(home, "project"), seen: map[string]string{}}
	w.must(errors.Join(err, os.Mkdir(w.root, 0o755)))
	for name, content := range files {
		w.put(name, content)
	}
	listener, ended := bufconn.Listen(1<<20), make(chan error)
	server := New(workspace.Workspace{
		Project: w.root, Directory: w.root, Umask: 0o002, Env: append(env, "PATH="+os.Getenv("PATH"), "HOME="+home),
		Spill: output.Spill{Folder: t.TempDir(), MaxBytes: spillBytes},
	})
	w.pool, w.servers = &server.languages, map[string]chan struct{}{}
	go func() { ended <- server.Serve(listener) }()
	conn, err := grpc.NewClient("passthrough:worker", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return listener.Dial() }))
	w.must(err)
	t.Cleanup(func() { _ = errors.Join(conn.Close(), listener.Close(), <-ended) })
	w.client = workerv1.NewWorkerServiceClient(conn)
	return w
}

func (w *worker) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *worker) path(name string) string { return filepath.Join(w.root, name) }

func (w *worker) put(name, content string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.must(os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *worker) holds(name, want string) {
	w.Helper()
	if got, err := os.ReadFile(w.path(name)); string(got) != want || err != nil {
		w.Errorf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func (w *worker) request(tool string, a args) *workerv1.RunRequest {
	arguments, _ := json.Marshal(a)
	return &workerv1.RunRequest{
		Call:      &workerv1.Call{Tool: tool, Arguments: string(arguments), Seen: w.seen, Languages: []byte(w.languages)},
		ReadRules: w.rules, Candidates: w.candidates,
	}
}

func (w *worker) plan(ctx context.Context, tool string, a args) (*workerv1.RunResponse, error) {
	stream, err := w.client.Run(ctx, w.request(tool, a))
	for err == nil {
		var response *workerv1.RunResponse
		if response, err = stream.Recv(); response.GetResult() != nil {
			return response, nil
		}
		if err == nil && w.live != nil {
			w.live(response.GetOutput())
		}
	}
	return nil, err
}

// apply sends each write's content apart from it, as the host does with a big one.
func (w *worker) apply(writes []*workerv1.Write) error {
	stream, err := w.client.Apply(w.Context())
	w.must(err)
	for _, write := range writes {
		w.must(stream.Send(&workerv1.ApplyRequest{Writes: []*workerv1.Write{{Path: write.Path, Before: write.Before, After: write.After}}}))
		w.must(stream.Send(&workerv1.ApplyRequest{More: write.Content}))
	}
	if _, err = stream.CloseAndRecv(); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (w *worker) run(tool string, a args) *coveyv1.ToolResult {
	w.Helper()
	response, err := w.plan(w.Context(), tool, a)
	w.must(err)
	w.must(w.apply(response.Writes))
	w.consult(w.request(tool, a), response)
	for path, hash := range response.Result.Seen {
		w.seen[path] = hash
	}
	response.Result.Output = strings.ReplaceAll(response.Result.Output, w.root+"/", "")
	return response.Result
}

// ok runs a call that must succeed with output that has each of the parts.
func (w *worker) ok(tool string, a args, parts ...string) *coveyv1.ToolResult {
	w.Helper()
	return w.check(w.run(tool, a), false, parts)
}

func (w *worker) fails(tool string, a args, parts ...string) *coveyv1.ToolResult {
	w.Helper()
	return w.check(w.run(tool, a), true, parts)
}

func (w *worker) check(result *coveyv1.ToolResult, failed bool, parts []string) *coveyv1.ToolResult {
	w.Helper()
	good := result.Failed == failed && len(result.Output) < 52<<10
	for _, part := range parts {
		good = good && strings.Contains(result.Output, part)
	}
	if !good {
		w.Errorf("%s: failed=%v, %d bytes: %.600q; want failed=%v with %.200q", result.Tool, result.Failed, len(result.Output), result.Output, failed, parts)
	}
	return result
}

func (w *worker) gives(tool string, a args, want string) {
	w.Helper()
	if got := w.ok(tool, a).Output; got != want {
		w.Errorf("%s %v gave %q, want %q", tool, a, got, want)
	}
}

func TestResolveFollowsLinksAsTheKernelDoes(t *testing.T) {
	w := newWorker(t, map[string]string{"../outside/deep/a": "", "file": ""})
	w.must(errors.Join(os.Symlink("../outside/deep", w.path("door")), os.Symlink("../nowhere", w.path("dangling")), os.Symlink("loop", w.path("loop"))))
	for path, want := range map[string]string{
		"door/new/b": "../outside/deep/new/b", "door/..": "../outside", "missing/../door/a": "../outside/deep/a",
		"dangling": "../nowhere", "loop/../door": "loop", "file/x": "file/x", "~/x": "../x", "": ".",
	} {
		got, err := w.client.Resolve(t.Context(), &workerv1.ResolveRequest{Paths: []string{path}})
		if err != nil || got.Paths[0] != w.path(want) {
			t.Errorf("%q: got %v, %v", path, got, err)
		}
	}
}

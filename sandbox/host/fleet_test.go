package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gocloud.dev/blob/fileblob"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	placement "github.com/covey-dev/covey/sandbox/lease"
)

const gitPassword = "canary-7741"

// A fleet is two hosts over one bucket, and a private git server that has the world's repository.
type fleet struct {
	*world
	a, b   *Shared
	bucket bucket.Folder
	url    string
	server *http.ServeMux
	tenant string
	// holders and generations say where each view was last placed.
	holders     map[string]*Shared
	generations map[string]int64
}

func eachFleet(t *testing.T, test func(*fleet)) {
	eachKind(t, func(w *world) { test(newFleet(w)) })
}

func newFleet(w *world) *fleet {
	f := &fleet{world: w, tenant: "acme", server: http.NewServeMux(), holders: map[string]*Shared{}, generations: map[string]int64{}}
	store, err := fileblob.OpenBucket(w.top+"/bucket", &fileblob.Options{CreateDir: true, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	w.must(err)
	f.bucket = bucket.Top(store)
	git, err := exec.LookPath("git")
	w.must(err)
	f.server.Handle("/", &cgi.Handler{Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Env: append(w.env(),
		"GIT_PROJECT_ROOT="+w.top, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=robot")})
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != gitPassword {
			http.Error(out, "who are you?", http.StatusUnauthorized)
			return
		}
		f.server.ServeHTTP(out, r)
	}))
	w.Cleanup(server.Close)
	f.url = server.URL + "/repo"
	f.a, f.b = f.newHost(), f.newHost()
	return f
}

// newHost starts a host with an empty disk.
func (f *fleet) newHost() *Shared {
	options := Options{Dir: f.state + "-" + rand.Text(), Worker: workerPath, Env: f.env()}
	s, err := NewShared(options, f.bucket, func(tenant string) []config.GitRemote {
		return []config.GitRemote{{URL: f.url, Username: "robot", Password: gitPassword, Push: tenant == "acme"}}
	})
	f.must(err)
	if f.kind == "copy" {
		s.canMount = func() bool { return false }
	}
	f.Cleanup(func() { f.must(s.Close()) })
	return s
}

func (f *fleet) leased(root, id string, generation int64) context.Context {
	md, _ := metadata.FromOutgoingContext(placement.With(f.Context(), placement.Lease{Tenant: f.tenant, Root: root, View: id, Generation: generation}))
	return metadata.NewIncomingContext(f.Context(), md)
}

func (f *fleet) anywhere() context.Context { return f.leased("", "", 0) }

// place gives an agent's view to a host, unless that has it.
func (f *fleet) place(s *Shared, agent *hostv1.Sandbox) context.Context {
	id := cmp.Or(agent.ViewId, agent.RootId)
	if f.holders[id] != s {
		f.holders[id] = s
		f.generations[id]++
	}
	return f.leased(agent.RootId, agent.ViewId, f.generations[id])
}

func (f *fleet) fetch(s *Shared, request *coveyv1.FetchRequest) (string, error) {
	request.Url = cmp.Or(request.Url, f.url)
	fetched, err := s.Fetch(f.anywhere(), &hostv1.FetchRequest{Request: request})
	return fetched.GetResponse().GetWorkspaceId(), err
}

// job starts one from the repository, at a path that no host has.
func (f *fleet) job(request *coveyv1.FetchRequest) *hostv1.Sandbox {
	f.Helper()
	id, err := f.fetch(f.a, request)
	f.must(err)
	root := proto.CloneOf(f.root)
	root.Id, root.Project = "root-"+rand.Text(), "/Users/someone/project"
	root.RootId, root.Directory = root.Id, root.Project
	_, err = f.b.Bind(f.anywhere(), &hostv1.BindRequest{JobId: root.Id, WorkspaceId: id})
	f.must(err)
	return root
}

func (f *fleet) start(script string) *hostv1.Sandbox {
	f.Helper()
	f.commit(script)
	return f.job(&coveyv1.FetchRequest{})
}

func send(ctx context.Context, s *Shared, r *hostv1.RunRequest, live func()) (*coveyv1.ToolResult, error) {
	out := &stream[hostv1.RunResponse]{ctx: ctx, each: func(response *hostv1.RunResponse) {
		if live != nil && response.Output != "" {
			live()
		}
	}}
	if err := s.Run(r, out); err != nil {
		return nil, err
	}
	return out.sent[len(out.sent)-1].Result, nil
}

func (f *fleet) call(s *Shared, r *hostv1.RunRequest) *coveyv1.ToolResult {
	f.Helper()
	result, err := send(f.place(s, r.Sandbox), s, r, nil)
	f.must(err)
	return result
}

func (f *fleet) stepOn(s *Shared, agent *hostv1.Sandbox, script string) *coveyv1.ToolResult {
	f.Helper()
	result := f.call(s, request(agent, "bash", "command", "set -e; "+script))
	if result.Failed || result.GetExitCode() != 0 {
		f.Fatalf("%s: %s", script, result.Output)
	}
	return result
}

func (f *fleet) on(s *Shared, agent *hostv1.Sandbox, script string) string {
	f.Helper()
	return strings.TrimSpace(f.stepOn(s, agent, script).Output)
}

func (f *fleet) forkOn(s *Shared, parent *hostv1.Sandbox, id string) (child *hostv1.Sandbox, conflicts string) {
	f.Helper()
	out := &stream[hostv1.ForkResponse]{ctx: f.place(s, parent)}
	f.must(s.Fork(&hostv1.ForkRequest{Id: rand.Text(), Parent: parent, ViewIds: []string{id}}, out))
	child = proto.CloneOf(parent)
	child.Id, child.ViewId, child.RootAgent = id, id, false
	return child, out.sent[0].Conflicts[id]
}

func (f *fleet) mergeOn(s *Shared, id string, parent, child *hostv1.Sandbox) *hostv1.MergeResponse {
	f.Helper()
	response, err := s.Merge(f.place(s, parent), &hostv1.MergeRequest{Id: id, Parent: parent, ViewId: child.Id})
	f.must(err)
	return response
}

func (f *fleet) diffOn(s *Shared, request *hostv1.DiffRequest) (patch string) {
	f.Helper()
	out := &stream[hostv1.DiffResponse]{ctx: f.anywhere(), each: func(piece *hostv1.DiffResponse) { patch += string(piece.Patch) }}
	f.must(s.Diff(request, out))
	return patch
}

// outage makes the bucket fail, until mend.
func (f *fleet) outage() (mend func()) {
	folder := f.top + "/bucket/tenants"
	f.must(errors.Join(os.Rename(folder, folder+"-away"), os.WriteFile(folder, nil, 0o600)))
	return func() { f.must(errors.Join(os.Remove(folder), os.Rename(folder+"-away", folder))) }
}

// everyFile prints all that a view shows but for git's own.
const everyFile = `find . -name .git -prune -o -type d -printf '%p/\n' -o -type l -printf '%p -> %l\n' -o -printf '%p %m ' -exec cksum {} \; | LC_ALL=C sort`

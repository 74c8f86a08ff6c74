package host

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/policy"
)

const (
	// A view whose agent has ended, or that has moved, leaves the disk after idleFor; any after forsakenAfter.
	idleFor, forsakenAfter = 15 * time.Minute, 24 * time.Hour
	evictEvery             = 5 * time.Minute
	// releaseWithin is how long a bucket that does not answer may hold up the end of an agent.
	releaseWithin = 20 * time.Second
)

// Shared is one host of a cluster. It has no checkouts: every agent works in a view, whose truth is
// its log in the bucket. All that is on its disk is a cache.
type Shared struct {
	*Host
	bucket  bucket.Folder
	remotes func(tenant string) []config.GitRemote
	options Options

	turns keyedLock

	state        sync.Mutex
	holds        map[string]*hold // By view.
	repositories map[string]*repo // By project.
	failedSetups map[string]error // By job.
}

// NewShared returns a host that keeps its views in a bucket. remotes gives the git URLs that a
// tenant may use.
func NewShared(options Options, store bucket.Folder, remotes func(tenant string) []config.GitRemote) (*Shared, error) {
	h, err := New(options)
	if err != nil {
		return nil, err
	}
	h.shared = &Shared{
		Host: h, bucket: store, remotes: remotes, options: options,
		holds: map[string]*hold{}, repositories: map[string]*repo{}, failedSetups: map[string]error{},
	}
	stale := []string{h.journal.Dir, h.scratch("")}
	projects, _ := os.ReadDir(filepath.Join(h.dir, "projects"))
	for _, entry := range projects {
		stale = append(stale, filepath.Join(h.dir, "projects", entry.Name(), "views"))
	}
	for _, folder := range stale {
		h.work.Go(layer.Pool{Temp: h.temp}.Trash(folder))
	}
	h.work.Go(h.shared.keepEvicting)
	h.work.Go(h.shared.keepCollecting)
	return h.shared, nil
}

func (s *Shared) keepEvicting() {
	for {
		select {
		case now := <-time.After(evictEvery):
			s.evict(now)
		case <-s.life.Done():
			return
		}
	}
}

// Close also closes the bases' indexes.
func (s *Shared) Close() error {
	err := s.Host.Close()
	s.state.Lock()
	defer s.state.Unlock()
	for _, r := range s.repositories {
		r.keepIndexes(nil)
	}
	return err
}

// Prepare says what kind of sandbox there is. It restores a view that is new here, which begins to
// index its base.
func (s *Shared) Prepare(ctx context.Context, request *hostv1.PrepareRequest) (*hostv1.PrepareResponse, error) {
	agent := request.GetSandbox()
	settings, err := settingsOf(agent)
	if err != nil {
		return nil, err
	}
	if s.holding(cmp.Or(agent.GetViewId(), agent.GetRootId())) == nil {
		_, _ = s.enter(ctx, &agent) // The first call hears of any failure.
	}
	b, err := s.backend(settings)
	return &hostv1.PrepareResponse{Unconfined: b.unconfined}, refusal(err)
}

// inView turns the description of a root's sandbox, or any other, into that of a subagent's: in a
// view, with a network and caches of its own, and no folder of the host.
func inView(agent *hostv1.Sandbox) (*hostv1.Sandbox, error) {
	if err := cmp.Or(required("sandbox id", agent.GetId()), required("root id", agent.GetRootId())); err != nil {
		return nil, err
	}
	for _, path := range []string{agent.Project, policy.Real(agent.Project)} {
		top, below, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		if !filepath.IsAbs(path) || filepath.Clean(path) != path || slices.Contains([]string{"", "proc", "sys", "dev", "etc"}, top) ||
			below == "" && slices.Contains([]string{"usr", "bin", "lib", "lib64", "sbin", "tmp", "run", "var"}, top) {
			return nil, status.Errorf(codes.InvalidArgument, "a project cannot lie at %q in a sandbox; move the checkout", agent.Project)
		}
	}
	agent = proto.CloneOf(agent)
	agent.ViewId, agent.RootAgent, agent.Writable = cmp.Or(agent.ViewId, agent.RootId), false, nil
	return agent, nil
}

// enter takes a sandbox's view over if need be, and rewrites the description for it.
func (s *Shared) enter(ctx context.Context, agent **hostv1.Sandbox) (held *hold, err error) {
	if *agent, err = inView(*agent); err != nil {
		return nil, err
	}
	return s.attach(ctx, (*agent).RootId, (*agent).ViewId, *agent)
}

// Resolve implements HostService.
func (s *Shared) Resolve(ctx context.Context, request *hostv1.ResolveRequest) (*hostv1.ResolveResponse, error) {
	request = proto.CloneOf(request)
	held, err := s.enter(ctx, &request.Sandbox)
	if err != nil {
		return nil, err
	}
	return using(held, request.Sandbox.Id, func() (*hostv1.ResolveResponse, error) { return s.Host.Resolve(ctx, request) })
}

// Browse implements HostService.
func (s *Shared) Browse(ctx context.Context, request *hostv1.BrowseRequest) (*hostv1.BrowseResponse, error) {
	request = proto.CloneOf(request)
	held, err := s.enter(ctx, &request.Sandbox)
	if err != nil {
		return nil, err
	}
	return using(held, request.Sandbox.Id, func() (*hostv1.BrowseResponse, error) { return s.Host.Browse(ctx, request) })
}

// Run answers only once a call's outcome and its files are in the bucket.
func (s *Shared) Run(request *hostv1.RunRequest, stream hostv1.HostService_RunServer) error {
	asked := request.GetSandbox()
	request = proto.CloneOf(request)
	held, err := s.enter(stream.Context(), &request.Sandbox)
	if err != nil {
		return err
	}
	// Part of a view cannot be mounted writable, so hold.begin checks where such an edit writes.
	if agent := request.Sandbox; asked.ReadOnly && len(asked.Writable) > 0 && request.Effect == hostv1.Effect_EFFECT_EDIT && agent.Id == agent.ViewId {
		agent.ReadOnly = false
		agent.Writable = slices.DeleteFunc(slices.Clone(asked.Writable), func(folder string) bool { return !layer.Within(folder, agent.Project) })
		if len(agent.Writable) == 0 {
			agent.ReadOnly = true
		}
	}
	return s.run(request, stream, func(r *run) (*coveyv1.ToolResult, error) {
		return using(held, request.Sandbox.Id, func() (*coveyv1.ToolResult, error) {
			result, err := r.conclude()
			if err != nil {
				return nil, err
			}
			return result, held.finish(r, result)
		})
	})
}

// Release also keeps what the agent's background jobs wrote after its last step, if it can.
func (s *Shared) Release(ctx context.Context, request *hostv1.ReleaseRequest) (*hostv1.ReleaseResponse, error) {
	response, err := s.Host.Release(ctx, request)
	if held := s.holding(request.GetSandboxId()); held != nil {
		ctx, cancel := context.WithTimeout(ctx, releaseWithin)
		defer cancel()
		_, _ = using(held, request.SandboxId, func() ([]string, error) { return held.save(ctx, saving{files: true, ifChanged: true}) })
	}
	return response, err
}

// keyedLock is a mutex for each of any number of names.
type keyedLock struct {
	mu    sync.Mutex
	taken map[string]chan struct{}
}

func (k *keyedLock) lock(name string) (unlock func()) {
	for {
		k.mu.Lock()
		if k.taken == nil {
			k.taken = map[string]chan struct{}{}
		}
		freed, taken := k.taken[name]
		if !taken {
			freed = make(chan struct{})
			k.taken[name] = freed
		}
		k.mu.Unlock()
		if taken {
			<-freed
			continue
		}
		return func() {
			k.mu.Lock()
			defer k.mu.Unlock()
			delete(k.taken, name)
			close(freed)
		}
	}
}

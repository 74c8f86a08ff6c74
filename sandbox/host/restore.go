package host

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/checkpoint"
	"github.com/covey-dev/covey/sandbox/layer"
	placement "github.com/covey-dev/covey/sandbox/lease"
	"github.com/covey-dev/covey/sandbox/repository"
	"github.com/covey-dev/covey/sandbox/view"
)

// A tenant is all that one tenant has in the bucket: what package repository keeps, and
//
//	jobs/ROOT/VIEW/NUMBER            a view's checkpoints; the root's view has the root's id
//	repositories/KEY/setups/KEY/1    a set-up's result, as a checkpoint
type tenant struct {
	name string
	bucket.Folder
}

func (s *Shared) tenantOf(ctx context.Context) (tenant, placement.Lease, error) {
	l, ok := placement.From(ctx)
	if !ok {
		return tenant{}, l, status.Error(codes.InvalidArgument, "the request has no lease")
	}
	return tenant{l.Tenant, s.bucket.In("tenants", fileName(l.Tenant))}, l, nil
}

func logPath(root, id string) string { return path.Join("jobs", fileName(root), fileName(id)) }

func (t tenant) log(path string) checkpoint.Log { return checkpoint.Log{Folder: t.In(path)} }

// A repo is one tenant's repository on this host. Its project's checkout is an empty folder, which
// lends views the rules for ignoring files and nothing else.
type repo struct {
	*project
	tenant  tenant
	history *repository.Repository
	used    time.Time // Guarded by Shared.state.

	bases   baseIndexes
	laying  keyedLock
	denials sync.Map // The denied paths of a layer, by the layer and the rules.
}

func (s *Shared) repo(ctx context.Context, t tenant, w *coveyv1.Workspace) (*repo, error) {
	key, err := repository.KeyOf(ctx, t.Folder, w)
	if err != nil {
		return nil, err
	}
	s.state.Lock()
	p := s.projectNamed(repository.Digest(t.name, key))
	if s.repositories[p.name] == nil {
		s.repositories[p.name] = &repo{project: p, tenant: t, history: &repository.Repository{
			Tenant: t.Folder, Key: key, Dir: p.historyDir(), Pool: p.pool, Env: s.options.Env,
		}}
	}
	r := s.repositories[p.name]
	r.used = time.Now()
	s.state.Unlock()
	empty := filepath.Join(p.dir, "empty")
	if err := os.MkdirAll(empty, 0o700); err != nil {
		return nil, err
	}
	return r, p.open(empty, nil)
}

// A source is a workspace, with its repository.
type source struct {
	*repo
	id        string
	workspace *coveyv1.Workspace
}

func (s *Shared) source(ctx context.Context, t tenant, id string) (from source, err error) {
	if from.workspace, err = repository.Load(ctx, t.Folder, id); err == nil {
		from.repo, err = s.repo(ctx, t, from.workspace)
	}
	from.id = id
	return from, err
}

// origin makes a workspace's layers, and those of some spans over it. It needs the layers' read lock.
func (from source) origin(ctx context.Context, spans []*hostv1.Span) (view.Origin, error) {
	origin, err := from.history.Origin(ctx, from.id, from.workspace)
	for _, span := range slices.Backward(spans) {
		if err != nil {
			break
		}
		below := from.pool.Stack(origin.Layers...)
		name := "work-" + repository.Digest(span.Log, span.Fork, fmt.Sprint(span.First, span.Last))
		if !isSetup(span) { // That one only adds files, so it serves over any workspace.
			name += repository.Digest(origin.Layers...)
		} else {
			below = nil
		}
		err = from.layOnce(name, func(folder string) error {
			_, err := from.tenant.log(span.Log).Replay(ctx, span.First, span.Last, layer.Editor{Top: folder, Below: below})
			return err
		})
		origin.Layers = append([]string{name}, origin.Layers...)
	}
	return origin, err
}

// layOnce keeps the children of one fork from each fetching the same layer.
func (r *repo) layOnce(name string, fill func(folder string) error) error {
	defer r.laying.lock(name)()
	return r.pool.Make(name, fill)
}

// restore makes a view, in place of any that has the name, as a log's record left it.
func (from source) restore(ctx context.Context, name string, kind view.Kind, log checkpoint.Log, head *hostv1.Checkpoint) (v *view.View, journal []*hostv1.Journalled, err error) {
	from.layers.RLock()
	defer from.layers.RUnlock()
	origin, err := from.origin(ctx, head.Layers)
	if err != nil {
		return nil, nil, err
	}
	err = from.views.Create(ctx, name, head.Fork, kind, origin, func(v *view.View) (_ string, err error) {
		journal, err = log.Replay(ctx, max(1, head.First), head.Number, v.Editor())
		return "", err
	})
	if err != nil {
		return nil, nil, err
	}
	v, err = from.views.Get(name)
	return v, journal, err
}

// borrow returns the files of a log's record, to look at until done. It takes no view over.
func (s *Shared) borrow(ctx context.Context, from source, path string, head *hostv1.Checkpoint) (v *view.View, done func(), err error) {
	if held := s.holding(filepath.Base(path)); held != nil && held.path == path && held.from.repo == from.repo && held.isAt(head) && held.use("") {
		return held.view, held.users.Done, nil
	}
	return from.sketch(ctx, view.Overlay, from.tenant.log(path), head)
}

// sketch restores a view that lasts until done.
func (from source) sketch(ctx context.Context, kind view.Kind, log checkpoint.Log, head *hostv1.Checkpoint) (v *view.View, done func(), err error) {
	name := "sketch-" + rand.Text()
	if v, _, err = from.restore(ctx, name, kind, log, head); err != nil {
		from.views.Discard(name)
		return nil, nil, err
	}
	return v, func() { from.views.Discard(name) }, nil
}

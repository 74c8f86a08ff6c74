package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/view"
)

var errMoved = status.Error(codes.Aborted, "the view has gone to another host")

func (s *Shared) holding(id string) *hold {
	s.state.Lock()
	defer s.state.Unlock()
	return s.holds[fileName(id)]
}

// attach returns the hold on a view, after making sure that nobody has written its log since. agent
// is nil for a request that starts no sandbox.
func (s *Shared) attach(ctx context.Context, root, id string, agent *hostv1.Sandbox) (*hold, error) {
	t, l, err := s.tenantOf(ctx)
	if err != nil {
		return nil, err
	} else if l.Generation < 1 || l.Root != root || l.View != id && (l.View != "" || id != root) {
		return nil, status.Error(codes.InvalidArgument, "the request's lease is not for its view")
	}
	path := logPath(root, id)
	for tries := 0; ; tries++ {
		stale := s.holding(id)
		if stale != nil && stale.from.tenant.name == t.name && stale.path == path && (agent == nil || !stale.provisional) {
			if current, err := stale.renew(ctx, l.Generation); current || err != nil {
				return stale, refusal(err)
			}
		}
		if tries == 2 {
			return nil, errMoved
		}
		_, err := fly(ctx, s.Host, fmt.Sprint("take ", path, " ", l.Generation), nil, func(func(string)) (*emptypb.Empty, error) {
			defer s.turns.lock(fileName(id))()
			if s.holding(id) != stale {
				return nil, nil
			}
			return nil, s.takeOver(t, root, id, l.Generation, agent)
		})
		if err != nil {
			return nil, err
		}
	}
}

// takeOver fences a view's earlier holders, and restores its files and its journal. It needs the view's turn.
func (s *Shared) takeOver(t tenant, root, id string, generation int64, agent *hostv1.Sandbox) error {
	ctx, name := s.life, fileName(id)
	s.drop(name)
	held := &hold{host: s, name: name, path: logPath(root, id), writer: rand.Text(), visitors: map[string]string{name: id}, used: time.Now()}
	held.log = t.log(held.path)
	head, err := held.log.Last(ctx)
	switch {
	case err != nil:
		return err
	case head == nil && id != root:
		return fmt.Errorf("view %s: %w", id, view.ErrNotFound)
	case head == nil:
		head = &hostv1.Checkpoint{First: 1}
	case head.Generation > generation:
		return errMoved
	}
	if held.from, err = s.source(ctx, t, head.WorkspaceId); err != nil {
		return err
	}
	kind, err := s.kindFor(agent)
	if err != nil {
		return err
	}
	if head.NeedsSetup && agent != nil {
		if head.Layers, err = s.setUp(held.from, kind, agent); err != nil {
			return err
		}
		head.NeedsSetup = false
	}
	held.head = head
	if err := held.claim(ctx, generation); err != nil {
		return err
	}
	var journal []*hostv1.Journalled
	if held.view, journal, err = held.from.restore(ctx, name, kind, held.log, head); err != nil {
		return err
	}
	held.saved, err = held.view.Survey()
	for _, entry := range journal {
		held.recent = remember(held.recent, entry)
	}
	for _, entry := range held.recent {
		held.visitors[entry.Owner] = cmp.Or(held.visitors[entry.Owner], entry.Owner)
		err = errors.Join(err, s.journal.Entry(entry.Owner, entry.Name).Begin(entry.Entry))
	}
	if err != nil {
		return err
	}
	if held.provisional = agent == nil; !held.provisional {
		held.from.indexOf(held.view)
	}
	s.state.Lock()
	defer s.state.Unlock()
	s.holds[name] = held
	return nil
}

func (s *Shared) kindFor(agent *hostv1.Sandbox) (view.Kind, error) {
	if agent == nil {
		return view.Overlay, nil // It is never mounted.
	}
	settings, err := settingsOf(agent)
	if err != nil {
		return 0, err
	}
	b, err := s.backend(settings)
	return s.viewKind(b), err
}

// drop ends all use of a view here, and deletes the host's copy. It needs the view's turn.
func (s *Shared) drop(name string) {
	held := s.holding(name)
	if held == nil {
		return
	}
	held.using.Lock()
	held.lost = true
	visitors := maps.Clone(held.visitors)
	held.using.Unlock()
	for _, id := range visitors {
		s.release(id)
	}
	held.users.Wait()
	for owner, id := range visitors {
		s.release(id) // A request that was under way may have started its sandbox again.
		// If this fails, the journal in the bucket still takes the place of what matters.
		_, _ = s.journal.Discard(owner), layer.Remove(s.scratch(owner))
	}
	held.from.views.Discard(name)
	s.state.Lock()
	defer s.state.Unlock()
	delete(s.holds, name)
}

func (s *Shared) evict(now time.Time) {
	s.state.Lock()
	holds := maps.Clone(s.holds)
	clear(s.failedSetups)
	for _, r := range s.repositories {
		r.denials.Clear()
	}
	s.state.Unlock()
	for name, held := range holds {
		held.using.Lock()
		idle, visitors := now.Sub(held.used), slices.Collect(maps.Keys(held.visitors))
		held.using.Unlock()
		s.mu.Lock()
		atWork := slices.ContainsFunc(visitors, func(name string) bool { return s.agents[name] != nil })
		s.mu.Unlock()
		if idle < idleFor {
			continue
		} else if atWork && idle < forsakenAfter {
			if current, err := held.current(s.life); current || err != nil {
				continue
			}
		}
		unlock := s.turns.lock(name)
		if s.holding(name) == held {
			s.drop(name)
		}
		unlock()
	}
	s.evictRepositories(now)
}

package host

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/repository"
)

// keepCollecting has the first host to ask, each day, delete the uploads that no job needs.
func (s *Shared) keepCollecting() {
	for {
		select {
		case now := <-time.After(time.Hour):
			if err := s.collect(s.life, now); err != nil && s.life.Err() == nil {
				slog.Warn("unused uploads will be collected tomorrow", "error", err)
			}
		case <-s.life.Done():
			return
		}
	}
}

func (s *Shared) collect(ctx context.Context, now time.Time) error {
	days, today := s.bucket.In("collections"), now.UTC().Format(time.DateOnly)
	err := days.Create(ctx, today, func(w io.Writer) error {
		_, err := io.WriteString(w, today)
		return err
	})
	if errors.Is(err, bucket.ErrExists) {
		return nil
	} else if err != nil {
		return err
	}
	past, pastErr := days.List(ctx)
	tenants, err := s.bucket.In("tenants").Folders(ctx)
	err = errors.Join(err, pastErr, days.Delete(ctx, slices.DeleteFunc(past, func(day string) bool { return day >= today })...))
	for _, name := range tenants {
		t := tenant{Folder: s.bucket.In("tenants", name)}
		collector := repository.Collector{Tenant: t.Folder, Used: t.workspacesInUse(), Cutoff: now.Add(-repository.Grace)}
		err = errors.Join(err, collector.Collect(ctx))
	}
	return err
}

// workspacesInUse returns a function that adds, each time, those of the jobs that are new to it.
func (t tenant) workspacesInUse() func(context.Context) (map[string]bool, error) {
	var mu sync.Mutex
	seen, used := map[string]bool{}, map[string]bool{}
	return func(ctx context.Context) (map[string]bool, error) {
		jobs, err := t.In("jobs").Folders(ctx)
		var group errgroup.Group
		group.SetLimit(bucket.Parallel)
		for _, job := range slices.DeleteFunc(jobs, func(job string) bool { return seen[job] }) {
			group.Go(func() error {
				first, err := t.log("jobs/"+job+"/"+job).Head(ctx, 1)
				if errors.Is(err, bucket.ErrNotFound) { // It is being deleted.
					return nil
				} else if err != nil {
					return err
				}
				mu.Lock()
				defer mu.Unlock()
				seen[job], used[first.WorkspaceId] = true, true
				return nil
			})
		}
		return used, errors.Join(err, group.Wait())
	}
}

// evictRepositories frees the indexes that no view here can use, and the disk of repositories that
// have long been unused.
func (s *Shared) evictRepositories(now time.Time) {
	s.state.Lock()
	repositories, bases := maps.Clone(s.repositories), map[*repo][]string{}
	for _, held := range s.holds {
		bases[held.from.repo], held.from.used = append(bases[held.from.repo], baseOf(held.view)), now
	}
	var removals []func()
	for name, r := range repositories {
		if now.Sub(r.used) > retention {
			s.mu.Lock()
			delete(s.projects, name)
			s.mu.Unlock()
			delete(s.repositories, name)
			_ = r.close() // Its files go next.
			removals = append(removals, r.pool.Trash(r.dir))
		}
	}
	s.state.Unlock()
	for _, r := range repositories {
		r.keepIndexes(bases[r])
	}
	for _, remove := range removals {
		remove()
	}
}

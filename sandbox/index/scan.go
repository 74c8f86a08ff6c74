package index

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// maxPage bounds the paths that a rider holds.
const maxPage = 16 << 10

// scans reads files for all the searches that are under way. The one that has read least goes next,
// so a short search is not held up, and a late one catches up with those of the same files. From
// there on each file is read once for them all.
type scans struct {
	mu      sync.Mutex
	riders  []*rider // The oldest first.
	readers int
	turns   int
}

// A rider is one search's part in the scans. scans.mu guards it.
type rider struct {
	*search
	paths    []string // Still to be read, in order.
	pageSize int      // How many more to take from the listing when those run out.
	// enough says whether to stop, once more than firstFew files are kept.
	enough func(kept, read int) bool

	last          string // The last path that was handed to a reader.
	read, reading int
	kept          []string
	done          chan struct{}
}

// scan returns those of a rider's files that may match. If it stops early, it sets through.
func (ix *Index) scan(ctx context.Context, r *rider) ([]string, error) {
	r.done = make(chan struct{})
	if ix.refill(r); len(r.paths) == 0 {
		return nil, nil
	}
	s := &ix.scans
	s.mu.Lock()
	s.riders = append(s.riders, r)
	for ; s.readers < min(runtime.GOMAXPROCS(0), 16); s.readers++ {
		go ix.readForAll()
	}
	s.mu.Unlock()
	select {
	case <-r.done:
		return r.kept, nil
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		r.paths = nil
		return nil, ctx.Err()
	}
}

func (ix *Index) refill(r *rider) {
	if len(r.paths) == 0 && r.pageSize > 0 {
		r.paths, r.pageSize = ix.page(r.search, r.last, r.pageSize), min(2*r.pageSize, maxPage)
	}
}

func (ix *Index) readForAll() {
	s := &ix.scans
	var v verifier
	var riders []*rider
	var patterns []*pattern
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if riders = ix.board(riders[:0]); len(riders) == 0 {
			s.readers--
			return
		}
		path := riders[0].last
		s.mu.Unlock()
		patterns = patterns[:0]
		for _, r := range riders {
			if len(patterns) == 0 || patterns[len(patterns)-1].source != r.pattern.source {
				patterns = append(patterns, r.pattern)
			}
		}
		may := v.mayMatch(ix.tree.Root()+"/"+path, patterns)
		listed := slices.Contains(may, true) && ix.isRegular(path)
		s.mu.Lock()
		i := 0
		for _, r := range riders {
			if patterns[i].source != r.pattern.source {
				i++
			}
			r.tell(path, listed && may[i])
		}
	}
}

// board hands out the next file. It returns the riders that want it, in the order of their patterns.
func (ix *Index) board(riders []*rider) []*rider {
	s := &ix.scans
	if s.riders = slices.DeleteFunc(s.riders, func(r *rider) bool { return len(r.paths) == 0 }); len(s.riders) == 0 {
		return nil
	}
	next := s.riders[0]
	if s.turns++; s.turns%4 != 0 { // The other turns go to the oldest, which newcomers would starve.
		next = slices.MinFunc(s.riders, func(a, b *rider) int { return a.read + a.reading - b.read - b.reading })
	}
	path := next.paths[0]
	for _, r := range s.riders {
		if r.paths[0] == path {
			r.last, r.paths, r.reading = path, r.paths[1:], r.reading+1
			ix.refill(r)
			riders = append(riders, r)
		}
	}
	slices.SortFunc(riders, func(a, b *rider) int { return strings.Compare(a.pattern.source, b.pattern.source) })
	return riders
}

func (r *rider) tell(path string, mayMatch bool) {
	if r.read, r.reading = r.read+1, r.reading-1; mayMatch {
		r.kept = append(r.kept, path)
		if len(r.paths) > 0 && len(r.kept) > firstFew && r.enough(len(r.kept), r.read) {
			r.paths, r.through = nil, r.last
		}
	}
	if len(r.paths) == 0 && r.reading == 0 {
		close(r.done)
	}
}

// isRegular reports whether a path is a listed regular file. A shard outlives its files.
func (ix *Index) isRegular(path string) bool {
	e, ok := ix.tree.Stat(path)
	return ok && e.Mode.IsRegular()
}

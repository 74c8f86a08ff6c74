package index

import (
	"context"
	"errors"
	"slices"
)

const (
	// fewFiles are read sooner than they are handed to others.
	fewFiles = 64
	// maxScanKept bounds the candidates from a scan of all files.
	maxScanKept = 20_000
)

// matching returns the listed files that hold the search's pattern. A search reads the files that are
// not indexed yet, unless others have done so too: then they all wait for the build and hurry it.
func (ix *Index) matching(ctx context.Context, s *search) ([]string, error) {
	paths, b, alone := ix.suspects(s, true)
	if alone {
		if matching, err := ix.verifyBeside(ctx, b, s, paths); !errors.Is(err, context.Canceled) {
			return matching, err
		}
	}
	if b != nil {
		if !alone {
			b.hurry()
		}
		select {
		case <-b.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		paths, _, _ = ix.suspects(s, false)
	}
	return ix.verify(ctx, s, paths)
}

// verify returns those of the sorted paths that hold the search's pattern. Once it is plain that there
// will be too many it stops, and sets s.through.
func (ix *Index) verify(ctx context.Context, s *search, paths []string) ([]string, error) {
	if len(paths) <= fewFiles {
		mayMatch := new(verifier).test(s.pattern)
		return slices.DeleteFunc(paths, func(path string) bool { return !mayMatch(ix.tree.Root()+"/"+path) || !ix.isRegular(path) }), nil
	}
	return ix.scan(ctx, &rider{search: s, paths: paths, enough: func(kept, read int) bool { return kept*len(paths)/read > maxCandidates }})
}

// scanAll is verify for every file that the search selects. Nothing else would spare ripgrep a walk, so it
// stops only for what is plainly common.
func (ix *Index) scanAll(ctx context.Context, s *search) ([]string, error) {
	return ix.scan(ctx, &rider{search: s, pageSize: 4 * firstFew, enough: func(kept, read int) bool { return kept > min(read/32, maxScanKept) }})
}

// verifyBeside is verify while b stands back. It is cancelled if b is hurried.
func (ix *Index) verifyBeside(ctx context.Context, b *build, s *search, paths []string) ([]string, error) {
	b.foreground.RLock()
	defer b.foreground.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-b.hurried:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ix.verify(ctx, s, paths)
}

// suspects returns the files that the filters do not rule out. If many are not indexed and mayWait,
// it returns the build as well, and the files only if the search may read them alone.
func (ix *Index) suspects(s *search, mayWait bool) (paths []string, b *build, alone bool) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	var cost int64
	for _, f := range ix.pending {
		if !s.selects(f.path) {
			continue
		}
		paths, cost = append(paths, f.path), cost+f.cost()
		if mayWait && ix.build != nil && cost > 4*ix.buildCost {
			if b = ix.build; cost > b.allowance {
				b.allowance = 0
				return nil, b, false
			}
		}
	}
	if b != nil {
		b.allowance -= cost
	}
	for _, shard := range ix.shards {
		shard.search(s.pattern.query, func(path []byte) {
			if file := string(path); s.selects(file) {
				paths = append(paths, file)
			}
		})
	}
	slices.Sort(paths)
	return slices.Compact(paths), b, b != nil
}

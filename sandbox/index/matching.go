package index

import (
	"context"
	"errors"
	"slices"
)

// matching returns the listed files that hold the search's query. A search reads the files that are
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
		shard.search(s.query, func(path []byte) {
			if file := string(path); s.selects(file) {
				paths = append(paths, file)
			}
		})
	}
	slices.Sort(paths)
	return slices.Compact(paths), b, b != nil
}

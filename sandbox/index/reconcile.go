package index

import (
	"iter"
	"slices"
)

// reconcile compares the whole listing with the shards, by stat. It is called with ix.mu held.
func (ix *Index) reconcile() {
	holders := map[uint64]*shard{}
	for _, s := range ix.shards {
		for i := range s.count {
			holders[s.key(i)] = s
		}
	}
	for _, f := range ix.pending {
		delete(holders, f.key) // It is known to have been written, whatever its stat says.
	}
	kept := ix.dropOutdated(holders)
	ix.pending, ix.pendingCost = map[string]*file{}, 0
	expected := weight(ix.shards)
	for f := range ix.listed() {
		if !kept[holders[f.key]] {
			ix.await(new(f))
			expected += int64(1<<classOf(f.size)/8 + len(f.path) + slotSize + shardOverhead/maxShardFiles)
		}
	}
	ix.tidyAt = expected + expected/2 + 64*shardOverhead
}

// dropOutdated removes the shards of which a quarter is outdated, and those too small to be worth
// keeping apart. It returns the others.
func (ix *Index) dropOutdated(holders map[uint64]*shard) map[*shard]bool {
	if len(ix.shards) == 0 {
		return nil
	}
	live, partial, kept := map[*shard]int{}, map[int]int{}, map[*shard]bool{}
	for f := range ix.listed() {
		live[holders[f.key]]++
	}
	for _, s := range ix.shards {
		if !s.full {
			partial[s.class]++
		}
	}
	ix.shards = slices.DeleteFunc(ix.shards, func(s *shard) bool {
		kept[s] = 4*live[s] > 3*s.count && (s.full || partial[s.class] <= maxPartialShards)
		if !kept[s] {
			ix.store.remove(s)
		}
		return !kept[s]
	})
	return kept
}

func (ix *Index) listed() iter.Seq[file] {
	return func(yield func(file) bool) {
		for e := range ix.tree.Files() {
			if e.Mode.IsRegular() && !yield(fileOf(e)) {
				return
			}
		}
	}
}

package index

import (
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A build indexes the files that were pending when it began. It takes one core until it is hurried.
type build struct {
	hurry   func()
	hurried <-chan struct{}
	done    chan struct{}
	// allowance is the cost of the files that searches may still read for themselves. Once they
	// have read as much as the build would, they had better wait for it. Index.mu guards it.
	allowance int64
	// foreground is held for reading by those searches, and the build stands back for them.
	foreground sync.RWMutex
}

// startBuild is called with ix.mu held.
func (ix *Index) startBuild() {
	hurried := make(chan struct{})
	b := &build{
		hurry: sync.OnceFunc(func() { close(hurried) }), hurried: hurried,
		done: make(chan struct{}), allowance: ix.pendingCost,
	}
	ix.build = b
	files := slices.Collect(maps.Values(ix.pending))
	large := len(files) > 10_000
	ix.running.Go(func() {
		ix.run(b, batches(files))
		ix.mu.Lock()
		ix.build, ix.pending = nil, maps.Collect(maps.All(ix.pending)) // A map never shrinks.
		ix.mu.Unlock()
		close(b.done)
		if large {
			debug.FreeOSMemory() // An idle process would keep the build's garbage for minutes.
		}
	})
}

func (ix *Index) run(b *build, todo [][]*file) {
	var next atomic.Int64
	work := func() {
		var w shardWriter
		for i := next.Add(1) - 1; i < int64(len(todo)); i = next.Add(1) - 1 {
			w.begin(todo[i])
			for range todo[i] {
				b.standBack()
				if ix.ctx.Err() != nil {
					return
				}
				w.addNext(ix.tree.Root())
			}
			ix.publish(ix.store.save(w.data), todo[i])
		}
	}
	var workers sync.WaitGroup
	exhausted := make(chan struct{})
	workers.Go(func() {
		defer close(exhausted)
		work()
	})
	select {
	case <-b.hurried:
		for range min(runtime.GOMAXPROCS(0), 16) - 1 {
			workers.Go(work)
		}
	case <-exhausted:
	}
	workers.Wait()
}

func (b *build) standBack() {
	select {
	case <-b.hurried:
	default:
		b.foreground.Lock()
		defer b.foreground.Unlock()
	}
}

func (ix *Index) publish(s *shard, files []*file) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.shards = append(ix.shards, s)
	for _, f := range files {
		ix.settle(f)
	}
}

// batches divides files among shards, the largest files first so that the workers end together.
func batches(files []*file) [][]*file {
	var byClass [maxClass + 1][]*file
	for _, f := range files {
		class := classOf(f.size)
		byClass[class] = append(byClass[class], f)
	}
	var all [][]*file
	for _, files := range slices.Backward(byClass[:]) {
		slices.SortFunc(files, func(a, b *file) int { return strings.Compare(a.path, b.path) })
		start, size := 0, int64(0)
		for i, f := range files {
			if size += f.size; isFull(i+1-start, size) || i+1 == len(files) {
				all, start, size = append(all, files[start:i+1]), i+1, 0
			}
		}
	}
	return all
}

package host

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/covey-dev/covey/sandbox/bwrap"
	"github.com/covey-dev/covey/sandbox/checkout"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/repository"
)

const (
	retention = 7 * 24 * time.Hour
	// For each project, the bytes of snapshots that are kept, and of merged views with their scratch folders.
	maxSnapshots, maxMergedViews = 2 << 30, 2 << 30
	// recent is how long anything is safe from the bounds on size.
	recent = 10 * time.Minute
	// journalEntries is how many finished calls are kept for each agent.
	journalEntries = 128

	// Pruning waits for a job's first steps, and is done at most once in pruneEvery by any host.
	pruneDelay, pruneEvery = 20 * time.Second, time.Hour
	pruneEveryDiscards     = 100
	prunedFile             = "pruned"
)

func (h *Host) keepTidy(worker string) {
	lives, _ := os.ReadDir(filepath.Dir(h.temp))
	for _, life := range lives {
		if folder := filepath.Join(filepath.Dir(h.temp), life.Name()); folder != h.temp {
			go layer.Remove(folder) //nolint:errcheck // Close does not wait, and the next host tries again.
		}
	}
	for wait := pruneDelay; ; wait = pruneEvery {
		select {
		case <-time.After(wait):
		case <-h.life.Done():
			return
		}
		bwrap.EndOrphans(worker)
		h.closeUnused(time.Now())
		if mark := filepath.Join(h.dir, prunedFile); time.Since(modified(mark)) >= pruneEvery {
			h.prune(time.Now())
			_ = os.WriteFile(mark, nil, 0o600) // Without it, the next host prunes too.
		}
	}
}

func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// prune deletes what has expired by now. It never deletes unmerged work.
func (h *Host) prune(now time.Time) {
	h.tidying.Lock()
	defer h.tidying.Unlock()
	cutoff := now.Add(-retention)
	projects, _ := os.ReadDir(filepath.Join(h.dir, "projects"))
	for _, entry := range projects {
		if p := h.projectNamed(entry.Name()); h.life.Err() == nil {
			p.store.Prune(cutoff, now.Add(-recent), maxSnapshots)
			h.pruneViews(p, now)
		}
	}
	for _, owner := range h.journal.Owners() {
		if modified(filepath.Join(h.journal.Dir, owner)).Before(cutoff) {
			h.dropScratch(owner)
		}
		h.journal.Trim(owner, journalEntries, cutoff)
	}
}

// dropScratch deletes an agent's /tmp and caches, and reports false if the agent is at work.
func (h *Host) dropScratch(name string) bool {
	h.mu.Lock()
	idle, remove := h.agents[name] == nil, func() {}
	if idle && !modified(h.scratch(name)).IsZero() {
		remove = layer.Pool{Temp: h.temp}.Trash(h.scratch(name))
	}
	h.mu.Unlock()
	remove()
	return idle
}

func (h *Host) pruneViews(p *project, now time.Time) {
	var removals []func()
	defer func() {
		for _, remove := range removals {
			remove()
		}
	}()
	sizes := map[string]int64{}
	views, _ := p.views.List()
	for _, v := range views {
		if v.Spent && h.life.Err() == nil {
			sizes[v.ID] = p.views.Size(v.ID) + layer.Size(h.scratch(v.ID))
		}
	}
	if !p.layers.TryLock() { // Waiting behind one fork would hold up the others.
		return
	}
	defer p.layers.Unlock()
	views, err := p.views.List()
	if err != nil { // A view that cannot be read may need any layer.
		return
	}
	needed := checkout.Chain(p.chainDir())
	if p.opened() == nil && modified(filepath.Join(p.dir, usedFile)).Before(now.Add(-retention)) {
		needed, removals = nil, append(removals, p.pool.Trash(p.chainDir()), p.pool.Trash(filepath.Join(p.dir, "index")), p.pool.Trash(p.historyDir()))
	}
	base, room := needed[:min(1, len(needed))], int64(maxMergedViews)
	keep := map[string]bool{repository.Base(p.historyDir()): true}
	for _, v := range views {
		room -= sizes[v.ID]
		holdsOldBase := len(base) == 0 || !slices.Contains(v.Layers, base[0])
		age := now.Sub(v.Changed)
		if v.Spent && (age > retention || age > recent && (room < 0 || holdsOldBase)) && h.dropScratch(v.ID) {
			p.views.Discard(v.ID)
			continue
		}
		for _, name := range v.Layers {
			keep[name] = true
		}
	}
	layers, _ := os.ReadDir(p.pool.Dir)
	for _, entry := range layers {
		if name := entry.Name(); !keep[name] && !slices.Contains(needed, name) {
			removals = append(removals, p.pool.Trash(p.pool.Stack(name)[0]))
		}
	}
}

// boundSnapshots prunes in the background once a project has stored a good part of its bound. It
// must be called from work that Close waits for.
func (h *Host) boundSnapshots(p *project) {
	if p.store.Added() > maxSnapshots/8 && p.pruning.CompareAndSwap(false, true) {
		h.work.Go(func() {
			defer p.pruning.Store(false)
			p.store.Prune(time.Now().Add(-retention), time.Now().Add(-recent), maxSnapshots)
		})
	}
}

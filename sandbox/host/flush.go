package host

import (
	"sync"
	"time"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// flushDelay keeps the disk free for the step that follows, and lets several steps share a flush.
const flushDelay = time.Second

// unflushed holds the changes whose snapshots a power cut could still lose.
type unflushed struct {
	mu      sync.Mutex
	changes []*coveyv1.FileChange
}

// flushSoon puts snapshots on disk in the background. It must be called from work that Close waits for.
func (h *Host) flushSoon(p *project, changes []*coveyv1.FileChange) {
	if len(changes) == 0 || h.shared != nil { // A cluster's are in its checkpoints.
		return
	}
	u := &p.unflushed
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.changes = append(u.changes, changes...); len(u.changes) > len(changes) {
		return
	}
	h.work.Go(func() {
		select {
		case <-time.After(flushDelay):
		case <-h.life.Done():
		}
		u.mu.Lock()
		due := u.changes
		u.changes = nil
		u.mu.Unlock()
		_ = p.store.Flush(due) // Undo reports a snapshot that did not last.
	})
}

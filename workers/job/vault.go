package job

import (
	"context"
	"maps"
	"sync"
)

// Keeper keeps jobs, by root session.
type Keeper interface {
	// Get returns nil if the job's caller is lost.
	Get(ctx context.Context, root string) (*Job, error)
	// Put keeps a job in place of any earlier one.
	Put(ctx context.Context, root string, job *Job) error
}

// Vault is a Keeper that writes nothing down.
type Vault struct {
	mu   sync.Mutex
	jobs map[string]*Job
}

// Get implements Keeper.
func (v *Vault) Get(_ context.Context, root string) (*Job, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.jobs[root], nil
}

// Put implements Keeper.
func (v *Vault) Put(_ context.Context, root string, job *Job) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.jobs == nil {
		v.jobs = map[string]*Job{}
	}
	v.jobs[root] = job
	return nil
}

// Forget drops a job, unless another has taken its place.
func (v *Vault) Forget(root string, job *Job) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.jobs[root] == job {
		delete(v.jobs, root)
	}
}

// All returns every job.
func (v *Vault) All() map[string]*Job {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.jobs)
}

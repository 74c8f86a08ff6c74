package view

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/covey-dev/covey/sandbox/layer"
)

const (
	stateFile  = "state"
	copiedFile = "copied" // Its time is when a Copy was complete.
)

// ErrNotFound says that a view was never made, or was discarded, pruned or lost to a power cut.
var ErrNotFound = errors.New("there is no such view")

// Set holds the views of one project. Their ids must be plain file names.
type Set struct {
	dir  string
	pool layer.Pool

	mu   sync.Mutex
	open map[string]*View
}

// NewSet keeps views in dir. Their layers are in pool.
func NewSet(dir string, pool layer.Pool) *Set {
	return &Set{dir: dir, pool: pool, open: map[string]*View{}}
}

// Get returns a view.
func (s *Set) Get(id string) (*View, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[id] == nil {
		v, err := s.read(id)
		if err != nil {
			return nil, err
		}
		s.open[id] = v
	}
	return s.open[id], nil
}

func (s *Set) read(id string) (*View, error) {
	v := &View{dir: filepath.Join(s.dir, id), pool: s.pool}
	err := layer.ReadState(filepath.Join(v.dir, stateFile), &v.state)
	// A power cut leaves the file short only if the view had no work to lose: see save.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("view %s: %w", id, err)
	}
	return v, nil
}

// Forget frees the memory that a view takes until it is next needed.
func (s *Set) Forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, id)
}

// Create makes a view, in place of any that has the id and is not mounted. If fill is given, it may
// write to the new view's Top and return conflicts; the old view stays whole until it has.
func (s *Set) Create(ctx context.Context, id, fork string, kind Kind, origin Origin, fill func(*View) (string, error)) error {
	v := &View{dir: filepath.Join(s.dir, id), pool: s.pool}
	v.state = State{Origin: origin, Kind: kind, Fork: fork, Folder: rand.Text()[:8]}
	old, _ := os.ReadDir(v.dir)
	var err error
	if fill != nil {
		if err = v.create(ctx); err == nil {
			v.state.Conflicts, err = fill(v)
		}
	}
	if err == nil {
		err = v.save(fill != nil && len(old) > 0)
	}
	if err != nil {
		return errors.Join(err, layer.Remove(v.path("")))
	}
	s.Forget(id)
	for _, entry := range old {
		if entry.IsDir() {
			s.pool.Trash(filepath.Join(v.dir, entry.Name()))()
		}
	}
	return nil
}

// Discard deletes a view that is not mounted, with any work in it.
func (s *Set) Discard(id string) {
	remove := s.pool.Trash(filepath.Join(s.dir, id))
	s.Forget(id)
	remove()
}

// Summary describes a view for pruning.
type Summary struct {
	ID string
	// Spent says that deleting the view loses no work.
	Spent   bool
	Changed time.Time
	// Layers are all that the view needs from the pool.
	Layers []string
}

// List describes the views, the latest changed first.
func (s *Set) List() ([]Summary, error) {
	entries, _ := os.ReadDir(s.dir)
	var all []Summary
	for _, entry := range entries {
		v, err := s.read(entry.Name())
		if errors.Is(err, ErrNotFound) {
			continue
		}
		info, infoErr := entry.Info()
		if err = errors.Join(err, infoErr); err != nil {
			return nil, err
		}
		all = append(all, Summary{entry.Name(), v.state.Merged, info.ModTime(), append(v.state.Layers, v.state.Frozen)})
	}
	slices.SortFunc(all, func(a, b Summary) int { return b.Changed.Compare(a.Changed) })
	return all, nil
}

// Size returns the disk space that a view takes besides its layers.
func (s *Set) Size(id string) int64 { return layer.Size(filepath.Join(s.dir, id)) }

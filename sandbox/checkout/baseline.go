package checkout

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
)

// A baseline is the recorder's knowledge as a file that only grows, so that a step can be ended by
// a later process. It is written whole once, and after that costs what changes.
type baseline struct {
	name string // Empty if there is none, or a write has failed.
	// size is the file's length, and whole what that was at first.
	size, whole int64
	unwritten   []byte
}

// What a baseline's entry says of a path.
const (
	isListed = iota
	isGone
	isIgnored
	isNotIgnored
	// isAnothers is a write that no step under way made.
	isAnothers
)

// A Mark is a moment in a baseline. The zero Mark is none.
type Mark struct {
	Baseline string
	Offset   int64
}

func (b *baseline) note(kind uint64, path string, r record) {
	if b.name == "" {
		return
	}
	flags := uint64(r.source) << 1
	if r.converted {
		flags++
	}
	for _, number := range [...]uint64{kind, flags, uint64(r.size), uint64(r.stamp), uint64(r.mode), uint64(len(path)), uint64(len(r.id)), uint64(len(r.repository))} {
		b.unwritten = binary.AppendUvarint(b.unwritten, number)
	}
	b.unwritten = append(append(append(b.unwritten, path...), r.id...), r.repository...)
}

// readEntry reads what note wrote.
func readEntry(from *bufio.Reader) (kind uint64, path string, r record, err error) {
	var numbers [8]uint64
	for i := range numbers {
		if numbers[i], err = binary.ReadUvarint(from); err != nil {
			return 0, "", r, err
		}
	}
	var texts [3]string
	for i, length := range numbers[5:] {
		text, err := from.Peek(int(min(length, maxEntryText+1)))
		if err != nil {
			return 0, "", r, err
		}
		texts[i] = string(text)
		_, _ = from.Discard(len(text)) // Peek has seen them.
	}
	return numbers[0], texts[0], record{
		id: texts[1], repository: texts[2], size: int64(numbers[2]), stamp: layer.Stamp(numbers[3]), mode: uint32(numbers[4]),
		source: source(numbers[1] >> 1), converted: numbers[1]&1 == 1,
	}, nil
}

const (
	maxEntryText = 64 << 10
	// A baseline is written anew when it has doubled, and grown by at least minGrowth.
	minGrowth = 1 << 20
)

func (r *recorder) writeNotes(flags int) {
	b := &r.baseline
	if b.name == "" {
		return
	}
	file, err := os.OpenFile(r.store.Aside(b.name), os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err == nil {
		_, err = file.Write(b.unwritten)
		err = errors.Join(err, file.Close())
	}
	if b.size, b.unwritten = b.size+int64(len(b.unwritten)), b.unwritten[:0]; err != nil {
		r.dropBaseline()
	}
}

func (r *recorder) dropBaseline() {
	if r.baseline.name != "" {
		os.Remove(r.store.Aside(r.baseline.name))
	}
	r.baseline = baseline{}
}

// mark brings the baseline up to date. A step runs even if that fails.
func (r *recorder) mark() Mark {
	b := &r.baseline
	if r.writeNotes(0); b.name != "" && (len(r.steps) > 0 || b.size-b.whole < max(b.whole, minGrowth)) {
		return Mark{b.name, b.size}
	}
	r.dropBaseline()
	b.name = rand.Text()
	_ = os.MkdirAll(filepath.Dir(r.store.Aside(b.name)), 0o700) // The first write fails too.
	r.writeNotes(os.O_CREATE)
	for path := range r.ignored.paths {
		b.note(isIgnored, path, record{})
	}
	for path, known := range r.known {
		if b.note(isListed, path, known); len(b.unwritten) > 256<<10 {
			r.writeNotes(0)
		}
	}
	r.writeNotes(0)
	b.whole, b.unwritten = b.size, nil
	return Mark{b.name, b.size}
}

// recall returns a recorder that knows what one knew at a mark, and what others have written since.
func (c *Checkout) recall(mark Mark) (*recorder, error) {
	r := &recorder{
		tree: c.Tree, store: c.recorder.store, env: c.recorder.env, recalled: true,
		known: map[string]record{}, expected: map[string]*coveyv1.FileVersion{}, ignored: ignoredPaths{paths: map[string]bool{}},
	}
	file, err := os.Open(r.store.Aside(mark.Baseline))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	before := &io.LimitedReader{R: file, N: mark.Offset}
	for from := bufio.NewReaderSize(before, maxEntryText); before.N > 0 || from.Buffered() > 0; {
		kind, path, known, err := readEntry(from)
		switch {
		case err != nil:
			return nil, err
		case kind == isListed:
			r.known[path] = known
		case kind == isGone:
			delete(r.known, path)
		case kind == isIgnored:
			r.ignored.paths[path] = true
		case kind == isNotIgnored:
			delete(r.ignored.paths, path)
		}
	}
	for from := bufio.NewReaderSize(file, maxEntryText); ; {
		if kind, path, known, err := readEntry(from); err != nil {
			return r, nil
		} else if kind == isAnothers {
			r.expected[path] = known.version()
		}
	}
}

// Finish ends a step that an earlier process began, and that had stopped by a certain time. A path
// that has changed since then may hold the user's work, so it is only named.
func (c *Checkout) Finish(ctx context.Context, mark Mark, stopped time.Time) (changes []*coveyv1.FileChange, unsaved []string, err error) {
	r, err := c.recall(mark)
	if err != nil {
		return nil, nil, err
	}
	folders := map[string]bool{}
	for path := range r.known {
		for _, folder := range layer.Parents(path) {
			folders[folder] = true
		}
	}
	step := &Step{}
	r.steps = map[*Step]bool{step: true}
	if err := r.catchUp(ctx); err != nil {
		return nil, nil, err
	}
	named := map[string]bool{}
	for _, path := range step.unsaved {
		named[path] = true
	}
	for _, change := range step.changes {
		if path := string(change.Path); lastChange(c.Tree.Root(), path, folders).After(stopped) {
			named[path] = true
		} else {
			changes = append(changes, change)
		}
	}
	return changes, slices.Sorted(maps.Keys(named)), nil
}

// lastChange returns the latest moment at which a path may have become what it is: its own, that of
// the folder from which it is missing, or that of a new folder that it may have come with.
func lastChange(root, path string, oldFolders map[string]bool) (last time.Time) {
	for ; last.IsZero() || path != "." && !oldFolders[path]; path = filepath.Dir(path) {
		var stat unix.Stat_t
		if unix.Lstat(filepath.Join(root, path), &stat) == nil {
			if changed := time.Unix(stat.Ctim.Unix()); changed.After(last) {
				last = changed
			}
		} else if path == "." {
			return time.Now()
		}
	}
	return last
}

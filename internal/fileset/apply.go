package fileset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

// ConflictError says that a path holds neither the version before a write nor the one after it.
type ConflictError struct{ Path string }

func (e *ConflictError) Error() string { return e.Path + " was changed by someone else" }

// Apply makes all of the writes, or none. Their paths are absolute and hold no link before the
// last name. A path that already holds its new version is left alone, so that repeating an Apply
// that was cut off completes it and clears its temporary files. A third version gives a
// *ConflictError.
//
// Missing folders are made. Folders that deletes leave empty are removed, up to the nearest one in
// keep: pass the project's top folder.
func Apply(writes []*workerv1.Write, keep ...string) error {
	return ApplyFrom(writes, contentOf, keep...)
}

func contentOf(w *workerv1.Write) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(w.Content)), nil
}

// ApplyFrom is Apply with each new version's content streamed from open.
func ApplyFrom(writes []*workerv1.Write, open func(*workerv1.Write) (io.ReadCloser, error), keep ...string) error {
	steps, err := stepsOf(writes)
	if err != nil {
		return err
	}
	sweep(steps)
	pending, err := unfinished(steps)
	if err != nil {
		return err
	}
	t := transaction{open: open}
	if err := t.run(pending); err != nil {
		return errors.Join(err, t.rollBack())
	}
	for _, s := range steps {
		if s.After == nil && s.Before != nil {
			_ = removeFile(s.temp)
			prune(filepath.Dir(s.path), keep)
			prune(filepath.Dir(s.temp), keep)
		}
	}
	return nil
}

// step is one write.
type step struct {
	*workerv1.Write
	path string
	// temp holds the new version until it is put in place, or a deleted file until all is done.
	// It depends on the writes alone, so that a repeat finds it.
	temp string
	// swapped says that a folder of path is, or becomes, a file or a link.
	swapped bool
}

func stepsOf(writes []*workerv1.Write) ([]step, error) {
	written := make(map[string]bool, len(writes))
	for _, w := range writes {
		path := string(w.Path)
		if !filepath.IsAbs(path) || filepath.Clean(path) != path || written[path] {
			return nil, fmt.Errorf("cannot write %q: paths must be absolute, clean and distinct", path)
		}
		written[path] = true
	}
	steps := make([]step, len(writes))
	for i, w := range writes {
		s := step{Write: w, path: string(w.Path)}
		shelf := filepath.Dir(s.path)
		for folder := shelf; folder != "/"; folder = filepath.Dir(folder) {
			if written[folder] {
				shelf, s.swapped = filepath.Dir(folder), true
			}
		}
		s.temp = filepath.Join(shelf, ".covey-"+Hash(w.Path)[:16]+".tmp")
		steps[i] = s
	}
	return steps, nil
}

// sweep removes what an Apply that was cut off left behind.
func sweep(steps []step) {
	for _, s := range steps {
		_ = removeFile(s.temp)
	}
}

// unfinished returns the steps that are still to do, deletes first.
func unfinished(steps []step) ([]step, error) {
	var deletes, puts []step
	for _, s := range steps {
		current, err := s.current()
		switch {
		case errors.Is(err, ErrSpecial):
			return nil, &ConflictError{s.path}
		case err != nil:
			return nil, s.failed(err)
		case Same(current, s.After):
		case !Same(current, s.Before):
			return nil, &ConflictError{s.path}
		case s.After == nil:
			deletes = append(deletes, s)
		default:
			puts = append(puts, s)
		}
	}
	return append(deletes, puts...), nil
}

func (s step) current() (version *coveyv1.FileVersion, err error) {
	version, err = versionOf(s.path)
	if link, ok := errors.AsType[*linkError](err); ok {
		if s.swapped && len(link.link) > len(filepath.Dir(s.temp)) {
			return nil, nil
		}
		return nil, fmt.Errorf("%w: %w", &ConflictError{link.link}, err)
	}
	if isMissing(err) {
		return nil, nil
	}
	return version, err
}

func (s step) failed(err error) error { return &fs.PathError{Op: "write", Path: s.path, Err: err} }

func prune(folder string, keep []string) {
	for ; folder != "/" && !slices.Contains(keep, folder); folder = filepath.Dir(folder) {
		if err := removeFolder(folder); err != nil && !errors.Is(err, unix.ENOENT) {
			return
		}
	}
}

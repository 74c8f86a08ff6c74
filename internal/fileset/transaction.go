package fileset

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

// transaction changes the disk, and remembers how to take each change back.
type transaction struct {
	open func(*workerv1.Write) (io.ReadCloser, error)
	undo []func() error
	// flushes run side by side, since a file system serves many of them in one commit.
	flushes errgroup.Group
}

const maxFlushes = 64

// run stages every new version before it touches any path, so that a full or read-only disk is
// met while there is nothing to take back.
func (t *transaction) run(steps []step) error {
	t.flushes.SetLimit(maxFlushes)
	for _, s := range steps {
		if err := t.stage(s); err != nil {
			_ = t.flushes.Wait()
			return s.failed(err)
		}
	}
	if err := t.flushes.Wait(); err != nil {
		return err
	}
	for i, s := range steps {
		if err := t.commit(s, i == len(steps)-1); err != nil {
			return s.failed(err)
		}
	}
	return nil
}

func (t *transaction) rollBack() error {
	var failures error
	for _, undo := range slices.Backward(t.undo) {
		if err := undo(); err != nil && !isMissing(err) {
			failures = errors.Join(failures, fmt.Errorf("some files could not be put back: %w", err))
		}
	}
	return failures
}

// done notes how to take a change back, unless it failed.
func (t *transaction) done(err error, undo func() error) error {
	if err == nil {
		t.undo = append(t.undo, undo)
	}
	return err
}

func (t *transaction) stage(s step) error {
	if s.After == nil {
		return nil
	}
	if err := t.makeFolders(filepath.Dir(s.temp)); err != nil {
		return err
	}
	content, err := t.open(s.Write)
	if err != nil {
		return err
	}
	defer content.Close()
	err = create(s.temp, s.path, s.After, content, &t.flushes)
	if _, absent := lstat(s.temp); absent == nil {
		t.undo = append(t.undo, func() error { return removeFile(s.temp) })
	}
	return err
}

func (t *transaction) commit(s step, last bool) error {
	switch {
	case s.After == nil:
		return t.done(rename(s.path, s.temp), func() error { return rename(s.temp, s.path) })
	case s.Before == nil:
		if err := t.makeFolders(filepath.Dir(s.path)); err != nil {
			return err
		}
		if err := t.removeEmptyTree(s.path); err != nil {
			return err
		}
		return t.done(rename(s.temp, s.path), func() error { return removeFile(s.path) })
	case last:
		return rename(s.temp, s.path)
	}
	old, err := load(s.path, s.Before)
	if err != nil {
		return err
	}
	return t.done(rename(s.temp, s.path), func() error {
		if err := errors.Join(create(s.temp, s.path, s.Before, bytes.NewReader(old), &t.flushes), t.flushes.Wait()); err != nil {
			return err
		}
		return rename(s.temp, s.path)
	})
}

func (t *transaction) makeFolders(path string) error {
	if _, err := lstat(path); path == "/" || err == nil {
		return nil
	}
	err := makeFolder(path, 0o777)
	if errors.Is(err, unix.ENOENT) {
		if err := t.makeFolders(filepath.Dir(path)); err != nil {
			return err
		}
		err = makeFolder(path, 0o777)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return t.done(err, func() error { return removeFolder(path) })
}

// removeEmptyTree makes room for a file where there is a folder that holds nothing but folders.
func (t *transaction) removeEmptyTree(path string) error {
	stat, err := lstat(path)
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case err != nil:
		return err
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return &ConflictError{path}
	}
	entries, err := list(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := t.removeEmptyTree(entry); err != nil {
			return err
		}
	}
	mode := uint32(stat.Mode &^ unix.S_IFMT) //nolint:unconvert // 16 bits on macOS
	return t.done(removeFolder(path), func() error { return makeFolder(path, mode) })
}

// Package files implements read, write, edit and apply_patch. The last three change nothing: they
// plan writes.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// maxEditBytes bounds a file that is changed, and all that one call writes.
const maxEditBytes = 32 << 20

var errTooMuch = errors.New("one call may write at most 32 MiB")

// plan is the files that one call changes, as they will be.
type plan struct {
	call   *workspace.Call
	drafts []*draft
	byPath map[string]*draft
}

// draft is one file of a plan.
type draft struct {
	path   string
	before *coveyv1.FileVersion
	// stale says that the file has changed since the agent saw it.
	stale bool
	// original and text are in UTF-8, if the file's encoding is one that decode knows.
	original, text string
	encode         func(string) []byte
	// mode is 0 while there is no file.
	mode uint32
}

func (d *draft) exists() bool { return d.mode != 0 }

func (d *draft) isLink() bool { return d.mode&unix.S_IFMT == unix.S_IFLNK }

func newPlan(call *workspace.Call) *plan { return &plan{call: call, byPath: map[string]*draft{}} }

// open returns the draft of a path whose folders are resolved.
func (p *plan) open(path string) (*draft, error) {
	if d := p.byPath[path]; d != nil {
		return d, nil
	}
	d := &draft{path: path}
	content, mode, err := load(path)
	switch {
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ENOTDIR) && p.deletesFolderOf(path):
	case err != nil:
		return nil, fmt.Errorf("cannot change %s: %w", path, workspace.Cause(err))
	default:
		d.before, d.mode = &coveyv1.FileVersion{Hash: fileset.Hash(content), Mode: mode}, mode
		seen := p.call.Seen(path)
		d.stale = seen != "" && seen != d.before.Hash
	}
	d.original, d.encode = decode(content)
	d.text = d.original
	p.byPath[path], p.drafts = d, append(p.drafts, d)
	return d, nil
}

// openTarget returns the draft of the file that a model's path leads to.
func (p *plan) openTarget(name string) (*draft, error) {
	d, err := p.open(p.call.Resolve(name))
	if err == nil && d.isLink() {
		return nil, fmt.Errorf("cannot change %s: %w", name, syscall.ELOOP)
	}
	return d, err
}

func (p *plan) deletesFolderOf(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if d := p.byPath[path]; d != nil && d.before != nil && !d.exists() {
			return true
		}
	}
	return false
}

// load returns the content and mode of a file that may be changed, or those of a link.
func load(path string) ([]byte, uint32, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return nil, 0, err
	}
	mode := uint32(stat.Mode) //nolint:unconvert // 16 bits on macOS
	switch kind := mode & unix.S_IFMT; {
	case kind == unix.S_IFLNK:
		target, err := os.Readlink(path)
		return []byte(target), mode, err
	case kind == unix.S_IFDIR:
		return nil, 0, errors.New("it is a folder")
	case kind != unix.S_IFREG:
		return nil, 0, fileset.ErrSpecial
	case stat.Size > maxEditBytes:
		return nil, 0, fmt.Errorf("it is over %d MiB; use a command", maxEditBytes>>20)
	}
	// A write replaces the file, which its own permissions would not prevent.
	if err := unix.Access(path, unix.W_OK); err != nil {
		return nil, 0, err
	}
	file, err := openRegular(path)
	if err != nil {
		return nil, 0, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxEditBytes+1))
	return content, mode, err
}

// openRegular does not wait for a writer if the file has just become a pipe.
func openRegular(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
}

// put gives a file its whole content.
func (p *plan) put(d *draft, text string) (err error) {
	if !d.exists() {
		d.mode, d.text = unix.S_IFREG|0o666&^p.call.Umask, text
		return nil
	}
	if err := d.mustBeFresh(); err != nil {
		return err
	}
	d.text, err = edit.Overwrite(d.text, text)
	return err
}

func (d *draft) mustBeFresh() error {
	if d.stale {
		return fmt.Errorf("%s has changed since you read it: read it again, so that you do not overwrite the change", d.path)
	}
	return nil
}

// explain adds to a failed match what the model needs in order to try again.
func (p *plan) explain(d *draft, err error) error {
	err = fmt.Errorf("%s: %w", d.path, err)
	mismatch, ok := errors.AsType[*edit.MismatchError](err)
	if ok && d.stale {
		err = fmt.Errorf("%w\nThe file has changed since you read it: read it again", err)
	}
	if ok && mismatch.Nearest != "" && p.call.Guard()(d.path) {
		err = fmt.Errorf("%w\nThe nearest match is:\n%s", err, mismatch.Nearest)
	}
	return err
}

// finish turns the drafts into writes.
func (p *plan) finish(ctx context.Context, summary string) (workspace.Result, error) {
	result := workspace.Result{Output: summary + p.format(ctx), Seen: map[string]string{}}
	size := 0
	for _, d := range p.drafts {
		write := &workerv1.Write{Path: []byte(d.path), Before: d.before}
		if d.exists() {
			write.Content = d.encode(d.text)
			write.After = &coveyv1.FileVersion{Hash: fileset.Hash(write.Content), Mode: d.mode}
		}
		if size += len(write.Content); size > maxEditBytes {
			return workspace.Result{}, errTooMuch
		}
		if d.stale {
			// The agent has still not seen the other change, so a later write must still be refused.
			result.Output += "\n" + d.path + " has other changes since you read it."
		} else {
			result.Seen[edit.Shown(d.path)] = write.After.GetHash()
		}
		if !fileset.Same(write.Before, write.After) {
			result.Writes = append(result.Writes, write)
			if d.exists() {
				result.Edited = append(result.Edited, workspace.Edited{Path: d.path, Before: d.original})
			}
		}
	}
	result.Diff = p.diff()
	return result, nil
}

package repository

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/view"
)

const (
	// A new base is made when a commit differs from it in more paths than this, and in over half.
	minRebase = 2000
	baseFile  = "base"
	// A commit's layer holds its files, and the index that describes them.
	indexFile = ".git/index"
)

// A base is the one commit of which the host has every file.
type base struct {
	Commit string
	Files  int
}

func (b base) layer() string { return "base-" + b.Commit }

// Base returns the name of the layer on which the next workspace would build.
func Base(dir string) string { return readBase(dir).layer() }

func readBase(dir string) (b base) {
	_ = layer.ReadState(filepath.Join(dir, baseFile), &b) // Without it, a new base is made.
	return b
}

// Origin makes the layers that show a workspace, with a git folder that borrows the history. After
// the first time it costs what differs from the base.
func (r *Repository) Origin(ctx context.Context, id string, w *coveyv1.Workspace) (origin view.Origin, err error) {
	r.laying.Lock()
	defer r.laying.Unlock()
	if origin.Listed, err = r.commitLayers(ctx, w); err != nil {
		return origin, err
	}
	name, below := "workspace-"+Digest(append([]string{id}, origin.Listed...)...), r.Pool.Stack(origin.Listed...)
	err = r.Pool.Make(name, func(folder string) error {
		if err := r.layFiles(ctx, layer.Editor{Top: folder, Below: below}, w.Files); err != nil {
			return err
		}
		if w.Commit == "" {
			return nil
		} else if err := layGit(folder, w); err != nil {
			return err
		}
		return r.layIndex(ctx, folder, below[0], w)
	})
	origin.Listed = append([]string{name}, origin.Listed...)
	origin.Layers = origin.Listed
	if w.Commit != "" {
		origin.Borrowed = []view.Graft{{Path: ".git/borrowed", Sources: []string{r.mirror().dir + "/objects"}}}
	}
	return origin, err
}

func (r *Repository) hasLayer(name string) bool {
	_, err := os.Stat(r.Pool.Stack(name)[0])
	return err == nil
}

// commitLayers returns the layers, the topmost first, that show a workspace's commit.
func (r *Repository) commitLayers(ctx context.Context, w *coveyv1.Workspace) ([]string, error) {
	if w.Commit == "" {
		return nil, nil
	}
	if !r.has(w.Commit) {
		if err := r.sync(ctx, w); err != nil {
			return nil, err
		}
	}
	b := readBase(r.Dir)
	hasBase, layers := r.hasLayer(b.layer()), []string{"commit-" + Digest(b.Commit, w.Commit), b.layer()}
	if hasBase && b.Commit == w.Commit {
		return layers[1:], nil
	} else if hasBase && r.hasLayer(layers[0]) {
		return layers, nil
	}
	scratch, remove, err := r.scratch(w.Shallow)
	if err != nil {
		return nil, err
	}
	defer remove()
	if hasBase {
		changes, err := scratch.records(ctx, "diff-tree", "-r", "-t", "-z", "--no-renames", b.Commit, w.Commit)
		if err != nil {
			return nil, err
		}
		if len(changes)/2 <= max(minRebase, b.Files/2) {
			return layers, r.Pool.Make(layers[0], func(folder string) error {
				return layCommit(ctx, scratch, w.Commit, layer.Editor{Top: folder, Below: r.Pool.Stack(b.layer())}, changes)
			})
		}
	}
	files, err := scratch.records(ctx, "ls-tree", "-r", "-z", "--name-only", w.Commit)
	if b = (base{w.Commit, len(files)}); err == nil {
		err = r.Pool.Make(b.layer(), func(folder string) error { return layCommit(ctx, scratch, w.Commit, layer.Editor{Top: folder}, nil) })
	}
	if err != nil {
		return nil, err
	}
	return []string{b.layer()}, layer.WriteState(filepath.Join(r.Dir, baseFile), b)
}

// layCommit writes all of a commit's files or, over a base, those in the output of diff-tree.
func layCommit(ctx context.Context, scratch git, commit string, into layer.Editor, changes []string) error {
	if err := os.Mkdir(filepath.Join(into.Top, ".git"), 0o755); err != nil {
		return err
	}
	index := filepath.Join(into.Top, indexFile)
	scratch = scratch.with("GIT_WORK_TREE="+into.Top, "GIT_INDEX_FILE="+index)
	var written strings.Builder
	which := "--all"
	if len(into.Below) > 0 {
		// The base's index knows the unchanged files' sizes and times, which spares git reading them.
		if err := (&layer.Copy{From: into.Below[0], To: into.Top}).Run(ctx, []string{indexFile}); err != nil {
			return err
		}
		which = "--stdin"
		var deleted []string
		for change := range slices.Chunk(changes, 2) { // ":MODE MODE ID ID STATUS", then the path.
			if fields := strings.Fields(change[0]); fields[4] == "D" {
				deleted = append(deleted, change[1])
			} else if fields[1] != "040000" {
				written.WriteString(change[1] + "\x00")
			}
		}
		for _, name := range deleted {
			if err := into.Delete(name); err != nil {
				return err
			}
		}
		for name := range strings.FieldsFuncSeq(written.String(), func(r rune) bool { return r == 0 }) {
			if err := into.Put(name, func(string) error { return nil }); err != nil {
				return err
			}
		}
	}
	if err := scratch.run(ctx, nil, "read-tree", "--reset", "-i", commit); err != nil {
		return err
	}
	return scratch.given(written.String()).run(ctx, nil, "checkout-index", "--index", "-z", which)
}

func (r *Repository) layFiles(ctx context.Context, into layer.Editor, files []*coveyv1.FileChange) error {
	for _, file := range files {
		if file.After == nil {
			if err := into.Delete(string(file.Path)); err != nil {
				return err
			}
		}
	}
	// Downloads run side by side, in a folder of their own. Files take their places one at a time.
	staging, err := os.MkdirTemp(r.Pool.Temp, "contents")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	files = slices.DeleteFunc(slices.Clone(files), func(file *coveyv1.FileChange) bool { return file.After == nil })
	staged := func(i int) string { return filepath.Join(staging, strconv.Itoa(i)) }
	var group errgroup.Group
	group.SetLimit(bucket.Parallel)
	for i, file := range files {
		group.Go(func() error {
			return r.folder("contents").Read(ctx, file.After.Hash, func(content io.Reader) error {
				if !snapshot.IsLink(file.After) {
					return layer.WriteFile(staged(i), content, fs.FileMode(file.After.Mode).Perm()|0o600)
				}
				target, err := io.ReadAll(io.LimitReader(content, 4096))
				return errors.Join(err, os.Symlink(string(target), staged(i)))
			})
		})
	}
	err = group.Wait()
	for i, file := range files {
		if err == nil {
			err = into.Put(string(file.Path), func(path string) error { return os.Rename(staged(i), path) })
		}
	}
	return err
}

package repository

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/layer"
)

// maxPacks is how many packs the mirror may have before they are made one.
const maxPacks = 50

// sync gives the mirror every pack in the bucket. Each pack's commit gets a reference, so that the
// mirror has all the history of any commit that it has.
func (r *Repository) sync(ctx context.Context, w *coveyv1.Workspace) error {
	r.history.Lock()
	defer r.history.Unlock()
	mirror := r.mirror()
	if err := (layer.Pool{Dir: r.Dir, Temp: r.Pool.Temp}).Make("git", func(folder string) error { return writeFiles(folder, gitFolder(w.GetShallow())) }); err != nil {
		return err
	}
	commits, err := r.folder("packs").List(ctx)
	if commits = slices.DeleteFunc(commits, r.has); len(commits) == 0 {
		return err
	}
	for _, commit := range commits {
		err := r.folder("packs").Read(ctx, commit, func(pack io.Reader) error {
			mirror.stdin = pack
			return mirror.run(ctx, nil, "index-pack", "--stdin")
		})
		if err != nil {
			return err
		}
	}
	return r.keep(ctx, commits...)
}

func (r *Repository) has(commit string) bool {
	_, err := os.Stat(filepath.Join(r.mirror().dir, "refs", "heads", commit))
	return err == nil
}

// keep needs the history's lock.
func (r *Repository) keep(ctx context.Context, commits ...string) error {
	var updates strings.Builder
	for _, commit := range commits {
		updates.WriteString("update refs/heads/" + commit + " " + commit + "\n")
	}
	mirror := r.mirror()
	if err := mirror.given(updates.String()).run(ctx, nil, "update-ref", "--stdin"); err != nil {
		return err
	}
	if packs, _ := filepath.Glob(mirror.dir + "/objects/pack/*.pack"); len(packs) > maxPacks {
		return mirror.run(ctx, nil, "repack", "-adkqn", "--no-write-bitmap-index")
	}
	return nil
}

// known returns those of some commits that a repository has.
func (g git) known(ctx context.Context, commits []string) (known []string, err error) {
	out, err := g.given(strings.Join(commits, "\n")+"\n").output(ctx, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	for line := range strings.SplitSeq(out, "\n") {
		if commit, isCommit := strings.CutSuffix(line, " commit"); isCommit {
			known = append(known, commit)
		}
	}
	return known, err
}

// publish checks that a scratch repository, with the mirror, holds all the history of a commit. It
// then adds what the mirror lacks to the bucket and the mirror.
func (r *Repository) publish(ctx context.Context, scratch git, commit string) error {
	if r.has(commit) {
		return nil
	}
	if known, err := scratch.known(ctx, []string{commit}); len(known) == 0 {
		return cmp.Or(err, invalid("there is no commit %s", commit))
	}
	kept, err := r.mirror().output(ctx, "for-each-ref", "--format=^%(objectname)")
	if err != nil {
		return err
	}
	base := filepath.Join(scratch.dir, "pack")
	name, err := scratch.given(strings.TrimSpace(commit+"\n"+kept)+"\n").output(ctx, "pack-objects", "--revs", "--delta-base-offset", "-q", base)
	if err != nil {
		return invalid("the history of commit %s is not complete: %s", commit, strings.ToValidUTF8(err.Error(), "?"))
	}
	pack, err := os.Open(base + "-" + name + ".pack")
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := r.folder("packs").Add(ctx, commit, pack); err != nil {
		return err
	}
	r.history.Lock()
	defer r.history.Unlock()
	for _, kind := range []string{".pack", ".idx"} {
		err = errors.Join(err, os.Rename(base+"-"+name+kind, r.mirror().dir+"/objects/pack/pack-"+name+kind))
	}
	if err != nil {
		return err
	}
	return r.keep(ctx, commit)
}

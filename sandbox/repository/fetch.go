package repository

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Fetch completes a workspace with the commit that a remote has for a ref, stores it, and returns its id.
func (r *Repository) Fetch(ctx context.Context, w *coveyv1.Workspace, remote Remote, ref string) (string, error) {
	ref = cmp.Or(ref, "HEAD")
	if err := r.checkRef(ctx, ref); err != nil {
		return "", err
	} else if strings.ContainsAny(ref[:1], "+-") {
		return "", invalid("%q is not a branch, a tag or a commit", ref)
	}
	if err := r.sync(ctx, w); err != nil {
		return "", err
	}
	scratch, remove, err := r.scratch(nil)
	if err != nil {
		return "", err
	}
	defer remove()
	online := scratch.reaching(remote)
	listed, err := online.output(ctx, "ls-remote", "--symref", "--", remote.URL, ref)
	if err == nil {
		err = online.run(ctx, nil, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--", remote.URL, ref)
	}
	if err == nil {
		w.Commit, err = scratch.output(ctx, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
	}
	if err != nil {
		return "", fmt.Errorf("fetching %s from %s: %w", ref, remote.URL, err)
	}
	for line := range strings.SplitSeq(listed, "\n") {
		target, name, _ := strings.Cut(line, "\t")
		if branch, isHead := strings.CutPrefix(target, "ref: refs/heads/"); isHead && name == ref {
			w.Branch = branch
		} else if name == "refs/heads/"+ref {
			w.Branch = ref
		}
	}
	if err := r.check(ctx, w); err != nil {
		return "", err
	}
	if err := r.publish(ctx, scratch, w.Commit); err != nil {
		return "", err
	}
	if w.Files, err = r.fetchLarge(ctx, scratch, remote, w.Commit); err != nil {
		return "", fmt.Errorf("fetching Git LFS files from %s: %w", remote.URL, err)
	}
	return r.save(ctx, w)
}

package repository

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/checkout"
	"github.com/covey-dev/covey/sandbox/layer"
)

// layGit makes a git folder that has one branch and no remote.
func layGit(folder string, w *coveyv1.Workspace) error {
	files := gitFolder(w.Shallow)
	files["HEAD"], files["borrowed/"], files["objects/info/alternates"] = w.Commit+"\n", "", "../borrowed\n"
	files["config"] = checkout.ViewSettings + "[core]\n\tautocrlf = " + cmp.Or(w.Autocrlf, "false") + "\n"
	if w.Branch != "" {
		files["HEAD"], files["refs/heads/"+w.Branch] = "ref: refs/heads/"+w.Branch+"\n", w.Commit+"\n"
	}
	return writeFiles(filepath.Join(folder, ".git"), files)
}

// layIndex keeps git from taking a converted file for an edited one. It has git compare by content
// those that differ from the commit, and pass over those of Git LFS.
func (r *Repository) layIndex(ctx context.Context, folder, below string, w *coveyv1.Workspace) error {
	present := map[string]bool{}
	for _, file := range w.Files {
		if file.After != nil {
			present[string(file.Path)] = true
		}
	}
	if len(present) == 0 {
		return nil
	}
	scratch, remove, err := r.scratch(w.Shallow)
	if err != nil {
		return err
	}
	defer remove()
	var names []string
	entries, err := scratch.records(ctx, "ls-tree", "-r", "-z", w.Commit)
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		_, name, _ := strings.Cut(entry, "\t")
		if present[name] {
			names = append(names, name)
		}
		return !present[name]
	})
	if len(names) == 0 {
		return err
	}
	large, err := filtered(ctx, scratch, w.Commit, names)
	if err == nil {
		err = (&layer.Copy{From: below, To: folder}).Run(ctx, []string{indexFile})
	}
	scratch = scratch.with("GIT_WORK_TREE="+folder, "GIT_INDEX_FILE="+filepath.Join(folder, indexFile))
	if err == nil {
		err = scratch.given(strings.Join(entries, "\x00")).run(ctx, nil, "update-index", "-z", "--index-info")
	}
	if err != nil || len(large) == 0 {
		return err
	}
	return scratch.given(strings.Join(large, "\x00")).run(ctx, nil, "update-index", "--skip-worktree", "-z", "--stdin")
}

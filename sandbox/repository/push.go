package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/merge"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// Commit is changes that were made to a workspace, with their contents in Store.
type Commit struct {
	Changes              []*coveyv1.FileChange
	Store                *snapshot.Store
	Name, Email, Message string
}

// Push commits changes on top of a workspace's commit, without its uncommitted files, as a new
// branch of a remote. It returns the commit's id. The pool's layers must stay meanwhile.
func (r *Repository) Push(ctx context.Context, w *coveyv1.Workspace, remote Remote, branch string, c Commit) (string, error) {
	if !remote.Push {
		return "", status.Errorf(codes.PermissionDenied, "an admin has not allowed pushing to %s", remote.URL)
	} else if w.Commit == "" {
		return "", errors.New("the job did not start from a commit")
	} else if err := r.checkRef(ctx, branch); err != nil {
		return "", err
	}
	r.laying.Lock()
	layers, err := r.commitLayers(ctx, w)
	r.laying.Unlock()
	if err != nil {
		return "", err
	}
	plan, err := merge.Merge(c.Store, merge.Target{Files: r.Pool.Stack(layers...)}, c.Changes)
	switch {
	case err != nil:
		return "", err
	case len(plan.Conflicts) > 0:
		return "", fmt.Errorf("the job changed what its commit does not hold as it is (%s); use `covey apply` and commit it there", plan.Conflicts[0])
	case len(plan.Changes) == 0:
		return "", errors.New("the job has changed no files")
	}
	scratch, remove, err := r.scratch(w.Shallow)
	if err != nil {
		return "", err
	}
	defer remove()
	c.Changes = plan.Changes
	commit, err := c.make(ctx, scratch, w.Commit)
	if err != nil {
		return "", err
	}
	ref := "refs/heads/" + branch
	report, err := scratch.reaching(remote).output(ctx, "push", "--porcelain", "--force-with-lease="+ref+":", "--", remote.URL, commit+":"+ref)
	if strings.Contains(report, "(stale info)") {
		return "", status.Errorf(codes.AlreadyExists, "%s has a branch %s already; choose another name", remote.URL, branch)
	}
	return commit, err
}

func (c Commit) make(ctx context.Context, scratch git, parent string) (string, error) {
	var names []string
	var contents, entries strings.Builder
	for _, change := range c.Changes {
		if change.After == nil {
			fmt.Fprintf(&entries, "0 %040d\t%s\x00", 0, change.Path)
		}
	}
	for _, change := range c.Changes {
		if change.After != nil {
			names = append(names, string(change.Path))
			contents.WriteString(c.Store.Path(change.After.Hash) + "\n")
			fmt.Fprintf(&entries, "%o %s\t%s\x00", change.After.Mode, change.After.Hash, change.Path)
		}
	}
	if large, err := filtered(ctx, scratch, parent, names); err != nil || len(large) > 0 {
		return "", cmp.Or(err, errors.New("the job changed files of Git LFS; use `covey apply` and commit them there"))
	}
	if err := scratch.given(contents.String()).run(ctx, nil, "hash-object", "-w", "--no-filters", "--stdin-paths"); err != nil {
		return "", err
	}
	if err := scratch.given(entries.String()).run(ctx, nil, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	tree, err := scratch.output(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	name, email := cmp.Or(c.Name, "Covey"), cmp.Or(c.Email, "covey@localhost")
	return scratch.with("GIT_AUTHOR_NAME="+name, "GIT_AUTHOR_EMAIL="+email, "GIT_COMMITTER_NAME="+name, "GIT_COMMITTER_EMAIL="+email).
		given(c.Message+"\n").output(ctx, "commit-tree", "-p", parent, tree)
}

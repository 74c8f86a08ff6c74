package host

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/merge"
	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/view"
)

const (
	maxDiff = 24 << 10
	// gitTrusted is how long one reading of git's settings serves the merges of a fan-out.
	gitTrusted = 2 * time.Second
)

// Merge applies a child's changes to its parent's files: all of them or none.
func (h *Host) Merge(ctx context.Context, request *hostv1.MergeRequest) (*hostv1.MergeResponse, error) {
	return h.serveMerge(ctx, request, h.merge)
}

func (h *Host) serveMerge(ctx context.Context, request *hostv1.MergeRequest,
	merge func(*hostv1.MergeRequest) (*hostv1.MergeResponse, error),
) (*hostv1.MergeResponse, error) {
	if err := cmp.Or(required("merge id", request.GetId()), required("view id", request.GetViewId()), h.fence(request.GetParent())); err != nil {
		return nil, err
	}
	return fly(ctx, h, "merge "+request.ViewId+" "+request.Id, nil, func(func(string)) (*hostv1.MergeResponse, error) {
		return merge(request)
	})
}

func (h *Host) merge(request *hostv1.MergeRequest) (*hostv1.MergeResponse, error) {
	name := fileName(request.ViewId)
	entry := h.journal.Entry(name, fileName("merge-"+request.Id))
	begun, err := entry.Read()
	if err != nil || begun.GetDone() {
		return begun.GetMerge(), err
	}
	parent, err := h.place(request.Parent)
	if err != nil {
		return nil, err
	}
	child, err := parent.views.Get(name)
	if err != nil {
		return nil, err
	}
	h.release(request.ViewId)
	defer parent.views.Forget(name)
	intent, err := h.transact(parent, entry, begun, func(applied []*coveyv1.FileChange) (*hostv1.JournalEntry, error) {
		return parent.planMerge(h.life, child, applied)
	})
	if err != nil {
		return nil, err
	}
	// The files are changed. If these records fail, repeating the merge finds nothing left to do.
	if len(intent.PlannedMerge.Conflicts) == 0 {
		_ = child.SetMerged(true)
	}
	h.flushSoon(parent.project, intent.PlannedChanges)
	_ = entry.Append(&hostv1.JournalEntry{Done: true, Merge: intent.PlannedMerge})
	return intent.PlannedMerge, nil
}

// planMerge plans the rest of a merge, of which a host that crashed may have applied a part.
func (at *place) planMerge(ctx context.Context, child *view.View, applied []*coveyv1.FileChange) (*hostv1.JournalEntry, error) {
	_, _ = at.checkout.Tree.Sync(ctx) // Its rules for what is ignored are then the latest.
	changes, differences, err := at.workOf(child)
	if err != nil {
		return nil, err
	}
	response := &hostv1.MergeResponse{Diff: at.store.Summary(changes, maxDiff), Notes: leftBehind(child, differences)}
	guarded := at.guardedByGit(ctx, len(changes) > 0)
	var refused []string
	refuse := func(change *coveyv1.FileChange) bool {
		if guarded(string(change.Path)) {
			refused = append(refused, string(change.Path))
			return true
		}
		return false
	}
	plan, err := merge.Merge(at.store, merge.Target{Files: at.files(), Added: at.addedSince(ctx, child)}, slices.DeleteFunc(changes, refuse))
	if err != nil {
		return nil, err
	}
	plan.Changes = slices.DeleteFunc(plan.Changes, refuse) // A rename may have led there.
	if len(refused) > 0 {
		response.Notes = append(response.Notes, "Not merged, since git runs or reads them outside the sandbox: "+strings.Join(some(quoted(refused)), ", "))
	}
	if response.Conflicts = some(plan.Conflicts); len(plan.Conflicts) > 0 {
		plan.Changes = nil
		if len(applied) > 0 {
			response.Notes = append(response.Notes, "A crash cut off an earlier try, which had merged some of the files.")
		}
	}
	var unsaved []string
	for _, change := range slices.Concat(applied, plan.Changes) {
		before, _ := at.store.Size(change.Before.GetHash())
		after, _ := at.store.Size(change.After.GetHash())
		if !at.sandbox.NoSnapshots && at.checkout.Covers(string(change.Path), max(before, after)) {
			response.Changes = append(response.Changes, change)
		} else {
			unsaved = append(unsaved, string(change.Path))
		}
	}
	response.UnsavedPaths = quoted(unsaved)
	return &hostv1.JournalEntry{PlannedChanges: plan.Changes, PlannedMerge: response}, nil
}

func leftBehind(child *view.View, differences view.Differences) (notes []string) {
	for _, folder := range differences.Git {
		where := ""
		if folder != ".git" {
			where = " in " + snapshot.Quote(path.Dir(folder))
		}
		if existed, _ := child.Below().Find(folder); existed.Path == "" {
			notes = append(notes, "The subagent made "+snapshot.Quote(folder)+". Git folders are not merged.")
		} else if commits := child.Commits(folder); commits > 0 {
			notes = append(notes, fmt.Sprintf("The subagent made %d commit(s)%s. Its changes to files are merged, uncommitted; its commits are not.", commits, where))
		}
	}
	if len(differences.Ignored) > 0 {
		notes = append(notes, "Ignored files are not merged. Left behind: "+strings.Join(some(quoted(differences.Ignored)), ", "))
	}
	return some(notes)
}

// some bounds a list that is meant for reading.
func some(items []string) []string {
	const limit = 40
	if len(items) <= limit {
		return items
	}
	return append(items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit))
}

// guardedByGit returns a test for the checkout's paths that decide what git runs. A view has none,
// since its git runs only in a sandbox.
func (at *place) guardedByGit(ctx context.Context, needed bool) func(name string) bool {
	if at.view != nil || !needed {
		return func(string) bool { return false }
	}
	if time.Since(at.gitRead) > gitTrusted {
		rules := policy.Policy{Env: config.EnvOf(at.sandbox.Environment), Project: at.root}
		at.git, at.gitRead = rules.Git(context.WithoutCancel(ctx)), time.Now()
	}
	return at.git.Guards(at.root)
}

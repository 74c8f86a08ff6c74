package host

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

// maxSifted is how many of the checkout's changes since a fork are looked at for one search.
const maxSifted = 20_000

// candidates narrows a search, or returns nil if the worker must walk.
func (at *place) candidates(ctx context.Context, call *workerv1.Call) (*workerv1.Candidates, error) {
	if at.held != nil {
		return at.baseCandidates(ctx, call)
	} else if at.view == nil {
		return at.index.Candidates(ctx, call.Tool, call.Arguments, at.sandbox.Directory, nil)
	}
	own, ownErr := at.view.Differences(at.rules())
	inherited, inheritedErr := at.view.Inherited()
	if ownErr != nil || inheritedErr != nil {
		return nil, nil
	}
	own.Git = slices.DeleteFunc(own.Git, func(name string) bool { return name == ".git" })
	origin := at.view.State().Origin
	_, syncErr := at.checkout.Tree.Sync(ctx)
	since, known := at.checkout.ChangedSince(ctx, origin)
	if syncErr != nil || !known || len(since) > maxSifted {
		return nil, ctx.Err()
	}
	differing := slices.Concat(own.Files, own.Ignored, own.Git, inherited, at.sift(call, since))
	candidates, err := at.index.Candidates(ctx, call.Tool, call.Arguments, at.sandbox.Directory, differing)
	// The index may have taken in later changes to the checkout, which the view does not have.
	later, known := at.checkout.ChangedSince(ctx, origin)
	if candidates == nil || !known {
		return nil, err
	}
	slices.Sort(differing)
	candidates.Paths = slices.DeleteFunc(candidates.Paths, func(name []byte) bool { // Only the checkout's version matches.
		return has(since, string(name)) && !has(differing, string(name))
	})
	for _, name := range later {
		if has(since, name) {
			continue
		}
		if strings.HasSuffix(name, "ignore") {
			return nil, nil
		}
		candidates.Paths = append(candidates.Paths, []byte(name))
	}
	return candidates, nil
}

// sift returns those of the paths at which the view's origin may hold something for a search. Without
// it, each file that a sibling has had merged would cost the worker a walk to it.
func (at *place) sift(call *workerv1.Call, paths []string) (kept []string) {
	find, bears := at.view.Below().Finder(), at.index.Sieve(call.Tool, call.Arguments, at.sandbox.Directory)
	for _, name := range paths {
		node, err := find(name)
		unusual := node.Path != "" && node.Stat.Mode&unix.S_IFMT != unix.S_IFREG
		if err != nil || unusual || at.live(name) || bears(name, node.Path) {
			kept = append(kept, name)
		}
	}
	return kept
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

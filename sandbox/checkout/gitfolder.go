package checkout

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/view"
)

// ViewSettings end a view's git configuration. Copies have other inodes and owners than the index
// records, and a view must neither repack the objects that it borrows nor start a monitor.
const ViewSettings = `
[core]
	bare = false
	worktree = ..
	checkStat = minimal
	trustctime = false
	fsmonitor = false
	logAllRefUpdates = true
[gc]
	auto = 0
[maintenance]
	auto = false
`

// A gitFolder is where one repository of the checkout keeps its state.
type gitFolder struct {
	// own belongs to the work tree, and common to all the work trees of the repository.
	own, common string
	objects     []string // The repository's own folder, then those that it borrows from.
}

// findGitFolder follows a .git folder or file, and reports whether it leads to a repository.
func findGitFolder(top string) (g gitFolder, ok bool) {
	g.own = follow(top, ".git")
	if target, ok := strings.CutPrefix(readLine(g.own), "gitdir: "); ok {
		g.own = follow(top, target)
	}
	if g.own == "" {
		return g, false
	}
	g.common = follow(g.own, readLine(filepath.Join(g.own, "commondir")))
	// An agent can write these pointers, so only a folder named as git names it is lent to a view.
	for pending := []string{follow(g.common, "objects")}; len(pending) > 0 && len(g.objects) < 8; pending = pending[1:] {
		if folder := pending[0]; filepath.Base(folder) == "objects" && !slices.Contains(g.objects, folder) {
			g.objects = append(g.objects, folder)
			for line := range strings.SplitSeq(readLine(filepath.Join(folder, "info", "alternates")), "\n") {
				pending = append(pending, follow(folder, line))
			}
		}
	}
	return g, g.common != "" && len(g.objects) > 0 && readLine(filepath.Join(g.own, "HEAD")) != ""
}

// follow returns the real place of a path that may be relative to base, or "".
func follow(base, name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(base, name)
	}
	resolved, _ := filepath.EvalSymlinks(name)
	return resolved
}

// readLine returns the text of a small plain file without its last line end, or "".
func readLine(name string) string {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return ""
	}
	text, _ := os.ReadFile(name)
	return strings.TrimRight(string(text), "\r\n")
}

// contents returns what a view needs of the two folders. Logs stay behind, so that a view's own
// tell what was done in it.
func (g gitFolder) contents() (own, common []string) {
	for _, name := range []string{"packed-refs", "shallow", "refs", "reftable", "hooks", "info/exclude", "info/attributes", "info/grafts"} {
		common = append(common, listUpTo(g.common, name, math.MaxInt)...)
	}
	common = slices.DeleteFunc(common, func(name string) bool { return path.Ext(name) == ".lock" || path.Ext(name) == ".sample" })
	entries, _ := os.ReadDir(g.own)
	for _, entry := range entries {
		name := entry.Name()
		if name == "index" || name == "MERGE_MSG" || strings.HasSuffix(name, "HEAD") || strings.HasPrefix(name, "sharedindex.") {
			own = append(own, name)
		}
	}
	return append(own, listUpTo(g.own, "info/sparse-checkout", 1)...), common
}

// freezeGit returns the layer, if any, that gives each repository a private git folder, and adds
// the objects that they borrow to origin. All the views of a fork share its one index.
func (f *freezer) freezeGit(ctx context.Context, origin *view.Origin) ([]string, error) {
	var namer layer.Namer
	var fills []func(folder string) error
	for _, top := range f.tree.Repositories() {
		g, ok := findGitFolder(filepath.Join(f.tree.Root(), top))
		if !ok {
			continue
		}
		own, common := g.contents()
		private := path.Join(top, ".git")
		texts := map[string]string{"config": readLine(filepath.Join(g.common, "config")) + ViewSettings}
		if text := readLine(filepath.Join(g.own, "config.worktree")); text != "" {
			texts["config.worktree"] = text + ViewSettings
		}
		folders := []string{"objects/info", "objects/pack", "refs/heads"}
		for i, objects := range g.objects {
			lent := fmt.Sprintf("borrowed-%d", i)
			folders, texts["objects/info/alternates"] = append(folders, lent), texts["objects/info/alternates"]+"../"+lent+"\n"
			origin.Borrowed = append(origin.Borrowed, view.Graft{Path: path.Join(private, lent), Sources: []string{objects}})
		}
		namer.Add(fmt.Sprint(private, texts), unix.Stat_t{}, false)
		addAll(&namer, g.own, own, false)
		addAll(&namer, g.common, common, false)
		fills = append(fills, func(folder string) error {
			to := filepath.Join(folder, private)
			err := errors.Join((&layer.Copy{From: g.own, To: to}).Run(ctx, own), (&layer.Copy{From: g.common, To: to}).Run(ctx, common))
			// A copied link must not lead these writes out of the layer.
			inside, openErr := os.OpenRoot(to)
			if openErr != nil {
				return openErr
			}
			defer inside.Close()
			for _, name := range folders {
				err = errors.Join(err, inside.MkdirAll(name, 0o755))
			}
			for name, text := range texts {
				err = errors.Join(err, inside.WriteFile(name, []byte(text), 0o644))
			}
			return err
		})
	}
	if len(fills) == 0 {
		return nil, nil
	}
	name := namer.Name("git")
	return []string{name}, f.pool.Make(name, func(folder string) (err error) {
		for _, fill := range fills {
			err = errors.Join(err, fill(folder))
		}
		return err
	})
}

package merge_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/merge"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

const plain, executable, link = 0o100644, 0o100755, 0o120777

type file struct {
	content string
	mode    uint32
}

type files map[string]file

// trees draws from so few names that files, folders and links often take each other's place.
var trees = rapid.Custom(func(t *rapid.T) files {
	tree := files{}
	for _, name := range []string{"a", "a/b", "a/b/c", "a/d", "e f", "caf\xe9\n"} {
		blocked := slices.ContainsFunc(layer.Parents(name), func(parent string) bool { return tree[parent].mode != 0 })
		if mode := rapid.SampledFrom([]uint32{0, 0, plain, executable, link}).Draw(t, "mode"); !blocked && mode == link {
			tree[name] = file{rapid.SampledFrom([]string{"..", "nowhere"}).Draw(t, "target"), link}
		} else if !blocked && mode != 0 {
			lines := rapid.SliceOfN(rapid.SampledFrom([]string{"1\n", "2\n", "3\r\n", "\n", "\xff\n", "4", "\x00"}), 0, 12).Draw(t, "lines")
			tree[name] = file{strings.Join(lines, ""), mode}
		}
	}
	return tree
})

type disk struct {
	*rapid.T
	root  string
	store *snapshot.Store
}

func check(t *testing.T, property func(disk)) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	store := snapshot.NewStore(top+"/store", top+"/temp")
	rapid.Check(t, func(t *rapid.T) {
		d := disk{t, top + "/tree", store}
		d.must(os.RemoveAll(d.root))
		d.must(os.Mkdir(d.root, 0o755))
		property(d)
	})
}

func (d disk) must(err error) {
	if d.Helper(); err != nil {
		d.Fatal(err)
	}
}

func (d disk) changes(from, to files) []*coveyv1.FileChange {
	var changes []*coveyv1.FileChange
	version := func(f file) *coveyv1.FileVersion {
		hash, err := d.store.Put([]byte(f.content))
		d.must(err)
		return &coveyv1.FileVersion{Hash: hash, Mode: f.mode}
	}
	for name, f := range from {
		changes = append(changes, &coveyv1.FileChange{Path: []byte(name), Before: version(f)})
	}
	for name, f := range to {
		changes = append(changes, &coveyv1.FileChange{Path: []byte(name), After: version(f)})
	}
	return snapshot.Net(changes)
}

func (d disk) apply(changes []*coveyv1.FileChange) {
	var writes []*workerv1.Write
	for _, c := range changes {
		writes = append(writes, &workerv1.Write{Path: []byte(d.root + "/" + string(c.Path)), Before: c.Before, After: c.After})
	}
	d.must(fileset.ApplyFrom(writes, func(w *workerv1.Write) (io.ReadCloser, error) { return d.store.Open(w.After.Hash) }, d.root))
}

func (d disk) read() files {
	tree := files{}
	d.must(d.target().Files.Walk(func(name string, node layer.Node) bool {
		if node.IsFile() {
			version, err := d.store.PutFile(node.Path)
			d.must(err)
			content, err := d.store.Read(version)
			d.must(err)
			if tree[name] = (file{string(content), version.Mode}); snapshot.IsLink(version) {
				tree[name] = file{string(content), link}
			}
		}
		return true
	}))
	return tree
}

func (d disk) holds(want files) {
	if d.Helper(); !maps.Equal(d.read(), want) {
		d.Fatalf("got %#v\nwant %#v", d.read(), want)
	}
}

func (d disk) target() merge.Target { return merge.Target{Files: layer.Stack{d.root}} }

func (d disk) clean(plan merge.Plan, err error) []*coveyv1.FileChange {
	if d.must(err); len(plan.Conflicts) > 0 {
		d.Fatal(plan.Conflicts)
	}
	d.apply(plan.Changes)
	return plan.Changes
}

func TestMergeIntoAnUntouchedTreeGivesTheOtherSideOnce(t *testing.T) {
	check(t, func(d disk) {
		base, theirs := trees.Draw(d.T, "base"), trees.Draw(d.T, "theirs")
		d.apply(d.changes(nil, base))
		for range 2 {
			d.clean(merge.Merge(d.store, d.target(), d.changes(base, theirs)))
			d.holds(theirs)
		}
	})
}

func TestAnyPlanAppliesAndACleanOneLosesNeitherSide(t *testing.T) {
	check(t, func(d disk) {
		base := trees.Draw(d.T, "base")
		vary := func(side string) files { // Keeps most of base, so that clean merges are common.
			tree, kept := trees.Draw(d.T, side), rapid.SampledFrom([]string{"a", "e f", "caf\xe9\n"}).Draw(d.T, "changed")
			maps.DeleteFunc(tree, func(name string, _ file) bool { return !layer.Within(name, kept) })
			for name, f := range base {
				if !layer.Within(name, kept) {
					tree[name] = f
				}
			}
			return tree
		}
		ours, theirs := vary("ours"), vary("theirs")
		d.apply(d.changes(nil, ours))
		plan, err := merge.Merge(d.store, d.target(), d.changes(base, theirs))
		d.must(err)
		d.apply(plan.Changes)
		merged := d.read()
		for _, sides := range [][2]files{{ours, theirs}, {theirs, ours}} {
			for name, f := range sides[0] {
				if len(plan.Conflicts) == 0 && f != base[name] && sides[1][name] == base[name] && base[name].mode != 0 && merged[name] != f {
					d.Fatalf("the only change to %q was lost", name)
				}
			}
		}
		d.clean(merge.Undo(d.store, d.target(), plan.Changes))
		d.holds(ours)
	})
}

func TestUndoTakesBackAnyStepsAndRedoBringsThemBack(t *testing.T) {
	check(t, func(d disk) {
		states := rapid.SliceOfN(trees, 2, 5).Draw(d.T, "states")
		last := states[len(states)-1]
		var changes []*coveyv1.FileChange
		for i := range states[1:] {
			changes = append(changes, d.changes(states[i], states[i+1])...)
		}
		d.apply(d.changes(nil, last))
		redo := d.clean(merge.Undo(d.store, d.target(), changes))
		d.holds(states[0])
		d.clean(merge.Undo(d.store, d.target(), redo))
		d.holds(last)
	})
}

func TestUndoKeepsTheUsersLinesWhateverTheOrderOfEdits(t *testing.T) {
	check(t, func(d disk) {
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(d.T, "end")
		render := func(edited map[int]bool) files {
			var text strings.Builder
			for i := range 6 {
				fmt.Fprint(&text, "before", i, end, "line", i, edited[i], end, "after", i, end)
			}
			return files{"f": {text.String(), plain}}
		}
		all, users := map[int]bool{}, map[int]bool{}
		var changes []*coveyv1.FileChange
		for _, line := range rapid.Permutation([]int{0, 1, 2, 3, 4, 5}).Draw(d.T, "order") {
			before := render(all)
			if all[line] = true; rapid.Bool().Draw(d.T, "by the user") {
				users[line] = true
			} else {
				changes = append(changes, d.changes(before, render(all))...)
			}
		}
		d.apply(d.changes(nil, render(all)))
		d.clean(merge.Undo(d.store, d.target(), changes))
		d.holds(render(users))
	})
}

func TestGitAppliesThePatchOfAnyChanges(t *testing.T) {
	check(t, func(d disk) {
		from, to := trees.Draw(d.T, "from"), trees.Draw(d.T, "to")
		var patch bytes.Buffer
		d.must(d.store.Patch(&patch, d.changes(from, to)))
		d.apply(d.changes(nil, from))
		git := exec.Command("sh", "-c", "umask 022; exec git apply --allow-empty")
		git.Dir, git.Stdin, git.Env = d.root, bytes.NewReader(patch.Bytes()), []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
		if out, err := git.CombinedOutput(); err != nil {
			d.Fatalf("%s\n%s", out, &patch)
		}
		d.holds(to)
	})
}

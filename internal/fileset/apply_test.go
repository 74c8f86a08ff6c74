package fileset

import (
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// tree maps paths to content. "->x" is a link to x, "#!x" is executable, and "/" is an empty folder.
type tree map[string]string

func (files tree) version(name string) (*coveyv1.FileVersion, []byte) {
	content, ok := files[name]
	mode := uint32(unix.S_IFREG | 0o644)
	if target, link := strings.CutPrefix(content, "->"); link {
		content, mode = target, unix.S_IFLNK|0o777
	} else if strings.HasPrefix(content, "#!") {
		mode |= 0o111
	}
	if !ok {
		return nil, nil
	}
	return &coveyv1.FileVersion{Hash: Hash([]byte(content)), Mode: mode}, []byte(content)
}

func changes(root string, before, after tree) (writes []*workerv1.Write) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		w := &workerv1.Write{Path: []byte(filepath.Join(root, name))}
		w.Before, _ = before.version(name)
		w.After, w.Content = after.version(name)
		writes = append(writes, w)
	}
	return writes
}

func plant(t *testing.T, files tree) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = Apply(changes(root, tree{}, files))
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func expect(t rapid.TB, root string, want tree) {
	t.Helper()
	got := tree{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, path)
		if err != nil || name == "." {
			return err
		}
		if target, err := os.Readlink(path); err == nil {
			got[name] = "->" + target
		} else if inside, _ := os.ReadDir(path); entry.IsDir() && len(inside) == 0 {
			got[name] = "/"
		} else if content, err := os.ReadFile(path); err == nil {
			got[name] = string(content)
		}
		if wanted, _ := want.version(name); wanted != nil {
			if version, _ := Version(path); !Same(version, wanted) {
				t.Errorf("%s is %v, want %v", name, version, wanted)
			}
		}
		return nil
	})
	if err != nil || !maps.Equal(got, want) {
		t.Fatalf("got %q (%v), want %q", got, err, want)
	}
}

func drawTree(t *rapid.T) tree {
	files := tree{}
	for _, name := range rapid.SliceOfN(rapid.StringMatching(`[ab](/[ab]){0,2}`), 0, 5).Draw(t, "names") {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(files)), func(other string) bool { return strings.HasPrefix(name, other) || strings.HasPrefix(other, name) }) {
			files[name] = rapid.SampledFrom([]string{"", "x", "y", "#!x", "->b", "->."}).Draw(t, "content")
		}
	}
	return files
}

func TestHashIsGits(t *testing.T) {
	if got := Hash([]byte("hello\n")); got != "ce013625030ba8dba906f756967f9e9ca394464a" {
		t.Error(got)
	}
}

func TestARepeatCompletesAnApplyThatWasCutOffAnywhere(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		before, after := drawTree(r), drawTree(r)
		root := plant(t, before)
		writes := changes(root, before, after)
		steps, _ := stepsOf(writes)
		pending, err := unfinished(steps)
		if err != nil {
			r.Fatal(err)
		}
		cut := transaction{open: contentOf}
		for i := range rapid.IntRange(0, 2*len(pending)).Draw(r, "cut") {
			if i < len(pending) {
				err = cut.stage(pending[i])
			} else {
				err = cut.commit(pending[i-len(pending)], false)
			}
			if err != nil {
				r.Fatal(err)
			}
		}
		for range 2 {
			if err := Apply(writes, root); err != nil {
				r.Fatal(err)
			}
			expect(r, root, after)
		}
	})
}

func TestALateFailureTakesEverythingBack(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		before, after := drawTree(r), drawTree(r)
		root := plant(t, before)
		// Only at its turn does the last write find that its folder is not empty.
		writes := append(changes(root, before, after), changes(root, tree{}, tree{"z": "file"})...)
		before["z/mine"] = "the user's"
		if err := Apply(changes(root, tree{}, tree{"z/mine": "the user's"})); err != nil {
			r.Fatal(err)
		}
		if _, ok := errors.AsType[*ConflictError](Apply(writes, root)); !ok {
			r.Fatal("no conflict")
		}
		expect(r, root, before)
	})
}

func TestAThirdVersionStopsAll(t *testing.T) {
	found := tree{"a": "1", "b": "theirs"}
	root := plant(t, found)
	err := Apply(changes(root, tree{"a": "1", "b": "1"}, tree{"a": "2", "b": "2"}))
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || conflict.Path != root+"/b" {
		t.Errorf("got %v", err)
	}
	expect(t, root, found)
}

func TestLinksAreNotFollowed(t *testing.T) {
	found := tree{"door": "->outside", "outside/a": "1"}
	root := plant(t, found)
	for _, writes := range [][]*workerv1.Write{changes(root, tree{}, tree{"door/new": "x"}), changes(root, tree{"door/a": "1"}, tree{})} {
		if Apply(writes, root) == nil {
			t.Error("it went through the link")
		}
		expect(t, root, found)
	}
}

func TestContentMustMatchItsHash(t *testing.T) {
	root := plant(t, tree{})
	writes := changes(root, tree{}, tree{"a/b": "whole"})
	writes[0].Content = []byte("who")
	if err := Apply(writes); !errors.Is(err, errWrongContent) {
		t.Errorf("got %v", err)
	}
	expect(t, root, tree{})
}

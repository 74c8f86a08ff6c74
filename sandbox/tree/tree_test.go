package tree

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestListingFollowsEachStep(t *testing.T) {
	const commit = "git add -A; git commit -qm x\n"
	// Each case is a set-up, then scripts with the files that must be listed after each.
	cases := map[string][]string{
		"renamed and swapped folders": {
			"mkdir -p a/b c; touch a/b/x c/y",
			"mv a t; mv c a; mv t c", "a/y c/b/x",
			"touch a/1 c/b/2", "a/1 a/y c/b/2 c/b/x",
			"mv c ../out; touch ../out/3; rm -r a; mkdir a", "",
			"touch a/4; mv ../out in", "a/4 in/3 in/b/2 in/b/x",
		},
		"every source of ignore rules": {
			"touch a b c d",
			"echo a > .git/info/exclude", "b c d",
			"echo b > ~/.config/git/ignore", "c d",
			"echo c > ~/other; git config --global core.excludesFile '~/other'", "b d",
			`printf '\357\273\277.gitignore\r\n!a\r\n# b\r\nd  \r\n' > .gitignore`, "a b",
			"echo B >> .gitignore; git config core.ignoreCase true", "a",
		},
		"force-added files": {
			"mkdir -p out/a out/b; touch out/a/x out/a/y out/b/z; echo out > .git/info/exclude",
			"git add -f out/a/x", "out/a/x",
			"git add -f out/b/z; touch out/a/new", "out/a/x out/b/z",
			"git rm -q --cached out/a/x", "out/b/z",
		},
		"nested clones and submodules have their own rules": {
			"echo '*.o' > .git/info/exclude; mkdir n; touch n/a.o n/b",
			"git -C n init -q; echo b > n/.git/info/exclude", "n/a.o",
			"cd n;" + commit + "cd ..; git -c protocol.file.allow=always submodule -q add \"$PWD/n\" s", ".gitmodules n/a.o s/a.o",
			"echo s >> .git/info/exclude; rm -rf n/.git", ".gitmodules n/b s/a.o",
		},
		"a worktree uses the common excludes and its own index": {
			"touch a;" + commit + "echo '*.o' > .git/info/exclude; mv \"$PWD\" ../main; git -C ../main worktree add -q ../root",
			"touch x.o y.o; git add -f y.o", "a y.o",
		},
		"a sparse checkout": {
			"mkdir in out; touch in/a out/b;" + commit,
			"git sparse-checkout set --sparse-index in", "in/a",
			"git sparse-checkout disable", "in/a out/b",
		},
		"a folder that stops and starts being a repository": {
			"touch a b; echo a > .gitignore; git add -f a",
			"rm -rf .git", ".gitignore b",
			"git init -q; git add -f a", ".gitignore a b",
		},
		"links and pipes": {
			"mkdir d; touch d/x",
			"ln -s d link; ln -s none broken; mkfifo pipe .gitignore", "broken d/x link",
			"rm -r d link; ln -s .. d; mkdir link; touch link/y", "broken d link/y",
		},
		"the root is replaced": {
			"touch a",
			"mv \"$PWD\" ../old; mkdir ../root; touch ../root/b", "b",
			"touch c", "b c",
		},
	}
	for name, steps := range cases {
		for _, watch := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " watch=", watch), func(t *testing.T) {
				c := newCheckout(t, steps[0])
				tree := c.open(watch)
				for step := range slices.Chunk(steps[1:], 2) {
					c.sh(step[0])
					c.sync(tree)
					c.equal(step[0], paths(tree), step[1])
				}
			})
		}
	}
}

func TestSinceReportsOnlyWhatChanged(t *testing.T) {
	for _, watch := range []bool{true, false} {
		c := newCheckout(t, "mkdir d; touch same gone mode d/x; echo 1 > edited; ln edited d/twin; echo '*.o' > .gitignore; sleep 0.05")
		tree := c.open(watch)
		before := c.sync(tree)
		c.sh("rm gone; chmod +x mode; echo 2 > edited; touch a.o; mkdir -p n/empty; touch n/y; git add same")
		c.sync(tree)
		changed, _ := tree.Since(before)
		c.equal("changed", changed, "d/twin edited gone mode n/ n/empty/ n/y")
		c.equal("folders", tree.Folders(), "d/ n/ n/empty/")
	}
}

func TestWalkingSuspectsAFileThatWasReadInTheTickOfItsChange(t *testing.T) {
	c := newCheckout(t, "touch a; sleep 0.05")
	tree := c.open(false)
	before := c.sync(tree)
	tree.top.files[0].Racy = true
	after := c.sync(tree)
	changed, _ := tree.Since(before)
	c.equal("once", changed, "a")
	c.sync(tree)
	changed, _ = tree.Since(after)
	c.equal("but not again", changed, "")
}

func TestTheLogIsBounded(t *testing.T) {
	c := newCheckout(t, "")
	tree := c.open(true)
	old := c.sync(tree)
	var recent Cursor
	for i := range 3 {
		if i == 2 {
			recent = c.sync(tree)
		}
		for range MaxChanges {
			tree.record(tree.top, fmt.Sprint(i))
		}
	}
	for _, cursor := range []Cursor{0, old} {
		if _, ok := tree.Since(cursor); ok {
			t.Errorf("the log reaches back to %d", cursor)
		}
	}
	changed, _ := tree.Since(recent)
	c.equal("recent", changed, "2")
}

func TestBlobsAreThoseOfCleanFilesInEveryIndexFormat(t *testing.T) {
	for name, script := range map[string]string{
		"version 2": "",
		"version 4": "git config index.version 4",
		"split":     "git config core.splitIndex true; git config splitIndex.maxPercentChange 100",
		"sha256":    "rm -rf .git; git init -q --object-format=sha256",
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t, script+`
				mkdir d; for f in d/clean d/dirty d/restaged dropped later intended $(seq 150); do echo $f > $f; done
				ln -s d link; sleep 0.05; git add d dropped link [0-9]*
				echo again > d/restaged; sleep 0.05
				git add d/restaged later; git add -N intended; git rm -q --cached dropped; echo d/DIRTY > d/dirty`)
			tree := c.open(true)
			for _, path := range []string{"d/clean", "d/restaged", "later", "link", "99"} {
				if e, _ := tree.Stat(path); !e.Tracked || e.Blob+"\n" != c.sh(`git rev-parse ":$1"`, path) {
					t.Errorf("clean: %+v", e)
				}
			}
			for path, tracked := range map[string]bool{"d/dirty": true, "intended": true, "dropped": false} {
				if e, ok := tree.Stat(path); !ok || e.Tracked != tracked || e.Blob != "" {
					t.Errorf("%s: %+v", path, e)
				}
			}
		})
	}
}

func TestAFileNoOlderThanTheIndexHasNoBlob(t *testing.T) {
	c := newCheckout(t, "echo 1 > a; git add a; touch -r a .git/index")
	if e, _ := c.open(true).Stat("a"); !e.Tracked || e.Blob != "" {
		t.Errorf("%+v", e)
	}
}

func TestADamagedIndexLeavesTheLastGoodOneStanding(t *testing.T) {
	c := newCheckout(t, "touch a; echo a > .git/info/exclude; git add -f a; cp .git/index ../good")
	tree := c.open(true)
	for _, size := range []string{"5", "40", "90"} {
		c.sh(`head -c $1 ../good > .git/index; touch b`, size)
		c.sync(tree)
		c.equal("cut to "+size, paths(tree), "a b")
	}
	c.sh("rm .git/index")
	c.sync(tree)
	c.equal("removed", paths(tree), "b")
}

func TestTheRepositoryIsNeitherWrittenNorRun(t *testing.T) {
	c := newCheckout(t, `touch a; git add a; touch a; git config core.fsmonitor 'touch ~/ran;:'; git config core.pager 'touch ~/ran'`)
	const state = "ls -lR .git ~; cat .git/index"
	before := c.sh(state)
	c.open(true)
	if c.sh(state) != before {
		t.Error("listing left a trace")
	}
}

func TestIgnoresJudgesPathsThatExistOnlyInAView(t *testing.T) {
	c := newCheckout(t, `printf 'out/\n*.o\n' > .gitignore; mkdir out; touch out/kept out/x; git add -f out/kept`)
	tree := c.open(true)
	c.equal("ignored", tree.Ignored(), "out/x")
	for path, want := range map[string]bool{"n/a.o": true, "n/out/a": true, "n/out": false, "out/kept": false, "out/y": true, "n/.git/a": true} {
		if tree.Ignores(path, false) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
	view := func(prefix string) (string, bool) { return "!a.o\n/b", prefix == "n/" }
	for path, want := range map[string]bool{"n/a.o": false, "n/b/c": true, "n/c.o": true, "b": false} {
		if tree.IgnoresIn(path, false, view) != want {
			t.Errorf("%s in the view: want %v", path, want)
		}
	}
}

func TestAnUnreadableFolderIsListedOnceReadable(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root reads everything")
	}
	c := newCheckout(t, "mkdir d; touch a d/x; chmod 0 d")
	tree := c.open(true)
	c.equal("unreadable", paths(tree), "a")
	c.sh("chmod 755 d")
	c.sync(tree)
	c.sh("touch d/y")
	c.sync(tree)
	c.equal("readable", paths(tree), "a d/x d/y")
}

func TestAHugePlainFolderIsRefused(t *testing.T) {
	c := newFolder(t)
	c.sh("for d in a b c; do mkdir $d; touch $d/1 $d/2 $d/3; done")
	tree, err := open(c.root, nil, true, 10)
	c.must(err)
	if _, err := tree.Sync(t.Context()); !errors.Is(err, ErrTooLarge) || tree.watcher != nil || paths(tree) != nil {
		t.Errorf("got %v, with %q", err, paths(tree))
	}
	c.must(tree.Close())
	if _, err := tree.Sync(t.Context()); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestConcurrentCallersEachSeeTheirOwnChange(t *testing.T) {
	c := newCheckout(t, "")
	tree := c.open(true)
	results := make(chan error)
	for i := range 16 {
		go func() {
			var err error
			for j := 0; j < 20 && err == nil; j++ {
				path := fmt.Sprintf("%d/%d/file", j, i)
				err = errors.Join(os.MkdirAll(filepath.Dir(c.root+"/"+path), 0o755), os.WriteFile(c.root+"/"+path, nil, 0o644))
				if _, syncErr := tree.Sync(t.Context()); syncErr != nil {
					err = syncErr
				} else if _, ok := tree.Stat(path); !ok {
					err = fmt.Errorf("missed %s", path)
				}
			}
			results <- err
		}()
	}
	for range 16 {
		c.must(<-results)
	}
}

func BenchmarkSyncAfterOneEdit(b *testing.B) {
	c := newCheckout(b, "for d in $(seq 50); do mkdir $d; (cd $d; touch $(seq 100)); done; git add .")
	tree := c.open(true)
	time.Sleep(50 * time.Millisecond)
	for b.Loop() {
		c.must(os.Chmod(c.root+"/7/7", 0o644))
		c.sync(tree)
	}
}

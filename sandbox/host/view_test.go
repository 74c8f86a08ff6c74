package host

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

func TestSiblingsAndParentSeeNothingUntilTheMerge(t *testing.T) {
	eachKind(t, func(w *world) {
		w.commit("echo one > kept; echo two > later")
		w.forkAs("round", w.root, "a", "b")
		a, b := w.child("a", "a"), w.child("b", "b")
		w.equal(w.sh(a, "git checkout -qb mine; echo marker > "+w.repo+"/from-a; pwd"), w.repo)
		w.equal(w.run(request(b, "write", "filePath", w.repo+"/from-b", "content", "marker\n")).Failed, false)
		w.equal(w.user("ls | xargs; git branch"), "kept later\n* main")
		w.merge(w.root, a)
		w.user("echo changed > kept; rm later; echo new > users")

		w.equal(w.sh(b, "ls | xargs; cat kept; git branch"), "from-b kept later\none\n* main")
		found := w.run(request(b, "grep", "pattern", "marker")).Output
		w.equal([]bool{strings.Contains(found, w.repo+"/from-b"), strings.Contains(found, "from-a")}, "[true false]")
		w.contains(w.run(request(b, "glob", "pattern", "lat*")).Output, "later")
		resolved, err := w.host.Resolve(w.Context(), &hostv1.ResolveRequest{Sandbox: b, Paths: []string{"kept"}})
		w.must(err)
		w.equal(resolved.Paths, []string{w.repo + "/kept"})
		w.equal(paths(w.edit(b, "from-b", "marker", "edited").Changes), "[from-b]")
		w.merge(w.root, b)
		w.equal(w.user("ls | xargs; cat kept from-b"), "from-a from-b kept users\nchanged\nedited")
	})
}

func TestChildHasUncommittedAndIgnoredFilesAndWritesToThemPrivately(t *testing.T) {
	eachKind(t, func(w *world) {
		w.commit("printf 'deps/\\n*.o\\n' > .gitignore; echo old > README; echo tracked > forced.o; git add -f forced.o")
		w.user("echo new > README; mkdir -p empty deps pkg/deps; touch deps/{1..300}; echo big > deps/1; echo small > pkg/deps/x; seq 9999 > a.o")
		c := w.fork(w.root, "c")
		w.equal(w.sh(c, "cat deps/1 pkg/deps/x README; tail -1 a.o; git status --short"), "big\nsmall\nnew\n9999\n M README")
		made := w.step(c, "echo x | tee deps/1 pkg/deps/x a.o forced.o empty/f b.o; mkdir out; touch out/f; echo out >> .gitignore")
		w.equal(paths(made.Changes), "[.gitignore empty/f forced.o]")
		merged := w.merge(w.root, c)
		w.equal(paths(merged.Changes), "[.gitignore empty/f forced.o]")
		w.contains(merged.Notes, "a.o, b.o, out", "pkg/deps")
		w.equal(w.user("cat deps/1 pkg/deps/x; tail -1 a.o"), "big\nsmall\n9999")
	})
}

func TestMergeCarriesEveryKindOfChange(t *testing.T) {
	const before = `mkdir -p d/e swap remade; for f in gone moved mode file d/e/f swap/f remade/{x,y} same; do echo $f > $f; done; ln -s gone link; printf 'a\r\n' > crlf`
	const work = `rm gone; mv moved d/moved; chmod 750 mode; rm file; mkdir file; echo in > file/f; rm -r d/e swap; echo flat > swap
		rm -r remade; mkdir remade; echo remade/x > remade/x; : >> same; ln -sfn mode link; printf '\0\1' > bin; echo x > $'caf\xe9 "q"'; printf 'b\r\n' >> crlf; touch empty`
	eachKind(t, func(w *world) {
		w.commit(before)
		start := listing(w.repo)
		w.user("cp -a . ../expected; cp -a . ../patched; cd ../expected; " + work)
		c := w.fork(w.root, "c")
		w.step(c, work)
		patch := &stream[hostv1.DiffResponse]{ctx: w.Context()}
		w.must(w.host.Diff(&hostv1.DiffRequest{Project: w.repo, ViewId: "c"}, patch))
		var text []byte
		for _, piece := range patch.sent {
			text = append(text, piece.Patch...)
		}
		w.must(os.WriteFile(w.top+"/patch", text, 0o600))
		w.user("cd ../patched; git apply ../patch; chmod 750 mode")
		w.equal(listing(w.top+"/patched"), listing(w.top+"/expected"))

		merged := w.tryMerge("once", w.root, c)
		w.equal(listing(w.repo), listing(w.top+"/expected"))
		w.equal(strings.Contains(fmt.Sprint(paths(merged.Changes)), "same"), false)
		redo := w.undo(merged.Changes)
		w.equal(listing(w.repo), start)
		w.equal(paths(w.tryMerge("once", w.root, c).Changes), paths(merged.Changes))
		w.equal(listing(w.repo), start)
		w.undo(redo)
		w.equal(listing(w.repo), listing(w.top+"/expected"))
	})
}

func TestMergeFollowsRenamesAndKeepsTheUsersEdits(t *testing.T) {
	eachKind(t, func(w *world) {
		w.commit("seq 1 20 > a; seq 101 120 > b; seq 201 220 | sed 's/$/\\r/' > c")
		c := w.fork(w.root, "c")
		w.step(c, "mv a a2; sed -i 1d a2; sed -i 1d b c")
		w.user("sed -i '$d' a c; mv b b2; chmod +x c")
		w.merge(w.root, c)
		w.equal(w.user("ls | xargs; cat a2 b2; cat -v c; test -x c"), w.user("echo a2 b2 c; seq 2 19; seq 102 120; seq 202 219 | sed 's/$/^M/'"))
	})
}

func TestConflictAppliesNothingAndTheNextForkMovesTheWork(t *testing.T) {
	eachKind(t, func(w *world) {
		w.commit("echo 0 > f; echo x > gone")
		c := w.fork(w.root, "c")
		w.step(c, "echo from-child > f; mkdir new; echo new > new/file; rm gone")
		w.user("echo from-user > f; echo later > later")
		before := listing(w.repo)
		refused := w.tryMerge("first", w.root, c)
		w.contains(refused.Conflicts, "f: the same lines")
		w.contains(refused.Diff, "+from-child")
		w.equal(listing(w.repo), before)

		w.host.prune(time.Now().Add(2 * retention))
		w.restart()
		w.contains(w.forkAs("again", w.root, "c")["c"], "f: the same lines")
		w.contains(w.sh(c, "cat f later new/file; test ! -e gone; echo both > f"), "<<<<<<<", "from-user", "from-child", "later", "new")
		w.contains(w.forkAs("again", w.root, "c")["c"], "f: the same lines")
		w.merge(w.root, c)
		w.equal(w.user("ls | xargs; cat f"), "f later new\nboth")
	})
}

func TestMergeWritesNeitherThroughLinksNorWhatGitRuns(t *testing.T) {
	eachKind(t, func(w *world) {
		w.commit("mkdir d hooks ../outside; echo x > d/f; echo true > hooks/pre-push; git config core.hooksPath hooks")
		w.forkAs("round", w.root, "a", "b")
		a, b := w.child("a", "a"), w.child("b", "b")
		w.step(a, "echo new > d/new")
		w.step(b, "echo false | tee hooks/pre-push .git/hooks/pre-commit; git config alias.x y; git init -q nested; echo ok > ok")
		w.user("rm -r d; ln -s ../outside d")
		w.contains(w.tryMerge("m", w.root, a).Conflicts, "d/new: d is in the way")
		git := listing(w.repo + "/.git")
		merged := w.merge(w.root, b)
		w.equal(paths(merged.Changes), "[ok]")
		w.contains(merged.Notes, "hooks/pre-push", "nested/.git")
		w.equal(w.user("ls ../outside; cat hooks/pre-push"), "true")
		w.equal(listing(w.repo+"/.git"), git)
	})
}

func TestGitWorksInAViewOfAnyLayout(t *testing.T) {
	for name, script := range map[string]string{
		"plain":    "git checkout -qb feature",
		"worktree": "cd ..; mv repo first; cd first; git worktree add -qb feature ../repo",
		"sparse":   "git checkout -qb feature; git sparse-checkout set --sparse-index in",
		"submodule": "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub; git commit -qm sub; " +
			"git checkout -qb feature",
		"shared": "cd ..; mv repo first; git clone -qs first repo; cd repo; git checkout -qb feature",
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, func(w *world) {
				w.commit("mkdir in out; echo 1 | tee in/f out/f")
				w.user(script)
				state := "git rev-parse HEAD; git branch --show-current; git submodule -q foreach git rev-parse HEAD; ls"
				want := w.user(state)
				c := w.fork(w.root, "c")
				// Git warns of a lender under /tmp, which a sandbox cannot see.
				w.equal(w.sh(c, state+"; git status --short 2>/dev/null"), want)
				w.contains(w.sh(c, "echo 2 > in/f; git diff; git checkout -qb other; git commit -qam work; git status --short; git log --format=%s"), "+2", "work\n", "start")
				if name == "submodule" {
					w.step(c, "cd sub; echo 3 > in/f; git commit -qam inner")
				}
				merged := w.merge(w.root, c)
				w.contains(merged.Notes, "1 commit(s)")
				w.equal(w.user(state), want)
				w.contains(w.user("git status --short; git submodule -q foreach git status --short"), "M in/f")
				w.equal(len(merged.Changes) == 2, name == "submodule")
			})
		})
	}
}

func TestPlainFolderAndEmptyRepositoryCanFork(t *testing.T) {
	eachKind(t, func(w *world) {
		c := w.fork(w.root, "c")
		w.step(c, "echo 1 > f")
		w.merge(w.root, c)
		w.user("git init -q")
		c = w.fork(w.root, "c")
		w.equal(w.sh(c, "git status --short; echo 2 >> f; git add f; git commit -qm first"), "?? f")
		w.merge(w.root, c)
		w.equal(w.user("cat f; git status --short"), "1\n2\n?? f")
	})
}

func TestGrandchildrenAndReadersSeeTheirParentsWork(t *testing.T) {
	eachKind(t, func(w *world) {
		w.commit("echo deps > .gitignore; mkdir d deps; touch deps/{1..300}; seq 20 > f; echo x > d/old")
		c := w.fork(w.root, "c")
		reader := w.child("reader", "c")
		w.equal(w.sh(reader, "ls d"), "old")
		w.step(c, "rm -r d; mkdir d; echo needle > d/new; echo built > deps/1; git commit -qam work")
		w.equal(w.sh(reader, "ls d; cat deps/1; git log -1 --format=%s"), "new\nbuilt\nwork")
		if w.kind != "unconfined" {
			w.equal(w.sh(reader, "touch x 2>/dev/null || echo refused"), "refused")
		}
		g := w.fork(c, "g")
		w.step(c, "sed -i 1d f; touch later")
		w.equal(w.sh(g, "ls . d | xargs; cat deps/1; git log -1 --format=%s; sed -i '$d' f; head -c 5000000 /dev/zero > d/big"), ".: d deps f d: new\nbuilt\nwork")
		w.contains(w.run(request(g, "grep", "pattern", "needle")).Output, "d/new")
		w.merge(c, g)
		w.equal(w.sh(c, "cat f"), w.user("seq 2 19"))
		w.equal(w.user("wc -l < f"), "20")
		w.equal(w.merge(w.root, c).UnsavedPaths, "[d/big]")
		w.equal(w.user("ls d | xargs; wc -c < d/big; wc -l < f"), "big new\n5000000\n18")
	})
}

func TestEachForkShowsItsOwnMomentOnOneBase(t *testing.T) {
	eachKind(t, func(w *world) {
		w.commit("mkdir d; echo 0 | tee f d/f swap")
		const show = "find . -name .git -prune -o -printf '%p %y %m\\n' | sort; cat f"
		var wants []string
		for i := range 18 {
			if i == 5 {
				w.restart()
			}
			wants = append(wants, w.user(show))
			w.fork(w.root, fmt.Sprint("c", i))
			w.user(fmt.Sprintf("echo %d > f; for p in swap d; do if [ -d $p ]; then rm -r $p; echo > $p; else rm $p; mkdir $p; touch $p/%[1]d; fi; done", i))
		}
		bases := map[string]bool{}
		for i, want := range wants {
			id := fmt.Sprint("c", i)
			w.equal(w.sh(w.child(id, id), show), want)
			v, err := w.project().views.Get(id)
			w.must(err)
			layers := v.State().Listed
			bases[layers[len(layers)-1]] = true
			w.equal(len(layers) <= 12, true)
		}
		w.equal(len(bases), 1)
	})
}

func TestDamagedBaseIsMadeAgain(t *testing.T) {
	w := newWorld(t, "overlay")
	w.commit("echo whole > f")
	w.fork(w.root, "a")
	files, _ := filepath.Glob(w.project().pool.Dir + "/files-*/f")
	w.must(os.Truncate(files[0], 0))
	w.restart()
	w.equal(w.sh(w.fork(w.root, "b"), "cat f"), "whole")
}

func TestAViewWhoseStateAPowerCutLeftShortHoldsUpNothing(t *testing.T) {
	w := newWorld(t, "unconfined")
	w.commit("echo 1 > f")
	for id, damage := range map[string]func(whole []byte) []byte{
		"empty": func([]byte) []byte { return nil },
		"half":  func(whole []byte) []byte { return whole[:len(whole)/2] },
		"zeros": func(whole []byte) []byte { return make([]byte, len(whole)) },
	} {
		w.fork(w.root, id)
		state := filepath.Join(w.project().dir, "views", id, "state")
		whole, err := os.ReadFile(state)
		w.must(err)
		w.must(os.WriteFile(state, damage(whole), 0o600))
		w.restart()
		_, err = w.project().views.List()
		w.must(err)
		w.equal(w.sh(w.fork(w.root, id), "cat f"), "1")
	}
}

func TestPruningSparesUnmergedWorkAndDiscardDoesNot(t *testing.T) {
	w := newWorld(t, "overlay")
	w.commit("echo 1 > f")
	done, failed := w.fork(w.root, "done"), w.fork(w.root, "failed")
	w.step(done, "touch a")
	w.step(failed, "touch b")
	changes := w.merge(w.root, done).Changes
	w.host.release("failed")
	w.restart()
	w.host.prune(time.Now().Add(2 * retention))
	views, err := w.project().views.List()
	w.must(err)
	w.equal([]any{len(views), views[0].ID, w.project().store.Keep(changes[0].After.Hash)}, "[1 failed false]")
	w.equal(w.sh(failed, "cat f; ls b"), "1\nb")

	_, err = w.host.Discard(w.Context(), &hostv1.DiscardRequest{Project: w.repo, Ids: []string{"failed"}})
	w.must(err)
	_, err = w.try(w.Context(), request(failed, "bash", "command", "true"), nil)
	w.contains(err, "no such view")
	w.host.prune(time.Now())
	layers, _ := os.ReadDir(w.project().pool.Dir)
	w.equal(len(layers), 0)
}

func TestDeniedFilesAreHiddenWhereverTheyAppear(t *testing.T) {
	w := newWorld(t, "overlay")
	w.root.ReadRules = []*workerv1.ReadRule{{Pattern: "*", Action: "allow"}, {Pattern: "*.key", Action: "deny"}}
	w.commit("echo deps > .gitignore; mkdir deps; touch deps/{1..300}; echo canary | tee a.key deps/b.key; echo open > f")
	const peek = "cat f *.key deps/*.key 2>/dev/null || true"
	w.equal(w.sh(w.root, peek), "open")
	w.user("echo canary > later.key")
	w.equal(w.sh(w.root, peek), "open")
	w.equal(w.sh(w.fork(w.root, "c"), peek), "open")
}

package host

import (
	"os"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestUndoAndRedoKeepTheUsersWorkAndLeaveGitAlone(t *testing.T) {
	w := newWorld(t, "overlay")
	w.commit("seq 20 > f; echo clean > clean; echo old > dirty; ln -s f link; git clone -q . nested 2>/dev/null; touch nested/x; git -C nested add x; git -C nested commit -qm x")
	w.user("echo dirty > dirty; echo loose > loose")
	git := listing(w.repo+"/.git") + listing(w.repo+"/nested/.git")
	edit := w.edit(w.root, "f", "2\n3\n", "two\n")
	w.user("sed -i s/^10$/ten/ f; echo mine > mine")
	command := w.step(w.root, "rm clean dirty link nested/x; echo more >> loose; mkdir d; echo made > d/made; sed -i s/^15$/fifteen/ f")
	w.user("echo 21 >> f")
	done := listing(w.repo)

	redo := w.undo(edit.Changes, command.Changes)
	w.equal(w.user("ls . nested | xargs; cat clean dirty loose link"), w.user("echo .: clean dirty f link loose mine nested nested: x; printf 'clean\\ndirty\\nloose\\n'; seq 21 | sed s/^10$/ten/"))
	w.undo(redo)
	w.equal(listing(w.repo), done)
	w.equal(listing(w.repo+"/.git")+listing(w.repo+"/nested/.git"), git)
}

func TestUndoStopsRatherThanLoseAnything(t *testing.T) {
	w := newWorld(t, "overlay")
	w.commit("echo old | tee a b")
	missing := w.run(request(w.root, "read", "filePath", "n.txt"))
	w.user("echo mine > n.txt")
	changes := append(missing.Changes, w.step(w.root, "echo new | tee a b").Changes...)
	w.equal(paths(changes), "[a b]")
	w.user("echo mine > b")
	before := listing(w.repo)
	_, err := w.revert(changes)
	w.equal(status.Code(err), codes.FailedPrecondition)
	w.contains(err, "b: the same lines")
	w.must(os.RemoveAll(w.project().dir + "/snapshots"))
	_, err = w.revert(changes[:1])
	w.contains(err, "a: its snapshot is missing")
	_, err = w.revert([]*coveyv1.FileChange{{Path: []byte("../a"), After: changes[0].After}})
	w.equal(status.Code(err), codes.InvalidArgument)
	w.equal(listing(w.repo), before)
}

func TestUndoRestoresTheBytesOnDiskWithoutRunningFilters(t *testing.T) {
	w := newWorld(t, "overlay")
	w.commit(`printf '*.txt text\n*.rot filter=rot\n*.big filter=lfs\n' > .gitattributes
		git config filter.rot.clean 'tr a-z n-za-m'; printf 'a\r\nb\n' > mixed.txt; echo plain > x.rot
		seq 400000 > x.big; id=$(sha256sum x.big | cut -c-64); mkdir -p .git/lfs/objects/${id::2}/${id:2:2}; cp x.big .git/lfs/objects/${id::2}/${id:2:2}/$id
		git config filter.lfs.clean "cat > /dev/null; echo oid sha256:$id"; echo packed > packed`)
	w.user("for key in filter.rot.clean filter.rot.smudge core.fsmonitor; do git config $key 'touch " + w.top + "/ran'; done")
	before := listing(w.repo)
	result := w.step(w.root, "rm mixed.txt x.rot x.big packed")
	w.equal(result.UnsavedPaths, "[]")
	w.user("test ! -e ../ran; rm -rf .git")
	w.undo(result.Changes)
	w.equal(listing(w.repo) == before, true)
}

func TestIgnoredAndLargeFilesAreNamedAndNeverDeleted(t *testing.T) {
	w := newWorld(t, "overlay")
	w.commit("printf 'secret\\n*.log\\n' > .gitignore; echo key > secret; echo 1 > old.log")
	w.user("echo note > note")
	for range 3 {
		result := w.step(w.root, "head -c 3000000 /dev/urandom > big")
		w.equal([]any{result.UnsavedPaths, len(result.Changes), w.project().store.Added() < 1000}, "[[big] 0 true]")
	}
	w.equal(w.edit(w.root, "old.log", "1", "2").UnsavedPaths, "[old.log]")
	w.equal(w.step(w.root, "rm old.log; touch new.log").UnsavedPaths, "[new.log old.log]")
	swap := w.step(w.root, "echo note > .gitignore")
	w.equal(paths(swap.Changes), "[.gitignore]")
	w.undo(swap.Changes)
	w.equal(w.user("cat secret note"), "key\nnote")
}

func TestCopiedRepositoryIsNotStoredAgain(t *testing.T) {
	w := newWorld(t, "unconfined")
	w.commit("for i in {1..600}; do echo file $i > $i; done")
	w.user("touch *; echo dirty > 2")
	result := w.step(w.root, "rm 1 2")
	w.equal(w.project().store.Added() < 100, true)
	w.undo(result.Changes)
	w.equal(w.user("cat 1 2"), "file 1\ndirty")
}

func TestRunningCommandDoesNotClaimAnotherSessionsEdit(t *testing.T) {
	w := newWorld(t, "unconfined")
	w.commit("echo old > f")
	r := request(w.root, "bash", "command", "echo started; "+untilGo)
	w.leaveRunning(r)
	other := w.child("other", "")
	other.ReadOnly = false
	w.edit(other, "f", "old", "new")
	w.user("touch go")
	w.equal(paths(w.run(r).Changes), "[go]")
}

package host

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

func TestAViewGoesOnElsewhereAsItsLastStepLeftIt(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		root := f.start(`mkdir -p d/e swap; echo 1 >d/e/x; echo 2 >d/y; echo 3 >swap/z; echo 4 >file; echo 5 >gone; echo deps >.gitignore`)
		f.equal(f.on(f.a, root, `git status --short --branch; git log --format=%s`), "## main\nstart")
		for _, step := range []string{
			`rm -r d gone; mkdir deps empty; echo dep >deps/lib; ln -s /etc/passwd link; chmod +x file; printf x >$'caf\xe9'`,
			`mkdir d; echo new >d/n; rm -r swap; echo now a file >swap; git add -A; git commit -qm second`,
			`rm file link; mkdir file; echo inside >file/f; rmdir empty`,
		} {
			f.stepOn(f.a, root, step)
		}
		want := f.on(f.a, root, everyFile+"; git status --short; git log --format=%s")
		f.equal(f.on(f.b, root, everyFile+"; git status --short; git log --format=%s"), want)
		f.contains(want, "deps/lib", "second", "file/f")
		if _, err := os.Stat("/Users/someone"); err == nil {
			f.Error("the project's path was made on the host")
		}
	})
}

func TestAChildOnOneHostMergesIntoAParentOnAnother(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		root := f.start(`seq 9 >shared; echo old >doomed; echo deps >.gitignore`)
		f.stepOn(f.a, root, `mkdir deps; echo dep >deps/lib; sed -i 1s/1/root/ shared; rm doomed`)
		child, _ := f.forkOn(f.a, root, "child")
		f.stepOn(f.a, root, `echo later >later`)
		f.equal(f.on(f.b, child, `cat deps/lib; head -1 shared; ls`), "dep\nroot\ndeps\nshared")
		grandchild, _ := f.forkOn(f.b, child, "grandchild")
		f.stepOn(f.a, grandchild, `sed -i 9s/9/grandchild/ shared`)
		f.equal(paths(f.mergeOn(f.b, "m1", child, grandchild).Changes), "[shared]")
		f.stepOn(f.b, child, `echo child >new`)
		f.contains(f.diffOn(f.a, &hostv1.DiffRequest{RootId: root.Id, ViewId: child.Id}), "+child", "+grandchild")

		merged := f.mergeOn(f.a, "m2", root, child)
		f.equal(paths(merged.Changes), "[new shared]")
		third := f.newHost()
		f.equal(proto.Equal(f.mergeOn(third, "m2", root, child), merged), true)
		f.equal(f.on(third, root, `cat new later; sed -n '1p;9p' shared`), "child\nlater\nroot\ngrandchild")
		err := third.Changes(&hostv1.ChangesRequest{RootId: root.Id, ViewId: child.Id}, &stream[hostv1.ChangesResponse]{ctx: f.anywhere()})
		f.contains(err, "no unmerged work")
	})
}

func TestAChildInConflictResumesOnTheNewStateWhereItsStaleCopyIs(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		root := f.start(`echo base >f`)
		child, _ := f.forkOn(f.a, root, "child")
		f.stepOn(f.b, child, `echo child >f; echo kept >g`)
		f.stepOn(f.a, root, `echo root >f; echo h >h`)
		f.contains(f.mergeOn(f.a, "m1", root, child).Conflicts, "f: ")
		_, conflicts := f.forkOn(f.a, root, "child")
		f.contains(conflicts, "f: ")
		f.contains(f.call(f.b, request(child, "read", "filePath", "f")).Output, "<<<<<<<", "child", "root")
		f.stepOn(f.b, child, `test -f h; echo both >f`)
		f.equal(paths(f.mergeOn(f.a, "m2", root, child).Changes), "[f g]")
		f.equal(f.on(f.a, root, `cat f g`), "both\nkept")
	})
}

func TestACommandNeverRunsTwiceAndAFencedHostWritesNothing(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		root := f.start(`touch log`)
		finished := request(root, "bash", "command", `echo once >>log; echo said`)
		f.call(f.a, finished)
		running, old := request(root, "bash", "command", `echo stale >>log; echo begun; until test -e go; do sleep .02; done`), f.place(f.a, root)
		begun, ended := make(chan bool, 9), make(chan error)
		go func() {
			_, err := send(old, f.a, running, func() { begun <- true })
			ended <- err
		}()
		<-begun

		f.contains(f.call(f.b, finished).Output, "said")
		f.contains(f.call(f.b, running).Output, "interrupted")
		f.must(os.WriteFile(f.a.holding(root.Id).view.Top()+"/go", nil, 0o644))
		if f.kind == "overlay" { // A mounted overlay may not show that file.
			f.a.release(root.Id)
		}
		f.equal(status.Code(<-ended), codes.Aborted)
		for _, stale := range []*hostv1.RunRequest{request(root, "bash", "command", "echo stale >>log"), request(root, "read", "filePath", "log")} {
			_, err := send(old, f.a, stale, nil)
			f.equal(status.Code(err), codes.Aborted)
		}
		f.equal(status.Code(f.a.Fork(&hostv1.ForkRequest{Id: "late", Parent: root, ViewIds: []string{"c"}}, &stream[hostv1.ForkResponse]{ctx: old})), codes.Aborted)
		f.equal(f.on(f.b, root, `cat log; echo more >>log`), "once")
		f.equal(f.on(f.a, root, `cat log`), "once\nmore")
	})
}

func TestAResultWaitsForTheBucket(t *testing.T) {
	f := newFleet(newWorld(t, "copy"))
	root := f.start(`touch log`)
	f.stepOn(f.a, root, "true")
	step := request(root, "bash", "command", `echo once >>log; echo begun; until rm go; do sleep .02; done 2>/dev/null`)
	var mend func()
	_, err := send(f.place(f.a, root), f.a, step, func() {
		mend = f.outage()
		f.must(os.WriteFile(f.a.holding(root.Id).view.Top()+"/go", nil, 0o644))
	})
	f.equal(status.Code(err), codes.Unavailable)
	unstarted := request(root, "bash", "command", `echo second >>log`)
	_, err = send(f.place(f.a, root), f.a, unstarted, nil)
	f.equal(status.Code(err), codes.Unavailable)
	mend()
	f.equal(paths(f.call(f.a, step).Changes), "[log]")
	f.equal(f.call(f.a, unstarted).Failed, false)
	f.equal(f.on(f.b, root, `cat log`), "once\nsecond")
}

func TestAHostKnowsItsOwnRecordWhoseAnswerWasLost(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	root := f.start(`touch f`)
	f.stepOn(f.a, root, `echo 1 >one; (sleep 600 >/dev/null 2>&1 &)`)
	held := f.a.holding(root.Id)
	unheard := following(held.latest())
	unheard.Writer = held.writer
	f.must(held.log.Append(f.Context(), unheard, nil))
	f.stepOn(f.a, root, `echo 2 >two`)
	f.equal(f.a.holding(root.Id) == held, true)
	f.equal(f.on(f.b, root, `cat one two`), "1\n2")
}

func TestALongLogIsReplayedFromItsLatestWholeRecord(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	root := f.start(`touch f`)
	first := f.stepOn(f.a, root, `echo first >f`)
	var last *hostv1.RunRequest
	for i := range minChain + 5 {
		last = request(root, "write", "filePath", fmt.Sprint("n", i), "content", "x")
		f.call(f.a, last)
	}
	if head := f.a.holding(root.Id).latest(); head.First < minChain {
		f.Fatal("the chain still begins at", head.First)
	}
	f.equal(f.call(f.b, last).Failed, false)
	f.equal(f.on(f.b, root, `ls | wc -l`), minChain+6)
	f.contains(f.diffOn(f.b, &hostv1.DiffRequest{RootId: root.Id, Changes: first.Changes}), "+first")
}

func TestUndoAndRedoWorkFromAnyHost(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		root := f.start(`seq 9 >f; mkdir d; echo x >d/x`)
		f.stepOn(f.a, root, `rm -r d`)
		f.stepOn(f.a, root, `mkdir d; echo z >d/z`)
		before := f.on(f.a, root, everyFile)
		changes := slices.Concat(f.stepOn(f.a, root, `sed -i 1s/1/one/ f; echo n >n; rm -r d`).Changes, f.stepOn(f.a, root, `sed -i 9s/9/nine/ f`).Changes)
		after := f.on(f.a, root, `cat f n`)
		revert := func(s *Shared, id string, changes []*coveyv1.FileChange) []*coveyv1.FileChange {
			response, err := s.Revert(f.place(s, root), &hostv1.RevertRequest{Id: id, RootId: root.Id, Changes: changes})
			f.must(err)
			return response.Changes
		}
		undone := revert(f.b, "undo", changes)
		f.equal(f.on(f.b, root, everyFile), before)
		third := f.newHost()
		f.equal(paths(revert(third, "undo", changes)), "[d/z f n]")
		revert(third, "redo", undone)
		f.equal(f.on(f.a, root, `cat f n`), after)
	})
}

func TestReadersSeeTheViewAndPlanWritesOnlyItsPlans(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		root := f.start(`echo 1 >f; echo secret >key.pem`)
		f.stepOn(f.a, root, `echo 2 >f`)
		reader := proto.CloneOf(root)
		reader.Id, reader.ReadOnly, reader.RootAgent = "reader", true, false
		reader.ReadRules = []*workerv1.ReadRule{{Pattern: "*", Action: "allow"}, {Pattern: "*.pem", Action: "deny"}}
		f.contains(f.call(f.b, request(reader, "grep", "pattern", "2")).Output, root.Project+"/f")
		if f.kind != "unconfined" {
			f.contains(f.call(f.b, request(reader, "bash", "command", "cat key.pem; echo 3 >f")).Output, "Permission denied", "Read-only")
		}
		plan := proto.CloneOf(root)
		plan.ReadOnly, plan.Writable = true, []string{root.Project + "/.covey/plans"}
		f.equal(f.call(f.b, request(plan, "write", "filePath", ".covey/plans/p.md", "content", "plan")).Failed, false)
		_, err := send(f.place(f.b, plan), f.b, request(plan, "write", "filePath", "other", "content", "x"), nil)
		f.contains(err, "may write only in")
		f.equal(f.on(f.a, root, `cat .covey/plans/p.md; ls`), "planf\nkey.pem")
	})
}

func TestTenantsShareNothing(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	root := f.start(`echo private >f`)
	id, err := f.fetch(f.a, &coveyv1.FetchRequest{})
	f.must(err)
	changes := f.stepOn(f.a, root, `echo more >>f`).Changes
	commit := f.user("git rev-parse HEAD")

	f.tenant = "other"
	_, err = f.a.Bind(f.anywhere(), &hostv1.BindRequest{JobId: "theirs", WorkspaceId: id})
	f.equal(status.Code(err), codes.NotFound)
	offered, err := f.a.Offer(f.anywhere(), &hostv1.OfferRequest{Request: &coveyv1.OfferRequest{Workspace: &coveyv1.Workspace{Repository: f.url, Commit: commit}}})
	f.must(err)
	f.equal(offered.Response.Commits, "[]")
	f.equal(f.diffOn(f.a, &hostv1.DiffRequest{RootId: root.Id, ViewId: root.Id}), "")
	err = f.a.Diff(&hostv1.DiffRequest{RootId: "theirs", Changes: changes}, &stream[hostv1.DiffResponse]{ctx: f.anywhere()})
	f.contains(err, "snapshot is missing")
}

func TestAForkedJobOutlivesTheDeletionOfItsOriginal(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	root := f.start(`echo 1 >f`)
	changes := f.stepOn(f.a, root, `echo 2 >f`).Changes
	child, _ := f.forkOn(f.a, root, "child")
	f.stepOn(f.b, child, `echo 3 >f`)
	copied := proto.CloneOf(root)
	copied.Id, copied.RootId = "copy", "copy"
	_, err := f.b.Bind(f.anywhere(), &hostv1.BindRequest{JobId: copied.Id, LikeJobId: root.Id})
	f.must(err)
	for _, s := range []*Shared{f.a, f.b} {
		_, err = s.Discard(f.anywhere(), &hostv1.DiscardRequest{RootId: root.Id, Ids: []string{root.Id, child.Id}})
		f.must(err)
	}
	left, err := f.bucket.In("tenants", f.tenant, "jobs", root.Id).List(f.Context())
	f.must(err)
	f.equal(left, "[]")
	f.equal(f.user(`find .. -path '*/views/*' -name state`), "")
	f.equal(f.on(f.b, copied, `cat f`), "2")
	f.contains(f.diffOn(f.newHost(), &hostv1.DiffRequest{RootId: copied.Id, Changes: changes}), "-1", "+2")
}

func TestIdleViewsLeaveTheDiskAndComeBack(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	root := f.start(`touch f`)
	f.stepOn(f.a, root, `echo kept >f`)
	f.a.evict(time.Now().Add(2 * idleFor))
	f.equal(f.a.holding(root.Id) != nil, true)
	_, err := f.a.Release(context.Background(), &hostv1.ReleaseRequest{SandboxId: root.Id})
	f.must(err)
	f.a.evict(time.Now().Add(2 * idleFor))
	f.a.prune(time.Now())
	f.equal(f.a.holding(root.Id) == nil, true)
	f.equal(strings.Count(f.user(`ls `+f.a.dir+`/projects/*/layers`), "base-"), 1)
	f.equal(f.on(f.a, root, `cat f`), "kept")
}

func TestAProjectCannotCoverTheSystem(t *testing.T) {
	for _, path := range []string{"/", "/proc/self", "/usr", "relative", "/home/../etc"} {
		if _, err := inView(&hostv1.Sandbox{Id: "r", RootId: "r", Project: path}); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAChildThatIsDiscardedAndBegunAgainStartsAfresh(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	root := f.start(`touch f`)
	child, _ := f.forkOn(f.a, root, "child")
	f.stepOn(f.b, child, `touch old`)
	f.mergeOn(f.a, "m", root, child)
	_, err := f.a.Discard(f.anywhere(), &hostv1.DiscardRequest{RootId: root.Id, Ids: []string{child.Id}}) // The other host never hears.
	f.must(err)
	f.equal(paths(f.mergeOn(f.a, "m", root, child).Changes), "[old]")
	f.stepOn(f.a, root, `mv old new`)
	f.forkOn(f.a, root, "child")
	f.generations[child.Id]++
	f.equal(f.on(f.b, child, `ls`), "f\nnew")
}

package host

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestLaterCommitsLieOverOneBase(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	first := f.start(`mkdir -p d/e swap; echo 1 >d/e/x; echo 2 >swap/y; echo 3 >file; echo 4 >same; echo 5 >edited; ln -s same link`)
	f.stepOn(f.a, first, "true")
	f.user(`git tag v1; git checkout -qb topic/next; rm -r d swap file link; echo s >swap; mkdir file link; echo f >file/f; echo l >link/l
		echo 6 >edited; chmod +x edited; git add -A; git commit -qm next`)
	second := f.job(&coveyv1.FetchRequest{Ref: "topic/next"})
	f.equal(f.on(f.a, second, everyFile), f.user(everyFile))
	f.equal(f.on(f.a, second, `git status --short --branch; git log --format=%s`), "## topic/next\nnext\nstart")
	f.equal(strings.Count(f.user(`ls `+f.a.dir+`/projects/*/layers`), "base-"), 1)
	f.equal(f.on(f.b, second, everyFile), f.user(everyFile))
	for _, ref := range []string{"v1", f.user("git rev-parse v1")} {
		f.equal(f.on(f.b, f.job(&coveyv1.FetchRequest{Ref: ref}), `cat edited d/e/x; git status --short --branch`), "5\n1\n## HEAD (no branch)")
	}
}

func TestOnlyListedWebURLsAreFetched(t *testing.T) {
	f := newFleet(newWorld(t, "unconfined"))
	f.commit("touch f")
	for url, code := range map[string]codes.Code{
		f.repo: codes.InvalidArgument, "file://" + f.repo: codes.InvalidArgument, "ext::touch " + f.top + "/ran": codes.InvalidArgument,
		"--upload-pack=x": codes.InvalidArgument, f.url + "/../other": codes.InvalidArgument, f.url + "/%2e%2e/other": codes.InvalidArgument,
		strings.Replace(f.url, "://", "://me:pw@", 1): codes.InvalidArgument, f.url + "-other": codes.PermissionDenied,
	} {
		if _, err := f.fetch(f.a, &coveyv1.FetchRequest{Url: url}); status.Code(err) != code {
			t.Errorf("%s: %v", url, err)
		}
	}
	for ref, want := range map[string]string{"--all": "not a branch", "main:other": "not a name", "absent": "couldn't find remote ref"} {
		_, err := f.fetch(f.a, &coveyv1.FetchRequest{Ref: ref})
		f.contains(err, want)
	}
}

func TestLargeFilesAreFetchedOnceAndCredentialsAreKeptNowhere(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	content := strings.Repeat("large\n", 1000)
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	var downloads atomic.Int32
	f.server.HandleFunc("POST /repo.git/info/lfs/objects/batch", func(out http.ResponseWriter, r *http.Request) {
		var batch struct{ Operation string }
		if json.NewDecoder(r.Body).Decode(&batch) != nil || batch.Operation != "download" || r.Header.Get("Accept") != "application/vnd.git-lfs+json" {
			http.Error(out, "not a batch", http.StatusBadRequest)
			return
		}
		fmt.Fprintf(out, `{"objects": [{"oid": %q, "size": 6000, "actions": {"download": {"href": "http://%s/object", "header": {"Ticket": "7"}}}}]}`, id, r.Host)
	})
	f.server.HandleFunc("GET /object", func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Ticket") == "7" && downloads.Add(1) > 1 {
			fmt.Fprint(out, content)
		}
	})
	f.commit(`echo '*.bin filter=lfs' >.gitattributes; echo plain >a.bin
		printf 'version https://git-lfs.github.com/spec/v1\noid sha256:` + id + `\nsize 6000\n' | tee b.bin c.bin >pointer.txt`)
	_, err := f.fetch(f.a, &coveyv1.FetchRequest{})
	f.contains(err, "came with other content")
	f.job(&coveyv1.FetchRequest{})
	root := f.job(&coveyv1.FetchRequest{})
	f.equal(downloads.Load(), 2)
	f.equal(f.on(f.b, root, `cat a.bin; cat b.bin c.bin | wc -c; wc -l <pointer.txt; git status --short`), "plain\n12000\n3")

	encoded := base64.StdEncoding.EncodeToString([]byte("robot:" + gitPassword))
	f.equal(f.user(`grep -rlF -e `+gitPassword+` -e `+encoded+` `+f.top+`/home `+f.top+`/bucket 2>/dev/null || true`), "")
	if seen := f.on(f.a, root, `env; git config --list`); strings.Contains(seen, gitPassword) || strings.Contains(seen, encoded) {
		t.Error("the sandbox has the credentials:", seen)
	}
}

func TestSetUpRunsOnceForItsInputs(t *testing.T) {
	eachFleet(t, func(f *fleet) {
		f.commit(`echo 1 >lock; echo a >code; echo deps >.gitignore`)
		setup := &coveyv1.Setup{Command: `mkdir deps; cat lock >deps/v; date +%N >deps/when; echo stray >>code`, Inputs: []string{"**/lock"}}
		first := f.job(&coveyv1.FetchRequest{Setup: setup})
		made := f.on(f.a, first, `cat deps/v deps/when`)
		f.user(`echo b >code; git commit -qam code`)
		second := f.job(&coveyv1.FetchRequest{Setup: setup})
		child, _ := f.forkOn(f.b, second, "child")
		f.equal(f.on(f.a, child, `cat deps/v deps/when code`), made+"\nb")
		f.equal(f.diffOn(f.a, &hostv1.DiffRequest{RootId: second.Id, ViewId: second.Id}), "")
		f.user(`echo 2 >lock; git commit -qam lock`)
		f.equal(f.on(f.b, f.job(&coveyv1.FetchRequest{Setup: setup}), `cat deps/v`), "2")

		broken := f.job(&coveyv1.FetchRequest{Setup: &coveyv1.Setup{Command: "echo no such package; exit 3"}})
		_, err := send(f.place(f.a, broken), f.a, request(broken, "read", "filePath", "lock"), nil)
		f.contains(err, "FailedPrecondition", "set-up command", "no such package")
	})
}

func TestAJobIsPushedAsANewBranch(t *testing.T) {
	f := newFleet(newWorld(t, "overlay"))
	root := f.start(`echo 1 >f; echo 2 >gone; mkdir d; touch d/x; echo out >.gitignore`)
	push := func(branch string) error {
		_, err := f.b.Push(f.anywhere(), &hostv1.PushRequest{Message: "Do it", Request: &coveyv1.PushRequest{SessionId: root.Id, Branch: branch, Name: "Test"}})
		return err
	}
	f.contains(push("covey/work"), "changed no files")
	f.stepOn(f.a, root, `echo 3 >f; chmod 750 f; rm -r gone d; echo d >d; ln -s f link; touch out`)
	f.must(push("covey/work"))
	f.equal(f.user(`git log --format='%an %s' covey/work; git diff --no-renames --name-status main covey/work; git ls-tree covey/work f link | cut -c-6; git show covey/work:f; git fsck`),
		"Test Do it\ntest start\nA\td\nD\td/x\nM\tf\nD\tgone\nA\tlink\n100755\n120000\n3")
	f.user(`git branch other`)
	f.equal(status.Code(push("other")), codes.AlreadyExists)
	f.equal(status.Code(push("a..b")), codes.InvalidArgument)

	f.tenant = "other"
	root = f.job(&coveyv1.FetchRequest{})
	f.equal(status.Code(push("theirs")), codes.PermissionDenied)
}

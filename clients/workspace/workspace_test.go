package workspace

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gocloud.dev/blob/memblob"
	"google.golang.org/grpc"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/repository"
)

// A server is a bucket with a new host for each request. It counts the bytes that it is sent.
type server struct {
	coveyv1.WorkspaceServiceClient
	*testing.T
	Checkout
	cfg      config.Config
	bucket   bucket.Folder
	received int
	changes  []*coveyv1.ChangesResponse
}

func newServer(t *testing.T, script string) *server {
	t.Parallel()
	top, err := filepath.EvalSymlinks(t.TempDir())
	s := &server{T: t, bucket: bucket.Top(memblob.OpenBucket(nil)).In("tenant"), Checkout: Checkout{Root: top + "/project", Env: config.Env{
		"PATH=" + os.Getenv("PATH"), "HOME=" + top + "/home", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com",
	}}}
	s.must(err)
	s.must(os.Mkdir(s.Root, 0o755))
	s.sh(s.Root, script)
	return s
}

func (s *server) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *server) equal(got, want string) {
	if s.Helper(); got != want {
		s.Fatalf("got  %q\nwant %q", got, want)
	}
}

func (s *server) sh(dir, script string) string {
	s.Helper()
	shell := exec.Command("bash", "-ec", "umask 022; save() { git add -A; git commit -qm \"$1\"; }; "+script)
	shell.Dir, shell.Env = dir, s.Env
	out, err := shell.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *server) host(w *coveyv1.Workspace) *repository.Repository {
	dir := s.TempDir()
	return &repository.Repository{Tenant: s.bucket, Key: repository.Digest(append(w.GetShallow(), w.GetRepository())...), Dir: dir + "/history", Pool: layer.Pool{Dir: dir + "/layers", Temp: dir + "/temp"}, Env: s.Env}
}

func (s *server) Offer(ctx context.Context, request *coveyv1.OfferRequest, _ ...grpc.CallOption) (*coveyv1.OfferResponse, error) {
	return s.host(request.Workspace).Offer(ctx, request)
}

type upload struct {
	grpc.ClientStream
	*server
	sent []*coveyv1.UploadRequest
}

func (s *server) Upload(context.Context, ...grpc.CallOption) (coveyv1.WorkspaceService_UploadClient, error) {
	s.received = 0
	return &upload{server: s}, nil
}

func (u *upload) Context() context.Context { return u.T.Context() }

func (u *upload) Send(request *coveyv1.UploadRequest) error {
	u.sent, u.received = append(u.sent, request), u.received+len(request.Piece.GetData())
	return nil
}

func (u *upload) CloseAndRecv() (*coveyv1.UploadResponse, error) {
	w := u.sent[0].Workspace
	id, err := u.host(w).Upload(u.Context(), w, func() (*coveyv1.Piece, error) {
		request, err := pop(&u.sent)
		return request.GetPiece(), err
	})
	return &coveyv1.UploadResponse{WorkspaceId: id}, err
}

func pop[T any](queue *[]*T) (first *T, _ error) {
	if len(*queue) == 0 {
		return nil, io.EOF
	}
	first, *queue = (*queue)[0], (*queue)[1:]
	return first, nil
}

// send returns a plain folder of what a job would start with.
func (s *server) send() string {
	s.Helper()
	id, err := s.Send(s.Context(), s, &s.cfg, nil)
	s.must(err)
	w, err := repository.Load(s.Context(), s.bucket, id)
	s.must(err)
	host, folder := s.host(w), s.TempDir()
	origin, err := host.Origin(s.Context(), id, w)
	s.must(err)
	s.must(host.Pool.Stack(origin.Layers...).Flatten(s.Context(), folder))
	for _, graft := range origin.Borrowed {
		s.sh(folder, "rmdir "+graft.Path+"; ln -s "+graft.Sources[0]+" "+graft.Path)
	}
	return folder
}

const everyFile = `find . -name .git -prune -o -type l -printf '%p -> %l\n' -o -type f -printf '%p %m ' -exec cksum {} \; | LC_ALL=C sort`

func TestAJobStartsWithTheBytesOnDisk(t *testing.T) {
	for name, script := range map[string]string{
		"edits": `git init -q; mkdir d e; echo 1 >d/x; echo 2 >e/y; echo 3 >f; echo 4 >g; echo 5 >h; save one
			rm -r d f h; echo file >d; mkdir f; echo in >f/i; chmod +x g; ln -s e link; : >empty; echo >$'caf\xe9\n'; head -c 2097152 /dev/urandom >big`,
		"line ends": `git init -q; git config core.autocrlf true; printf 'a\r\nb\r\n' >f; save one 2>/dev/null`,
		"nested":    `git init -q; echo 1 >f; git init -q sub; (cd sub; echo 2 >g; save inner); save outer 2>/dev/null`,
		"no commit": `git init -q; echo 1 >f`,
		"no git":    `mkdir d; echo 1 >d/f`,
		"shallow":   `git init -q ../origin; (cd ../origin; echo 1 >f; save one; echo 2 >f; save two); git clone -q --depth 1 file://$PWD/../origin .`,
		"worktree":  `git init -q ../origin; cd ../origin; echo 1 >f; save one; git worktree add -q ../project; echo 2 >../project/f`,
		"sha256":    `git init -q --object-format=sha256; echo 1 >f; save one`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, script)
			sent, look := s.send(), everyFile
			if name == "edits" || name == "line ends" || name == "shallow" || name == "worktree" {
				look += `; git status --short 2>/dev/null; git branch --show-current; git log --format=%s`
			}
			s.equal(s.sh(sent, look), s.sh(s.Root, look))
		})
	}
}

func TestOnlyWhatTheServerLacksIsSent(t *testing.T) {
	s := newServer(t, `git init -qb main; head -c 300000 /dev/urandom >old; save one; echo 2 >f; save two; head -c 300000 /dev/urandom >untracked`)
	if s.send(); s.received < 600_000 {
		t.Fatal("the first upload had", s.received)
	}
	if s.send(); s.received != 0 {
		t.Fatal("the same checkout again had", s.received)
	}
	s.sh(s.Root, `git checkout -qb side HEAD~; echo 3 >g; git add g; git commit -qm side`)
	sent := s.send()
	if s.received > 2000 {
		t.Fatal("a branch off an older commit had", s.received)
	}
	s.equal(s.sh(sent, everyFile+"; git fsck --no-dangling"), s.sh(s.Root, everyFile))
}

func TestSecretsStayOnTheLaptop(t *testing.T) {
	s := newServer(t, `git init -qb main; echo .env >.gitignore; git remote add origin https://me:canary@example.com/group/name.git; save one
		git checkout -qb other; echo canary >f; save other; git checkout -q main; echo canary | tee .env >key.pem`)
	s.cfg.Permission = []config.Rule{{Permission: "read", Pattern: "*.pem", Action: config.Deny}}
	before := s.sh(s.Root, `find .git -type f -exec cksum {} +`)
	s.equal(s.sh(s.send(), `ls -A; git cat-file --batch-all-objects --batch | cat - .git/config | grep -ac canary || true`), ".git\n.gitignore\n0")
	s.equal(s.sh(s.Root, `find .git -type f -exec cksum {} +`), before)
	for remote, want := range map[string]string{
		"https://me:canary@example.com/g/n.git": "https://example.com/g/n.git", "git@example.com:g/n.git": "https://example.com/g/n.git",
		"ssh://git@example.com:22/g/n": "https://example.com/g/n", "/srv/n": "", "": "",
	} {
		s.equal(publicURL(remote), want)
	}
	home := Checkout{Root: s.Root, Env: config.Env{"HOME=" + s.Root + "/me"}}
	if _, err := home.Send(t.Context(), s, &s.cfg, nil); err == nil || !strings.Contains(err.Error(), "home folder") {
		t.Error("a home folder:", err)
	}
}

type download struct {
	grpc.ClientStream
	left []*coveyv1.ChangesResponse
}

func (d *download) Recv() (*coveyv1.ChangesResponse, error) { return pop(&d.left) }

func (s *server) Changes(context.Context, *coveyv1.ChangesRequest, ...grpc.CallOption) (coveyv1.WorkspaceService_ChangesClient, error) {
	return &download{left: s.changes}, nil
}

// apply takes a path, its old text and its new for each change. "" is no file.
func (s *server) apply(changes ...[3]string) (Applied, error) {
	s.changes = []*coveyv1.ChangesResponse{{}}
	sent := map[string]bool{}
	version := func(text string) *coveyv1.FileVersion {
		hash := fileset.Hash([]byte(text))
		if text == "" {
			return nil
		} else if !sent[hash] {
			sent[hash], s.changes = true, append(s.changes, &coveyv1.ChangesResponse{Piece: &coveyv1.Piece{Hash: hash, Data: []byte(text)}})
		}
		return &coveyv1.FileVersion{Hash: hash, Mode: 0o100644}
	}
	for _, c := range changes {
		change := &coveyv1.FileChange{Path: []byte(c[0]), Before: version(c[1]), After: version(c[2])}
		s.changes[0].Changes = append(s.changes[0].Changes, change)
	}
	return s.Apply(s.Context(), s, "session")
}

func TestApplyKeepsLaterEditsAndLocalModes(t *testing.T) {
	s := newServer(t, `git init -q; printf '1\n2\n3\n4\nmine\n' >f; echo old >gone; chmod 664 f gone`)
	edit, rest := [3]string{"f", "1\n2\n3\n4\n5\n", "job\n2\n3\n4\n5\n"}, [][3]string{{"gone", "old\n", ""}, {"d/new", "", "new\n"}}
	applied, err := s.apply(append(rest, edit)...)
	s.must(err)
	s.equal(strings.Join(applied.Conflicts, ""), "")
	s.equal(s.sh(s.Root, `cat f d/new; ls; stat -c %a f`), "job\n2\n3\n4\nmine\nnew\nd\nf\n664")

	// The job goes on. Meanwhile the user edits one file that it had made, and takes another change back.
	s.sh(s.Root, `echo improved >d/new; echo old >gone`)
	edit[2] = "again\n2\n3\n4\n5\n"
	applied, err = s.apply(append(rest, edit)...)
	s.must(err)
	s.equal(strings.Join(applied.Conflicts, ""), "")
	s.equal(s.sh(s.Root, `cat f d/new; ls`), "again\n2\n3\n4\nmine\nimproved\nd\nf")
}

func TestApplyChangesNothingThatItShouldNot(t *testing.T) {
	s := newServer(t, `git init -q; git config core.hooksPath hooks; echo mine >f; mkdir ../outside; ln -s ../outside link`)
	before, added := s.sh(s.Root+"/..", "cd project; "+everyFile+"; ls ../outside"), [3]string{"a", "", "new\n"}
	for _, conflicting := range [][3]string{{"f", "old\n", "job\n"}, {"f", "", "job\n"}, {"link/x", "", "job\n"}} {
		if applied, err := s.apply(added, conflicting); err != nil || len(applied.Conflicts) != 1 {
			t.Error(conflicting, applied, err)
		}
	}
	for _, path := range []string{"../outside/x", ".git/config", s.Root + "/x"} {
		if _, err := s.apply(added, [3]string{path, "", "job\n"}); err == nil {
			t.Error(path, "was accepted")
		}
	}
	applied, err := s.apply([3]string{"hooks/pre-commit", "", "job\n"})
	s.must(err)
	s.equal(strings.Join(applied.Refused, ""), "hooks/pre-commit")
	s.equal(s.sh(s.Root, everyFile+"; ls ../outside"), before)
}

func TestACheckoutPastTheLimitsIsRefusedBeforeItIsSent(t *testing.T) {
	s := newServer(t, `git init -q; seq -f "100644 $(git hash-object -w /dev/null)	%g" 100001 | git update-index --index-info; git commit -qm deleted`)
	if _, err := s.Send(t.Context(), nil, &s.cfg, nil); err == nil || !strings.Contains(err.Error(), "at most 100000") {
		t.Error("many files:", err)
	}
	s.sh(s.Root, "touch a b")
	var files []*coveyv1.FileChange
	for _, name := range []string{"a", "b"} {
		s.must(os.Truncate(filepath.Join(s.Root, name), 9<<30))
		files = append(files, &coveyv1.FileChange{Path: []byte(name), After: &coveyv1.FileVersion{Hash: name}})
	}
	if _, err := s.wanted(files, []string{"a", "b"}); err == nil || !strings.Contains(err.Error(), "limit of 16 GB") {
		t.Error("large files:", err)
	}
	if wanted, err := s.wanted(files, []string{"b"}); err != nil || len(wanted) != 1 {
		t.Error("large files, of which the server has one:", wanted, err)
	}
}

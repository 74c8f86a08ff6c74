// Package workspace is a client's side of WorkspaceService: it sends a checkout to a server, and
// merges a job's changes into one. It never writes to the checkout's git folder.
package workspace

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/fileset"
	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/piece"
	"github.com/covey-dev/covey/internal/program"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/tree"
)

// Checkout is a project's top folder, which need not be a repository.
type Checkout struct {
	Root string
	Env  config.Env
}

func (c Checkout) command(ctx context.Context, args ...string) *exec.Cmd {
	git := exec.CommandContext(ctx, "git", append([]string{"--git-dir=.git", "-c", "core.fsmonitor=false"}, args...)...)
	git.Dir, git.Env = c.Root, append(slices.Clone(c.Env), "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1")
	return git
}

func (c Checkout) git(ctx context.Context, args ...string) (string, error) {
	return program.Output("git "+args[0], c.command(ctx, args...))
}

// ask returns what git says, or "" if it has no answer.
func (c Checkout) ask(ctx context.Context, args ...string) string {
	if answer, err := c.git(ctx, args...); err == nil {
		return answer
	}
	return ""
}

// Author returns the name and the address under which the user commits, if git has them.
func (c Checkout) Author(ctx context.Context) (name, email string) {
	return c.ask(ctx, "config", "user.name"), c.ask(ctx, "config", "user.email")
}

// SetupOf returns a project's set-up, or nil.
func SetupOf(cfg *config.Config) *coveyv1.Setup {
	if cfg.Sandbox.Setup == "" {
		return nil
	}
	return &coveyv1.Setup{Command: cfg.Sandbox.Setup, Inputs: cfg.Sandbox.SetupInputs}
}

func (c Checkout) describe(ctx context.Context, cfg *config.Config) (w *coveyv1.Workspace, err error) {
	if home := c.Env.Home(); strings.HasPrefix(home+"/", strings.TrimSuffix(c.Root, "/")+"/") && !cfg.Git {
		return nil, fmt.Errorf("%s holds your home folder, so it is not sent to the server; run this in a project, or use --repo", c.Root)
	}
	w = &coveyv1.Workspace{Repository: c.Root, Setup: SetupOf(cfg)}
	if commit := c.ask(ctx, "rev-parse", "--verify", "--quiet", "HEAD^{commit}"); len(commit) == 40 {
		w.Commit, w.Branch = commit, strings.TrimPrefix(c.ask(ctx, "symbolic-ref", "--quiet", "HEAD"), "refs/heads/")
		w.Url = publicURL(c.ask(ctx, "config", "remote.origin.url"))
		w.Repository = cmp.Or(strings.TrimSuffix(w.Url, ".git"), c.Root)
		w.Autocrlf = c.ask(ctx, "config", "--type=bool-or-str", "core.autocrlf")
		shallow, _ := os.ReadFile(c.ask(ctx, "rev-parse", "--path-format=absolute", "--git-path", "shallow"))
		w.Shallow = slices.Sorted(strings.FieldsSeq(string(shallow)))
	}
	committed, err := c.committed(ctx, w.Commit)
	if err != nil {
		return nil, err
	}
	rules := permission.Policy{Rules: cfg.Permission}.ReadRules()
	if w.Files, err = c.differing(ctx, committed); err != nil {
		return nil, err
	}
	w.Files = slices.DeleteFunc(w.Files, func(file *coveyv1.FileChange) bool {
		return permission.ReadActionIn(rules, c.Root, string(file.Path)) == config.Deny
	})
	if len(w.Files) > piece.MaxUploadFiles {
		return nil, fmt.Errorf("%d files differ from the last commit, and at most %d can be sent; commit or ignore some", len(w.Files), piece.MaxUploadFiles)
	}
	return w, nil
}

// publicURL returns a remote's web address without credentials, or "" if it has none.
func publicURL(remote string) string {
	if at, path, short := strings.Cut(remote, ":"); short && !strings.HasPrefix(path, "//") && !strings.Contains(at, "/") {
		remote = "ssh://" + at + "/" + path
	}
	parsed, err := url.Parse(strings.TrimSuffix(remote, "/"))
	switch {
	case err != nil:
		return ""
	case parsed.Scheme == "ssh":
		return "https://" + parsed.Hostname() + parsed.Path
	case parsed.Scheme == "https", parsed.Scheme == "http":
		return parsed.Scheme + "://" + parsed.Host + parsed.Path
	}
	return ""
}

// A blob is a file of the commit.
type blob struct {
	mode, id string
	size     int64
}

func (c Checkout) committed(ctx context.Context, commit string) (map[string]blob, error) {
	blobs := map[string]blob{}
	if commit == "" {
		return blobs, nil
	}
	listing, err := c.git(ctx, "ls-tree", "-r", "-l", "-z", "--full-tree", commit)
	for entry := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); len(fields) == 4 && fields[1] == "blob" {
			size, _ := strconv.ParseInt(fields[3], 10, 64)
			blobs[name] = blob{fields[0], fields[2], size}
		}
	}
	return blobs, err
}

// differing returns, sorted, the tracked and untracked files whose bytes are not those of the commit.
func (c Checkout) differing(ctx context.Context, committed map[string]blob) ([]*coveyv1.FileChange, error) {
	listing, err := tree.Open(c.Root, c.Env...)
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	if _, err := listing.Sync(ctx); err != nil {
		return nil, fmt.Errorf("listing %s: %w", c.Root, err)
	}
	var files []*coveyv1.FileChange
	var hashing errgroup.Group
	hashing.SetLimit(2 * runtime.GOMAXPROCS(0))
	for entry := range listing.Files() {
		was := committed[entry.Path]
		delete(committed, entry.Path)
		sameMode := was.mode == gitMode(entry.Mode)
		if sameMode && entry.Blob == was.id && entry.Size == was.size {
			continue
		}
		file := &coveyv1.FileChange{Path: []byte(entry.Path)}
		files = append(files, file)
		hashing.Go(func() (err error) {
			if file.After, err = fileset.Version(filepath.Join(c.Root, entry.Path)); sameMode && file.After.GetHash() == was.id {
				file.Path = nil
			}
			return err
		})
	}
	err = hashing.Wait()
	for name := range committed {
		files = append(files, &coveyv1.FileChange{Path: []byte(name)})
	}
	files = slices.DeleteFunc(files, func(file *coveyv1.FileChange) bool { return file.Path == nil })
	slices.SortFunc(files, func(a, b *coveyv1.FileChange) int { return bytes.Compare(a.Path, b.Path) })
	return files, err
}

func gitMode(mode fs.FileMode) string {
	switch {
	case mode&fs.ModeSymlink != 0:
		return "120000"
	case mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

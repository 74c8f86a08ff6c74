// Package commits turns patches into commits, through an index of its own: the user's files and
// whatever else they have staged are left alone.
package commits

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/program"
)

// Change is the content of one commit.
type Change struct {
	Name, Message string
	Patch         func() (io.Reader, error)
}

// Repository is a checkout, with the environment in which git runs there.
type Repository struct {
	Dir string
	Env config.Env
}

// Git runs a git command and returns its output, less the last line end.
func (r Repository) Git(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin = r.Dir, r.Env, stdin
	return program.Output("git "+args[0], cmd)
}

// Stack puts a commit for each change on the current branch: all of them, or none.
func (r Repository) Stack(ctx context.Context, changes []Change) (made int, err error) {
	head, err := r.Git(ctx, nil, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return 0, err
	}
	tip := head
	for _, change := range changes {
		next, err := r.commit(ctx, tip, change)
		if err != nil {
			return 0, err
		} else if next != tip {
			tip, made = next, made+1
		}
	}
	paths, err := r.Git(ctx, nil, "diff-tree", "-r", "-z", "--name-only", head, tip)
	if err == nil {
		_, err = r.Git(ctx, nil, "update-ref", "-m", "covey map", "HEAD", tip, head)
	}
	if err != nil {
		return 0, err
	} else if paths != "" {
		_, err = r.Git(ctx, strings.NewReader(paths), "--literal-pathspecs", "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul")
	}
	return made, err
}

// Branch makes a new branch off HEAD for each change, and names those that it made.
func (r Repository) Branch(ctx context.Context, prefix string, changes []Change) (branches []string, err error) {
	head, err := r.Git(ctx, nil, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return nil, err
	}
	unfit, taken := regexp.MustCompile(`[^\pL\pN_]+`), map[string]int{}
	for _, change := range changes {
		commit, err := r.commit(ctx, head, change)
		if err != nil {
			return branches, err
		} else if commit == head {
			continue
		}
		name := cmp.Or(strings.Trim(unfit.ReplaceAllString(change.Name, "-"), "-"), "root")
		if taken[name]++; taken[name] > 1 {
			name += fmt.Sprint(".", taken[name])
		}
		// The empty old value keeps a branch that exists from being moved.
		if _, err := r.Git(ctx, nil, "update-ref", "refs/heads/"+prefix+"/"+name, commit, ""); err != nil {
			return branches, err
		}
		branches = append(branches, prefix+"/"+name)
	}
	return branches, nil
}

// commit returns a commit of the change on parent, or parent if the change is empty.
func (r Repository) commit(ctx context.Context, parent string, change Change) (string, error) {
	scratch, err := os.MkdirTemp("", "covey-index")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	r.Env = append(slices.Clip(r.Env), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))

	stream, err := change.Patch()
	if err != nil {
		return "", err
	}
	patch, err := io.ReadAll(stream)
	if err != nil || len(patch) == 0 {
		return parent, err
	}
	if _, err := r.Git(ctx, nil, "read-tree", parent); err != nil {
		return "", err
	}
	if _, err := r.Git(ctx, bytes.NewReader(patch), "apply", "--cached", "--whitespace=nowarn"); err != nil {
		return "", fmt.Errorf("the change to %s does not apply to HEAD; it may be committed already, or rest on uncommitted work (%w)", change.Name, err)
	}
	tree, err := r.Git(ctx, nil, "write-tree")
	if err != nil {
		return "", err
	}
	return r.Git(ctx, strings.NewReader(change.Message+"\n"), "commit-tree", tree, "-p", parent)
}

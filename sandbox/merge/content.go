package merge

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// combine plans, as the next version of file, the merge of two versions that came from base.
func (p *planner) combine(file *coveyv1.FileChange, base, ours, theirs *coveyv1.FileVersion) error {
	path := string(file.Path)
	merged := &coveyv1.FileVersion{Hash: theirs.Hash, Mode: theirs.Mode}
	file.After = merged
	if snapshot.IsLink(base) || snapshot.IsLink(ours) || snapshot.IsLink(theirs) {
		if ours.Hash != theirs.Hash || snapshot.IsLink(ours) != snapshot.IsLink(theirs) {
			p.conflicts[path] = "changed on both sides, and is a link on one"
		}
		return nil
	}
	if base == nil {
		merged.Mode |= ours.Mode & 0o111
	} else {
		flipped := base.Mode ^ theirs.Mode
		merged.Mode = ours.Mode&^flipped | theirs.Mode&flipped
	}
	if ours.Hash == theirs.Hash || ours.Hash == base.GetHash() {
		return nil
	}
	if theirs.Hash == base.GetHash() {
		merged.Hash = ours.Hash
		return nil
	}
	for _, version := range []*coveyv1.FileVersion{base, ours, theirs} {
		if _, isText, err := p.store.Text(version); err != nil {
			return at(path, err)
		} else if !isText {
			p.conflicts[path] = "changed on both sides, and is binary or too large to merge by line"
			return nil
		}
	}
	content, clean, err := p.mergeLines(base, ours, theirs)
	if err != nil {
		return at(path, err)
	}
	if !clean && base == nil {
		p.conflicts[path] = "made on both sides, with different content"
	} else if !clean {
		p.conflicts[path] = "the same lines were changed on both sides"
	}
	merged.Hash, err = p.store.Put(content)
	return err
}

// mergeLines runs git outside any repository and with no configuration.
func (p *planner) mergeLines(base, ours, theirs *coveyv1.FileVersion) (content []byte, clean bool, err error) {
	baseHash := base.GetHash()
	if base == nil {
		if baseHash, err = p.store.Put(nil); err != nil {
			return nil, false, err
		}
	}
	git := exec.Command("git", "merge-file", "--stdout", "-L", "parent", "-L", "base", "-L", "yours",
		p.store.Path(ours.Hash), p.store.Path(baseHash), p.store.Path(theirs.Hash))
	git.Dir, git.Env = "/", []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + os.DevNull}
	content, err = git.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 && exit.ExitCode() < 128 {
		return content, false, nil // The status counts the conflicts.
	} else if err != nil {
		return nil, false, fmt.Errorf("merging lines: %w", err)
	}
	return content, true, nil
}

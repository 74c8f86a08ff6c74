package files

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/internal/patch"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// Write plans a file's whole content.
func Write(ctx context.Context, call *workspace.Call, args tools.WriteArgs) (workspace.Result, error) {
	p := newPlan(call)
	d, err := p.openTarget(args.FilePath)
	if err != nil {
		return workspace.Result{}, err
	}
	summary := "Created " + d.path
	if d.exists() {
		summary = "Wrote " + d.path
	}
	if err := p.put(d, args.Content); err != nil {
		return workspace.Result{}, err
	}
	if d.before != nil && d.text == d.original {
		summary = d.path + " already has this content (line endings follow the file's)"
	}
	return p.finish(ctx, summary)
}

// Edit plans a replacement in a file. An empty old text creates the file.
func Edit(ctx context.Context, call *workspace.Call, args tools.EditArgs) (workspace.Result, error) {
	p := newPlan(call)
	d, err := p.openTarget(args.FilePath)
	switch {
	case err != nil:
		return workspace.Result{}, err
	case args.OldString == "" && d.text != "":
		return workspace.Result{}, fmt.Errorf("oldString is empty, but %s has content: give the text to replace, or use write", d.path)
	case args.OldString == "":
		return Write(ctx, call, tools.WriteArgs{FilePath: args.FilePath, Content: args.NewString})
	case !d.exists():
		return workspace.Result{}, missing(d.path)
	case args.ReplaceAll && strings.Count(d.text, args.OldString)*(len(args.NewString)-len(args.OldString)) > maxEditBytes:
		return workspace.Result{}, errTooMuch
	}
	edited, err := edit.Replace(d.text, edit.Request{Old: args.OldString, New: args.NewString, All: args.ReplaceAll, Exact: d.stale})
	if err != nil {
		return workspace.Result{}, p.explain(d, err)
	}
	d.text = edited.Content
	summary := "Edited " + d.path
	if edited.Count > 1 {
		summary += fmt.Sprintf(" in %d places", edited.Count)
	}
	if edited.Tolerated {
		summary += " (oldString differed in whitespace; the new lines follow the file's indentation)"
	}
	return p.finish(ctx, summary)
}

// Patch plans all of a patch, or fails.
func Patch(ctx context.Context, call *workspace.Call, args tools.PatchArgs) (workspace.Result, error) {
	operations, err := patch.Parse(args.PatchText)
	if err != nil {
		return workspace.Result{}, err
	}
	p := newPlan(call)
	apply := map[patch.Kind]func(patch.Operation) (string, error){patch.Add: p.add, patch.Delete: p.remove, patch.Update: p.update}
	lines := []string{"Applied the patch:"}
	for _, op := range operations {
		line, err := apply[op.Kind](op)
		if err != nil {
			return workspace.Result{}, fmt.Errorf("no file was changed: %w", err)
		}
		lines = append(lines, line)
	}
	return p.finish(ctx, strings.Join(lines, "\n"))
}

func (p *plan) add(op patch.Operation) (string, error) {
	d, err := p.openTarget(op.Path)
	if err != nil {
		return "", err
	}
	return "A " + op.Path, p.put(d, op.Content)
}

// openEntry returns the draft of the file or link that a model's path names, for removing it.
func (p *plan) openEntry(name string) (*draft, error) {
	folder, base := filepath.Split(name)
	d, err := p.open(filepath.Join(p.call.Resolve(folder), base))
	if err == nil && !d.exists() {
		return nil, missing(d.path)
	}
	return d, err
}

func (p *plan) remove(op patch.Operation) (string, error) {
	d, err := p.openEntry(op.Path)
	if err != nil {
		return "", err
	}
	d.mode, d.text = 0, ""
	return "D " + op.Path, d.mustBeFresh()
}

func (p *plan) update(op patch.Operation) (string, error) {
	d, err := p.openTarget(op.Path)
	if err != nil {
		return "", err
	}
	if !d.exists() {
		return "", missing(d.path)
	}
	patched, err := patch.Apply(d.text, op.Chunks, d.stale)
	if err != nil {
		return "", p.explain(d, err)
	}
	d.text = patched.Content
	line := "M " + op.Path
	if op.MoveTo != "" {
		line, err = line+" -> "+op.MoveTo, p.move(op)
	}
	return strings.Join(append([]string{line}, patched.Notes...), "\n  "), err
}

func (p *plan) move(op patch.Operation) error {
	from, err := p.openEntry(op.Path)
	if err != nil {
		return err
	}
	to, err := p.openTarget(op.MoveTo)
	readable := p.call.Guard()
	switch {
	case err != nil || to == from:
		return err
	case from.isLink():
		return fmt.Errorf("%s is a link: move it with a command", from.path)
	case to.exists():
		return fmt.Errorf("cannot move %s onto %s, which exists: delete that first", from.path, to.path)
	case !readable(from.path) && readable(to.path):
		return fmt.Errorf("cannot move %s out from under the read rule that guards it", from.path)
	}
	to.mode, to.text, to.encode = from.mode, from.text, from.encode
	from.mode, from.text = 0, ""
	return nil
}

package lsp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	maxErrorsInFile, maxOtherFiles = 20, 5
	// maxChecked bounds the files of one edit that a server is asked about.
	maxChecked = 20
	// latePatience is the wait for a server that was too slow for the last edit.
	latePatience = time.Second
	// loadTime is how long a server that has just started is given for its first diagnostics.
	loadTime = 30 * time.Second
)

// PlanCheck names the servers that Check will want once an edit is applied.
func (p *Pool) PlanCheck(call *workspace.Call, files []workspace.Edited) []string {
	settings := call.Languages()
	if settings.Servers == nil {
		return nil
	}
	edited, readable := map[string][]workspace.Edited{}, call.Guard()
	for _, f := range files {
		if len(f.Before) > maxFileBytes || !readable(f.Path) {
			continue
		}
		for _, s := range choose(call.Workspace, settings, f.Path) {
			if key := p.reserve(call.Workspace, s); len(edited[key]) < maxChecked {
				edited[key] = append(edited[key], f)
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.edited = edited
	return slices.Sorted(maps.Keys(edited))
}

// Check returns lines to add to the last edit's output: the errors that the model has not been told
// of. A server that is slow goes on without it, and its errors come with a later edit.
func (p *Pool) Check(ctx context.Context, call *workspace.Call) string {
	p.mu.Lock()
	edited := p.edited
	p.edited = nil
	p.mu.Unlock()
	keys := slices.Sorted(maps.Keys(edited))
	reports := make([]string, len(keys))
	var all sync.WaitGroup
	for i, key := range keys {
		all.Go(func() {
			s, err := p.running(key)
			if err == nil {
				reports[i], err = s.check(ctx, call, edited[key])
			}
			if err != nil {
				reports[i] += fmt.Sprintf("\nThis edit was not checked for errors: %v.", err)
			}
		})
	}
	all.Wait()
	return strings.Join(reports, "")
}

func (s *server) check(ctx context.Context, call *workspace.Call, files []workspace.Edited) (string, error) {
	readable := call.Guard()
	var paths []string
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	s.state.Lock()
	patience := s.patience()
	if s.late {
		patience = min(patience, latePatience)
	}
	s.late = true
	s.state.Unlock()
	began := time.Now()
	outcome := s.begin(func(ctx context.Context) error {
		if err := s.takeBaseline(ctx, files, readable); err != nil {
			return err
		}
		s.refresh()
		for _, path := range paths {
			if slices.Contains(s.recent, path) {
				s.notify("textDocument/didSave", object{"textDocument": identify(path)})
			}
		}
		err := s.settle(ctx, paths, workTime, true)
		s.announce(func() { s.late = err != nil || time.Since(began) > s.patience() })
		return err
	})
	select {
	case err := <-outcome:
		if err != nil {
			return "", err
		}
		return s.report("New errors", paths, readable), nil
	case <-time.After(patience):
		return s.report("Errors that earlier edits caused", paths, readable),
			fmt.Errorf("%s is still working, and a later edit will bring what it finds", s.id)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// takeBaseline learns what was wrong with files before an edit, by showing the server their old text.
// A new file is shown empty first: gopls may load a new package and not judge it until it changes.
func (s *server) takeBaseline(ctx context.Context, files []workspace.Edited, readable func(string) bool) error {
	var unknown []string
	for _, f := range files {
		s.state.Lock()
		known, text := s.file(f.Path).baseline, s.file(f.Path).text
		s.state.Unlock()
		if !known {
			text, unknown = plain(f.Before), append(unknown, f.Path)
		}
		s.open(f.Path, text)
	}
	if err := s.survey(readable); err != nil || len(unknown) == 0 {
		return err
	}
	limit := s.patience()
	if !s.baseline {
		limit = max(limit, loadTime)
	}
	if err := s.settle(ctx, unknown, limit, false); err != nil {
		return err
	}
	s.state.Lock()
	defer s.state.Unlock()
	for path, f := range s.files {
		if opened := slices.Contains(unknown, path); opened || !s.baseline {
			if f.old, f.baseline = f.errors(), f.open; opened && f.text == "" {
				f.old = nil // All that is wrong with a new file is new.
			}
		}
	}
	s.baseline = true
	return nil
}

// report lists the new errors, those of the edited files first, and takes them as told.
func (s *server) report(heading string, edited []string, readable func(string) bool) string {
	s.state.Lock()
	defer s.state.Unlock()
	var b strings.Builder
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(s.files)), func(path string) bool { return slices.Contains(edited, path) })
	shown, unshown := 0, 0
	for i, path := range slices.Concat(edited, others) {
		f := s.file(path)
		if !s.baseline || f.open && !f.baseline {
			continue // What is old is not known yet.
		}
		now := f.errors()
		fresh := newProblems(f.old, now)
		if f.old = now; len(fresh) == 0 || len(s.workspace.Above(path)) == 0 || s.masked[path] || !readable(path) {
			continue
		}
		if i >= len(edited) {
			if shown++; shown > maxOtherFiles {
				unshown++
				continue
			}
		}
		fmt.Fprintf(&b, "\n<diagnostics file=%q>", path)
		for _, p := range fresh[:min(len(fresh), maxErrorsInFile)] {
			message := output.Clip(strings.Join(strings.Fields(p.message), " "), 500)
			fmt.Fprintf(&b, "\nERROR [%d:%d] %s", p.at.Line+1, charactersBefore(p.line, p.at.Character)+1, message)
		}
		if more := len(fresh) - maxErrorsInFile; more > 0 {
			fmt.Fprintf(&b, "\n... and %d more", more)
		}
		b.WriteString("\n</diagnostics>")
	}
	if unshown > 0 {
		fmt.Fprintf(&b, "\n%d more files have new errors.", unshown)
	}
	if b.Len() == 0 {
		return ""
	}
	return "\n\n" + heading + ", from " + s.id + ":" + b.String()
}

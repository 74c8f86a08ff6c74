package lsp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	// quiet is how long a server must say nothing before its diagnostics count as complete.
	quiet = 150 * time.Millisecond
	// busyQuiet takes its place while the server claims to be working. Some show a lasting state so.
	busyQuiet = 2 * time.Second
	// maxPulled bounds the other open files whose diagnostics are asked for.
	maxPulled = 5
	tsserver  = "typescript.tsserverRequest"
)

var errYielded = errors.New("it has gone on to other work")

// file is what is known of one path. The server's state lock guards it.
type file struct {
	open    bool
	text    string
	version int
	// judged says that the server has given its diagnostics for this version.
	judged         bool
	pushed, pulled []problem
	// old holds the errors that are not news: they were there before, or have been reported.
	old []problem
	// baseline says that old has been set since the file was opened.
	baseline bool
}

// problem is an error. Its line's text, where known, follows it when lines move.
type problem struct {
	at            position
	message, line string
}

func (s *server) file(path string) *file {
	if s.files[path] == nil {
		s.files[path] = &file{}
	}
	return s.files[path]
}

// publish keeps what is said of an earlier version too, since a slow server may never catch up.
func (f *file) publish(version *int, diagnostics []diagnostic) {
	if current := !f.open || version == nil || *version == f.version; current || !f.judged {
		f.pushed, f.judged = f.errorsIn(diagnostics), current
	}
}

func (f *file) errorsIn(diagnostics []diagnostic) (problems []problem) {
	lines := strings.Split(f.text, "\n")
	for _, d := range diagnostics {
		if !d.isError() {
			continue
		}
		p := problem{at: d.Range.Start, message: d.Message.Value}
		if p.at.Line >= 0 && p.at.Line < len(lines) {
			p.line = lines[p.at.Line]
		}
		problems = append(problems, p)
	}
	return problems
}

func (f *file) errors() []problem {
	all := slices.Concat(f.pushed, f.pulled)
	slices.SortFunc(all, func(a, b problem) int {
		return cmp.Or(a.at.Line-b.at.Line, a.at.Character-b.at.Character, strings.Compare(a.message, b.message))
	})
	return slices.Compact(all)
}

// newProblems returns those of now that old does not account for. An old error is the same error
// wherever it has moved; of several with one message, one on a line with the same text is paired first.
func newProblems(old, now []problem) []problem {
	for _, identity := range []func(problem) string{
		func(p problem) string { return p.message + "\x00" + strings.TrimSpace(p.line) },
		func(p problem) string { return p.message },
	} {
		old, now = without(old, now, identity), without(now, old, identity)
	}
	return now
}

// without takes from a list one item for each of others that has the same identity.
func without(list, others []problem, identity func(problem) string) (left []problem) {
	count := map[string]int{}
	for _, p := range others {
		count[identity(p)]++
	}
	for _, p := range list {
		if count[identity(p)]--; count[identity(p)] < 0 {
			left = append(left, p)
		}
	}
	return left
}

// settle waits until the server has said what is wrong with some open files. One that publishes
// nothing within limit is taken to have nothing to say. If it may yield, it ends once other work waits.
func (s *server) settle(ctx context.Context, paths []string, limit time.Duration, mayYield bool) error {
	if s.asksTSServer || s.provides("diagnosticProvider") {
		for _, path := range s.recent[max(0, len(s.recent)-len(paths)-maxPulled):] {
			if err := s.pull(ctx, path); err != nil && slices.Contains(paths, path) {
				return err
			}
		}
	}
	awaited := func(path string) bool { return s.file(path).open && !s.file(path).judged }
	for deadline := time.After(limit); !s.asksTSServer; {
		s.state.Lock()
		news, judged, busy, queued := s.news, !slices.ContainsFunc(paths, awaited), len(s.busy) > 0, s.queued > 0
		s.state.Unlock()
		var silence <-chan time.Time
		switch {
		case queued && mayYield:
			return errYielded
		case judged && busy:
			silence = time.After(busyQuiet)
		case judged:
			silence = time.After(quiet)
		}
		select {
		case <-news:
		case <-silence:
			s.announce(func() { clear(s.busy) })
			return nil
		case <-deadline:
			return nil
		case <-s.closed:
			return errStopped
		}
	}
	return nil
}

// pull asks for a file's diagnostics. typescript-language-server publishes its own piecemeal, with no
// version and not at all for a file that stays clean, so there the compiler behind it is asked.
func (s *server) pull(ctx context.Context, path string) (err error) {
	var report struct{ Items []diagnostic }
	if s.asksTSServer {
		report.Items, err = s.askTSServer(ctx, path)
	} else {
		err = s.call(ctx, "textDocument/diagnostic", object{"textDocument": identify(path)}, &report)
	}
	if err == nil {
		s.announce(func() { f := s.file(path); f.pulled, f.judged = f.errorsIn(report.Items), true })
	}
	return err
}

func (s *server) askTSServer(ctx context.Context, path string) (found []diagnostic, err error) {
	for _, command := range []string{"syntacticDiagnosticsSync", "semanticDiagnosticsSync"} {
		var response struct {
			Body []struct {
				Start          struct{ Line, Offset int }
				Text, Category string
			}
		}
		params := object{"command": tsserver, "arguments": []any{command, object{"file": uriOf(path)}}}
		if err := s.call(ctx, "workspace/executeCommand", params, &response); err != nil {
			return nil, err
		}
		for _, d := range response.Body {
			if d.Category == "error" {
				found = append(found, diagnostic{Range: span{position{d.Start.Line - 1, d.Start.Offset - 1}}, Message: markup{d.Text}})
			}
		}
	}
	return found, nil
}

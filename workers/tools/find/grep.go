package find

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

// A line of more than lineBytes is cut to as many, beginning leadBytes before its first match.
const (
	lineBytes = 400
	leadBytes = 100
)

type match struct {
	path string
	line int
	text string
}

// Grep finds the lines that match a regular expression. Without candidates, one pass lists the files
// that match; those are then the candidates, so that both ways end in the same search.
func Grep(ctx context.Context, call *workspace.Call, args tools.GrepArgs) (workspace.Result, error) {
	s, err := newSearch(call, args.Path, args.Include)
	if err != nil {
		return workspace.Result{}, err
	}
	matches, err := whole(s, func() ([]match, error) { return s.grep(ctx, []string{"--crlf", "--regexp", args.Pattern}) })
	if err != nil || len(matches) == 0 {
		return workspace.Result{Output: "No matches. Files that are ignored, binary or guarded by a read rule are skipped."}, err
	}
	var out strings.Builder
	for i, m := range matches[:min(len(matches), maxResults)] {
		if i == 0 || m.path != matches[i-1].path {
			out.WriteString(filepath.Join(s.folder, m.path) + ":\n")
		}
		fmt.Fprintf(&out, "  Line %d: %s\n", m.line, m.text)
	}
	if len(matches) > maxResults {
		fmt.Fprintf(&out, "(Only the first %d matches are shown. Narrow the pattern, path or include.)\n", maxResults)
	}
	return workspace.Result{Output: out.String()}, nil
}

func (s *search) grep(ctx context.Context, expression []string) (matches []match, err error) {
	readable := s.call.Guard()
	guarded := func(path string) bool { return !readable(filepath.Join(s.folder, path)) }
	flags := slices.Concat(expression, []string{"--with-filename", "--no-heading", "--line-number", "--column", "--max-count=" + strconv.Itoa(maxResults+1)})
	if s.file != "" {
		if guarded(s.file) {
			return nil, fmt.Errorf("a read rule guards %s, so it is not searched: use read", s.file)
		}
		err = s.ripgrep(ctx, append(flags, "--text"), "./"+s.file, "", func(out *bufio.Reader) { matches = collect(out, nil, nil) })
		return matches, err
	}
	candidates, given, err := s.candidates(ctx)
	if err != nil {
		return nil, err
	}
	size := 1024
	if !given {
		if candidates, err = s.list(ctx, nil, append(expression, "--files-with-matches")...); err != nil || len(candidates) == 0 {
			return nil, err
		}
	}
	if !given || s.partial {
		size = maxResults + 1
	}
	err = inBatches(slices.DeleteFunc(candidates, guarded), size, func(batch []string) (bool, error) {
		err := s.walk(ctx, batch, flags, func(out *bufio.Reader) { matches = collect(out, batch, matches) })
		return len(matches) > maxResults, err
	})
	return matches, err
}

// collect adds ripgrep's matches in the given files, and returns the first of all in sorted order.
func collect(out *bufio.Reader, only []string, matches []match) []match {
	for {
		m, err := nextMatch(out)
		if err == nil && among(only, m.path) {
			matches = append(matches, m)
		}
		if err != nil || len(matches) > 10*maxResults {
			slices.SortFunc(matches, func(a, b match) int { return cmp.Or(strings.Compare(a.path, b.path), a.line-b.line) })
			matches = matches[:min(len(matches), maxResults+1)]
		}
		if err != nil {
			return matches
		}
	}
}

// binaryNotice is in the line, free of NULs, with which ripgrep leaves a file that proves binary.
const binaryNotice = ": WARNING: stopped searching binary file"

// nextMatch reads "path NUL line:column:text", and holds no more of the text than it shows.
func nextMatch(out *bufio.Reader) (m match, err error) {
	if m.path, err = out.ReadString(0); err != nil {
		return m, err
	}
	if notice := strings.LastIndex(m.path, binaryNotice); notice >= 0 {
		_, m.path, _ = strings.Cut(m.path[notice:], "\n")
	}
	m.path = pathOf(m.path)
	number := func() int {
		digits, _ := out.ReadString(':')
		n, _ := strconv.Atoi(strings.TrimSuffix(digits, ":"))
		return n
	}
	m.line = number()
	column := number() - 1
	skipped := 0
	if column > lineBytes-leadBytes {
		skipped, _ = out.Discard(column - leadBytes)
	}
	text, more, err := out.ReadLine()
	m.text = edit.Shown(string(text[:min(len(text), lineBytes)]))
	if skipped > 0 {
		m.text = "[...] " + strings.TrimLeft(m.text, "\ufffd")
	}
	if len(text) > lineBytes {
		m.text = strings.TrimRight(m.text, "\ufffd") + " [...]"
	}
	for more && err == nil {
		_, more, err = out.ReadLine()
	}
	return m, err
}

// Package targets finds what a map runs over.
package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/covey-dev/covey/internal/config"
)

const maxListBytes = 32 << 20

// Source says where targets come from. Stdin is read only if no other source is given.
type Source struct {
	Globs          []string
	Command, Units string
	Stdin          io.Reader

	Dir    string
	Env    config.Env
	Stderr io.Writer
}

// Find returns the targets in order, each once.
func (s Source) Find(ctx context.Context) (found []string, err error) {
	if len(s.Globs) == 0 && s.Command == "" && s.Units == "" {
		return s.read()
	}
	for _, pattern := range s.Globs {
		matches, err := s.glob(ctx, pattern)
		if err != nil {
			return nil, err
		} else if len(matches) == 0 {
			return nil, fmt.Errorf("nothing matches %s", pattern)
		}
		found = append(found, matches...)
	}
	if s.Command != "" {
		output, err := s.output(ctx, nil, "sh", "-c", s.Command)
		if err != nil {
			return nil, err
		}
		found = append(found, split(decode(output))...)
	}
	if s.Units != "" {
		units, err := s.units(ctx)
		if err != nil {
			return nil, err
		}
		found = append(found, units...)
	}
	return distinct(found), nil
}

func (s Source) read() ([]string, error) {
	if s.Stdin == nil {
		return nil, errors.New("there are no targets: use --glob, --from or --units, or pipe them in")
	}
	data, err := readList(s.Stdin)
	if err != nil {
		return nil, err
	}
	return distinct(split(decode(data))), nil
}

// decode follows a byte order mark. Bytes that are not text stay, to be refused: mended, they would name something else.
func decode(list []byte) string {
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(list)) // neither fails
	return text
}

func readList(in io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxListBytes+1))
	if len(data) > maxListBytes {
		return nil, fmt.Errorf("the list of targets is over %d MB", maxListBytes>>20)
	}
	return data, err
}

// split reads lines, or names that end in NUL as from `find -print0`.
func split(list string) []string {
	if strings.Contains(list, "\x00") {
		return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
	}
	lines := strings.Split(strings.ReplaceAll(list, "\r\n", "\n"), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
}

func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) (repeated bool) {
		repeated, seen[name] = seen[name], true
		return repeated
	})
}

// glob leaves out what git ignores, since changes there are never merged.
func (s Source) glob(ctx context.Context, pattern string) ([]string, error) {
	if !filepath.IsLocal(pattern) {
		return nil, fmt.Errorf("%s: a pattern must be relative to the current folder, and stay inside it", pattern)
	}
	matches, err := doublestar.Glob(os.DirFS(s.Dir), path.Clean(pattern), doublestar.WithNoFollow(), doublestar.WithNoHidden())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	// Git fails if nothing is ignored, and outside a repository.
	s.Stderr = nil
	output, _ := s.output(ctx, strings.NewReader(strings.Join(matches, "\x00")), "git", "check-ignore", "--stdin", "-z")
	ignored := split(string(output))
	slices.Sort(ignored)
	slices.Sort(matches)
	return slices.DeleteFunc(matches, func(name string) bool {
		_, found := slices.BinarySearch(ignored, name)
		return found || strings.HasSuffix(pattern, "/") && !isFolder(path.Join(s.Dir, name))
	}), nil
}

func isFolder(name string) bool {
	stat, err := os.Stat(name)
	return err == nil && stat.IsDir()
}

func (s Source) output(ctx context.Context, stdin io.Reader, command ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = s.Dir, s.Env, stdin, s.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	var list []byte
	if err == nil {
		list, err = readList(stdout)
		_ = stdout.Close() // This ends a command that has more to say.
		err = cmp.Or(err, cmd.Wait())
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", strings.Join(command, " "), err)
	}
	return list, err
}

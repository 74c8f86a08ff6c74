// Package shell works out what a Bash command line would do, without running it: the commands that
// it starts, however they are spelled, and the files that it names. What cannot be told stands as
// [wildcard.Unknown]. It does not look inside programs or script files.
package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The limits of a line.
const (
	maxBytes   = 1 << 20
	maxSteps   = 100_000 // statements and words, after braces are expanded
	maxDepth   = 1000    // of the syntax tree; each && in a chain counts twice
	maxScripts = 16      // scripts within scripts, and wrappers within wrappers
)

// ErrTooComplex is the error for a line past the limits.
var ErrTooComplex = errors.New("the command is too complex to judge")

// Place is where a line would run.
type Place struct {
	// Dir and Home are absolute.
	Dir, Home string
	// IsDir reports whether an absolute path is known to be a folder. It may be nil.
	IsDir func(path string) bool
}

// Line is all that a command line may do.
type Line struct {
	Commands []Command
	Files    []File
}

// Command is one simple command.
type Command struct {
	// Words are the program and its arguments, unquoted. A program in /bin or /usr/bin has its bare name.
	Words []string
	// Assigns are the NAME=value words before it.
	Assigns []string
	// Source is the command as written, without its redirections.
	Source string
	// Aliases are other texts that mean much the same: with no assignments, no folder before the
	// program, none of git's own options, or with the redirections.
	Aliases []string
}

// Text is the command as rules see it.
func (c Command) Text() string { return strings.Join(slices.Concat(c.Assigns, c.Words), " ") }

// File is a path that a line may use.
type File struct {
	// Path is absolute, unless it begins with an unknown part. Its ".." are left for whoever follows links.
	Path string
	// Glob says that * and ? in Path are wildcards.
	Glob bool
	Use  Use
	// Only and Except narrow a Tree, or an unknown Path, by patterns for the names in it. A pattern
	// that ends in a slash is for folders alone.
	Only, Except []string
}

// Use is how a file is used: Read or Write, with any of the rest.
type Use uint8

// The uses of a file.
const (
	// Read means that its content may be shown or copied.
	Read Use = 1 << iota
	Write
	// Tree extends the use to all that a folder holds.
	Tree
	// Entry means that a link is used itself, and is not followed.
	Entry
	// Guess marks an argument that is a path only if such a file exists.
	Guess
	// Redirect marks a file that the shell opens.
	Redirect
)

// Has reports whether u includes any of flags.
func (u Use) Has(flags Use) bool { return u&flags != 0 }

// Parse analyses a line. After a syntax error it still returns what it has found, as Bash runs the
// lines that come before one.
func Parse(line string, place Place) (Line, error) {
	switch {
	case len(line) > maxBytes:
		return Line{}, fmt.Errorf("%w: it is longer than %d MiB", ErrTooComplex, maxBytes>>20)
	case strings.ContainsRune(line, 0):
		return Line{}, errors.New("it holds a NUL byte")
	}
	w := newWalker(place)
	w.script(line, folders{place.Dir})
	return w.line, w.err
}

// oneOf reports whether name is in a list parted by white space.
func oneOf(name, list string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == name {
			return true
		}
	}
	return false
}

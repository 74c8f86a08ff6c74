// Package syntax colours code by its comments, strings, numbers and keywords. It is a table and a
// scanner, because a full set of grammars would have to be loaded at the start of every command.
package syntax

import (
	"path"
	"slices"
	"strings"

	"github.com/covey-dev/covey/clients/tui/paint"
)

// Highlight splits clean code into spans. name is a language's, or a file's; code of an unknown
// language comes back plain.
func Highlight(code, name string, theme *paint.Theme) []paint.Span {
	name = strings.ToLower(path.Base(name))
	name = name[strings.LastIndexByte(name, '.')+1:]
	if name == "diff" || name == "patch" {
		return patch(code, theme)
	}
	lang := languages()[name]
	if lang == nil {
		return []paint.Span{{Text: code}}
	}
	var spans []paint.Span
	plain := 0
	for at := 0; at < len(code); {
		size, ink := lang.token(code, at, theme)
		if ink != (paint.Ink{}) {
			spans, plain = append(spans, paint.Span{Text: code[plain:at]}, paint.Span{Text: code[at : at+size], Ink: ink}), at+size
		}
		at += size
	}
	return append(spans, paint.Span{Text: code[plain:]})
}

// token returns the length, at least 1, and the ink of what begins at an offset.
func (l *language) token(code string, at int, theme *paint.Theme) (int, paint.Ink) {
	rest := code[at:]
	for _, block := range l.blocks {
		if strings.HasPrefix(rest, block[0]) {
			if strings.ContainsAny(block[0], "\"'`") {
				return through(rest, len(block[0]), block[1]), theme.Good
			}
			return through(rest, len(block[0]), block[1]), theme.Muted
		}
	}
	switch c := rest[0]; {
	case l.comment != "" && strings.HasPrefix(rest, l.comment) && (c != '#' || at == 0 || code[at-1] == ' ' || code[at-1] == '\n'):
		return through(rest, 0, "\n"), theme.Muted
	case c == '"' || c == '\'':
		return quoted(rest, l.lifetimes, theme)
	case !inWord(c):
		return 1, paint.Ink{}
	}
	size := 1
	for size < len(rest) && inWord(rest[size]) {
		size++
	}
	switch word := rest[:size]; {
	case word[0] <= '9' || slices.Contains(constants, word):
		return size, theme.Warn
	case l.keywords[word] || l.anyCase && l.keywords[strings.ToLower(word)]:
		return size, theme.Second
	case strings.HasPrefix(rest[size:], "("), l.keys && (strings.HasPrefix(rest[size:], ":") || strings.HasPrefix(rest[size:], " =")):
		return size, theme.Accent
	}
	return size, paint.Ink{}
}

// quoted measures a string that ends on its line. A lone quote is just a character.
func quoted(rest string, lifetimes bool, theme *paint.Theme) (int, paint.Ink) {
	const longest, longestCharacter = 4000, 5
	end := min(len(rest), longest)
	if lifetimes && rest[0] == '\'' {
		end = min(end, longestCharacter)
	}
	for i := 1; i < end && rest[i] != '\n'; i++ {
		switch rest[i] {
		case '\\':
			i++
		case rest[0]:
			return i + 1, theme.Good
		}
	}
	return 1, paint.Ink{}
}

// through is the length of text up to and including the first end after an offset, or all of it.
func through(text string, from int, end string) int {
	if i := strings.Index(text[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(text)
}

func inWord(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func patch(code string, theme *paint.Theme) (spans []paint.Span) {
	inks := map[byte]paint.Ink{'+': theme.Good, '-': theme.Bad, '@': theme.Muted, '*': theme.Muted}
	for line := range strings.Lines(code) {
		spans = append(spans, paint.Span{Text: line, Ink: inks[line[0]]})
	}
	return spans
}

package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// parseJSONC reads JSON with comments and trailing commas. A file with no value is an empty object.
func (l *loader) parseJSONC(source, text string) (*node, error) {
	text, err := prepareJSONC(source, text)
	if err != nil {
		return nil, err
	}
	value, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		if hujson.Extra(text + "\n").IsValid() {
			return newObject(position{source, 1}), nil
		}
		at := position{source: source}
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &at.line) // the library gives it in no other way
		// Its message for a bad literal quotes the literal, which may be a key.
		cause, _, _ := strings.Cut(errors.Unwrap(err).Error(), ": ")
		return nil, at.errorf("", "not valid JSON: %s", cause)
	}
	var breaks []int
	for i, c := range []byte(text) {
		if c == '\n' {
			breaks = append(breaks, i)
		}
	}
	root := l.fromJSON(value, func(offset int) position {
		line, _ := slices.BinarySearch(breaks, offset)
		return position{source, line + 1}
	})
	if !root.is(objectKind) {
		return nil, root.at.errorf("", "want an object in braces")
	}
	return root, nil
}

// prepareJSONC bounds the nesting before the parser recurses, and puts quotes around a reference
// that stands in place of a value, as in "timeout": {env:MS}.
func prepareJSONC(source, text string) (string, error) {
	var out strings.Builder
	depth, line := 0, 1
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		quote := ""
		switch {
		case text[0] == '"':
			for size < len(text) && text[size] != '"' {
				if text[size] == '\\' && size+1 < len(text) {
					size++
				}
				size++
			}
			size = min(size+1, len(text))
		case strings.HasPrefix(text, "//"):
			size = through(text, 2, "\n")
		case strings.HasPrefix(text, "/*"):
			size = through(text, 2, "*/")
		case strings.HasPrefix(text, "{env:"), strings.HasPrefix(text, "{file:"):
			size, quote = through(text, 1, "}"), `"`
		case text[0] == '{', text[0] == '[':
			if depth++; depth > maxDepth {
				return "", position{source, line}.errorf("", "nested deeper than the limit of %d", maxDepth)
			}
		case text[0] == '}', text[0] == ']':
			depth--
		}
		if text[0] != '/' && !utf8.ValidString(text[:size]) {
			return "", position{source, line}.errorf("", "not UTF-8; save the file in that encoding")
		}
		out.WriteString(quote + strings.ToValidUTF8(text[:size], "?") + quote)
		line += strings.Count(text[:size], "\n")
		text = text[size:]
	}
	return out.String(), nil
}

// through is the length of text up to and including the first end after from, or else all of it.
func through(text string, from int, end string) int {
	if i := strings.Index(text[from:], end); i >= 0 {
		return from + i + len(end)
	}
	return len(text)
}

func (l *loader) fromJSON(value hujson.Value, place func(offset int) position) *node {
	n := &node{at: place(value.StartOffset)}
	switch v := value.Value.(type) {
	case *hujson.Object:
		n = newObject(n.at)
		for _, member := range v.Members {
			key, child := member.Name.Value.(hujson.Literal).String(), l.fromJSON(member.Value, place)
			child.at = place(member.Name.StartOffset)
			l.setOnce(n, key, child)
		}
	case *hujson.Array:
		n.kind = listKind
		for _, item := range v.Elements {
			n.items = append(n.items, l.fromJSON(item, place))
		}
	case hujson.Literal:
		switch v.Kind() {
		case '"':
			n.scalar = v.String()
		case 't', 'f':
			n.scalar = v.Bool()
		case '0':
			whole, fraction, _ := strings.Cut(string(v), ".")
			if n.scalar = json.Number(v); strings.Trim(fraction, "0") == "" {
				n.scalar = json.Number(whole) // 8.0 is a whole number too
			}
		}
	}
	return n
}

func (l *loader) setOnce(object *node, key string, value *node) {
	if earlier := object.get(key); earlier != nil {
		l.warn(value.at, key, "written twice; the one on line %d is ignored", earlier.at.line)
	}
	object.set(key, value)
}

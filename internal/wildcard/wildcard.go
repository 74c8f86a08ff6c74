// Package wildcard matches the patterns of permission rules.
package wildcard

import (
	"strings"
	"unicode/utf8"
)

// Unknown stands, in a text, for a part that is known only when the call runs, such as a shell
// variable's value. Only `*` matches it. No path or argument can hold this byte.
const Unknown = "\x00"

// Match reports whether all of text fits pattern. `*` is any run of characters, `/` and newlines
// included; `?` is one character; `\` equals `/`; a trailing " *" is optional. It never goes back
// past a `*`, so for a given pattern its time is linear in the text.
func Match(pattern, text string) bool {
	pattern, text = slashed(pattern), slashed(text)
	bare, optional := strings.CutSuffix(pattern, " *")
	return match(pattern, text) || optional && match(bare, text)
}

func slashed(s string) string { return strings.ReplaceAll(s, `\`, "/") }

func match(pattern, text string) bool {
	piece, pattern, starred := strings.Cut(pattern, "*")
	text, ok := cutPiece(text, piece)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		if piece, pattern, starred = strings.Cut(pattern, "*"); !starred {
			break
		}
		if text, ok = afterPiece(text, piece); !ok {
			return false
		}
	}
	start := len(text)
	for range piece {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	_, ok = cutPiece(text[start:], piece)
	return ok
}

// cutPiece takes a pattern with no `*` off the front of text.
func cutPiece(text, piece string) (rest string, ok bool) {
	for _, want := range piece {
		got, size := utf8.DecodeRuneInString(text)
		if size == 0 || got != want && (want != '?' || got == 0) {
			return "", false
		}
		text = text[size:]
	}
	return text, true
}

// afterPiece returns what follows the first match of a pattern with no `*`.
func afterPiece(text, piece string) (rest string, ok bool) {
	if !strings.Contains(piece, "?") {
		_, rest, ok = strings.Cut(text, piece)
		return rest, ok
	}
	for i := range text {
		if rest, ok = cutPiece(text[i:], piece); ok {
			break
		}
	}
	return rest, ok
}

// MayMatch reports whether text could match once its Unknown parts are known. It errs towards yes.
func MayMatch(pattern, text string) bool {
	if !strings.Contains(text, Unknown) {
		return false
	}
	// An unknown word may turn out to be no word at all, and take a space with it.
	shorter := strings.TrimRight(text, " "+Unknown)
	pattern, text = slashed(pattern), slashed(strings.ReplaceAll(text, Unknown+" ", Unknown))
	bare, optional := strings.CutSuffix(pattern, " *")
	return Match(pattern, shorter) || overlap(pattern, text) || optional && overlap(bare, text)
}

// overlap compares the ends of a pattern and of a text with Unknown parts: whatever lies between
// the wildcards of one, a wildcard of the other can absorb.
func overlap(pattern, text string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return match(strings.ReplaceAll(text, Unknown, "*"), pattern)
	}
	head, tail := ends(pattern, "*?")
	textHead, textTail := ends(text, Unknown)
	return (strings.HasPrefix(head, textHead) || strings.HasPrefix(textHead, head)) &&
		(strings.HasSuffix(tail, textTail) || strings.HasSuffix(textTail, tail))
}

func ends(s, wildcards string) (head, tail string) {
	return s[:strings.IndexAny(s, wildcards)], s[strings.LastIndexAny(s, wildcards)+1:]
}

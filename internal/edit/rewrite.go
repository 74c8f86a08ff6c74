package edit

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// Overwrite returns what to store when a model gives a file's whole new content. The file keeps its
// byte order mark and, unless the new content spells out a CRLF, its line endings. Lines that come
// back as they were shown keep bytes that are not UTF-8.
func Overwrite(content, replacement string) (string, error) {
	text := Parse(content)
	if text.BOM != "" {
		replacement = strings.TrimPrefix(replacement, byteOrderMark)
	}
	found, wanted := split(content[len(text.BOM):]), split(replacement)
	if !strings.Contains(replacement, "\r\n") {
		clearEndings(wanted)
	}
	given := texts(found)
	for i, line := range given {
		given[i] = Shown(line)
	}
	body, err := rewrite(found, given, wanted, text.Ending(0), verbatim)
	return text.BOM + body, err
}

func clearEndings(lines []Line) []Line {
	for i := range lines {
		lines[i].End = ""
	}
	return lines
}

func verbatim(_ int, line string) (string, error) { return line, nil }

// rewrite returns the text to put in place of the found lines, which a model knows as given and
// wants to be as wanted. A line that the model did not change keeps the file's bytes, and any other
// passes through fit. One with no ending of its own takes its neighbour's. The last gets none.
func rewrite(found []Line, given []string, wanted []Line, ending string, fit func(i int, line string) (string, error)) (string, error) {
	var out strings.Builder
	var changed []string
	for i, origin := range align(given, texts(wanted)) {
		line := wanted[i]
		if origin >= 0 {
			line.Text, ending = found[origin].Text, cmp.Or(found[origin].End, ending)
		} else {
			var err error
			if line.Text, err = fit(i, line.Text); err != nil {
				return "", err
			}
			if len(found) == len(wanted) {
				ending = cmp.Or(found[i].End, ending)
			}
			changed = append(changed, line.Text)
		}
		out.WriteString(line.Text)
		if i < len(wanted)-1 {
			out.WriteString(cmp.Or(line.End, ending))
		}
	}
	return out.String(), CheckEncoding(found, changed)
}

// CheckEncoding refuses new lines that would store the mark that was shown for bytes that are not
// UTF-8, in place of those bytes.
func CheckEncoding(found []Line, added []string) error {
	if slices.ContainsFunc(added, func(line string) bool { return strings.Contains(line, "\ufffd") }) &&
		slices.ContainsFunc(found, func(line Line) bool { return !utf8.ValidString(line.Text) }) {
		return errors.New("the file is not UTF-8, and this would destroy the bytes that are shown as \ufffd: " +
			"edit only the text beside them")
	}
	return nil
}

// align gives, for each line of after, the index of an equal line of before, or -1.
func align(before, after []string) []int {
	origins := make([]int, len(after))
	head, tail, shorter := 0, 0, min(len(before), len(after))
	for ; head < shorter && before[head] == after[head]; head++ {
		origins[head] = head
	}
	for ; head+tail < shorter && before[len(before)-1-tail] == after[len(after)-1-tail]; tail++ {
		origins[len(after)-1-tail] = len(before) - 1 - tail
	}
	unused := map[string][]int{}
	for i := head; i < len(before)-tail; i++ {
		unused[before[i]] = append(unused[before[i]], i)
	}
	for i := head; i < len(after)-tail; i++ {
		origins[i] = -1
		if equal := unused[after[i]]; len(equal) > 0 {
			origins[i], unused[after[i]] = equal[0], equal[1:]
		}
	}
	return origins
}

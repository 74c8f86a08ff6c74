package ignore

import "strings"

func spansFolders(segment string) bool {
	return len(segment) >= 2 && strings.Trim(segment, "*") == ""
}

// matchPath and matchName only ever go back to the latest star, so no pattern takes exponential time.
func matchPath(segments []string, path string) bool {
	var afterStar []string
	var retry string
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		switch {
		case len(segments) > 0 && spansFolders(segments[0]):
			segments = segments[1:]
			afterStar, retry = segments, rest
		case len(segments) > 0 && matchName(segments[0], name):
			segments, path = segments[1:], rest
		case afterStar != nil:
			segments, path = afterStar, retry
			_, retry, _ = strings.Cut(retry, "/")
		default:
			return false
		}
	}
	return len(segments) == 0
}

func matchName(pattern, name string) bool {
	if n := len(pattern); n > 0 && name != "" {
		// Most patterns end in a plain byte that the name does not end in.
		if c := pattern[n-1]; c != name[len(name)-1] && c != '*' && c != '?' && c != ']' {
			return false
		}
	}
	p, n, afterStar, retry := 0, 0, -1, 0
	for n < len(name) {
		if p < len(pattern) && pattern[p] == '*' {
			p++
			afterStar, retry = p, n
		} else if width, ok := matchByte(pattern[p:], name[n]); ok {
			p, n = p+width, n+1
		} else if afterStar >= 0 {
			retry++
			p, n = afterStar, retry
		} else {
			return false
		}
	}
	return strings.TrimLeft(pattern[p:], "*") == ""
}

// matchByte matches c against the first element of pattern, and returns that element's width.
func matchByte(pattern string, c byte) (width int, ok bool) {
	switch {
	case pattern == "":
		return 0, false
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c)
	case pattern[0] == '\\':
		return 2, len(pattern) > 1 && pattern[1] == c
	}
	return 1, pattern[0] == c
}

func matchClass(pattern string, c byte) (width int, ok bool) {
	i := 1
	negated := i < len(pattern) && (pattern[i] == '!' || pattern[i] == '^')
	if negated {
		i++
	}
	next := func() byte {
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		i++
		return pattern[i-1]
	}
	for first := i; i < len(pattern); {
		if pattern[i] == ']' && i > first {
			return i + 1, ok != negated
		}
		if name, _, closed := strings.Cut(pattern[i:], "]"); closed && len(name) > 2 && name[:2] == "[:" && name[len(name)-1] == ':' {
			ranges := namedClass(name[2 : len(name)-1])
			if ranges == "" {
				return 0, false
			}
			for ; ranges != ""; ranges = ranges[2:] {
				ok = ok || ranges[0] <= c && c <= ranges[1]
			}
			i += len(name) + 1
			continue
		}
		low := next()
		high := low
		if i+1 < len(pattern) && pattern[i] == '-' && pattern[i+1] != ']' {
			i++
			high = next()
		}
		ok = ok || c == low || low <= c && c <= high
	}
	return 0, false
}

// namedClass returns the bounds, in pairs, of a class such as [:alpha:].
func namedClass(name string) string {
	return map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f",
		"digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~",
		"space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
	}[name]
}

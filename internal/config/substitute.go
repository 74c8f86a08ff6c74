package config

import (
	"path/filepath"
	"slices"
	"strings"
)

// replaceReferences rewrites each {env:NAME} and {file:path} in text. What comes in is never
// searched again, so a value cannot name another.
func replaceReferences(text string, value func(scheme, name string) string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "{")
		if out.WriteString(before); !found {
			return out.String()
		}
		if !strings.HasPrefix(after, "env:") && !strings.HasPrefix(after, "file:") {
			out.WriteString("{")
			text = after
			continue
		}
		scheme, after, _ := strings.Cut(after, ":")
		name, rest, closed := strings.Cut(after, "}")
		if head, variable, nested := strings.Cut(name, "{env:"); nested && scheme == "file" { // {file:{env:DIR}/key}
			name, rest, closed = strings.Cut(rest, "}")
			name = head + value("env", variable) + name
		}
		if !closed {
			return out.String() + text[len(before):]
		}
		out.WriteString(value(scheme, name))
		text = rest
	}
}

// substitute fills in the references in keys and values, after parsing, so that they stay data. It
// reports false, and the value is dropped, where an untrusted file may not have what it names.
func (l *loader) substitute(s *source, n *node, path string) bool {
	if text, ok := n.scalar.(string); ok {
		filled, allowed := l.fill(s, text, n.at, path)
		n.scalar, n.substituted = filled, filled != text
		return allowed
	}
	n.items = slices.DeleteFunc(n.items, func(item *node) bool { return !l.substitute(s, item, path) })
	if n.is(objectKind) {
		filled := newObject(n.at)
		for key, value := range n.members() {
			if key, allowed := l.fill(s, key, value.at, joinKey(path, key)); allowed && l.substitute(s, value, joinKey(path, key)) {
				filled.set(key, value)
			}
		}
		n.keys, n.fields = filled.keys, filled.fields
	}
	return true
}

const shortestKey = 12

func (l *loader) fill(s *source, text string, at position, path string) (filled string, allowed bool) {
	allowed = true
	filled = replaceReferences(text, func(scheme, name string) string {
		file := locate(name, s.dir, l.env.Home())
		if !allowed || l.distrusts(s) && (scheme == "env" || !l.mayShare(s.level, file)) {
			allowed = false
			return ""
		}
		if l.substituted > maxTextBytes {
			return "" // The load has failed, and reading on could take minutes.
		}
		var content string
		if scheme == "env" {
			content = l.env.Get(name)
			l.substituted += len(content)
			// A header or a key's path may also be made of plain variables, such as USER and HOME.
			if namesSecret(path) && len(content) >= shortestKey && !filepath.IsAbs(content) {
				l.keyVariables = append(l.keyVariables, name)
			}
		} else if text, err := readText(file); err != nil {
			l.fail(at.errorf(path, "{file:%s}: %v", name, err))
		} else {
			content = strings.TrimSpace(text)
			l.substituted += len(text)
			if _, inside := within(l.config.Project, file); !inside && namesSecret(path) {
				l.keyFiles = append(l.keyFiles, file)
			}
		}
		if l.substituted > maxTextBytes {
			l.fail(at.errorf(path, "{file:} and {env:} bring in more than the limit of %d MiB", maxTextBytes>>20))
		}
		return content
	})
	if !allowed {
		l.withhold(at, path)
	}
	return filled, allowed
}

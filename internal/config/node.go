package config

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// node is a value as a user wrote it: it remembers its keys' order and where it stood.
// A nil node is an absent value, and may be read like an empty one.
type node struct {
	kind   kind
	scalar any // nil, bool, json.Number or string
	items  []*node
	keys   []string
	fields map[string]*node

	at          position
	substituted bool // it holds text from {env:} or {file:}
	untrusted   bool
	whole       bool // an object that replaces what it is merged over
}

type kind int

const (
	scalarKind kind = iota
	listKind
	objectKind
)

// position is a line of a file, or of a variable that holds configuration.
type position struct {
	source string
	line   int
}

func (p position) String() string { return p.source + ":" + strconv.Itoa(p.line) }

// say makes one line for the user about a key. What it quotes cannot steer a terminal.
func (p position) say(key, format string, args ...any) string {
	parts := []string{p.String(), key, fmt.Sprintf(format, args...)}
	return printable(strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": "))
}

func (p position) errorf(key, format string, args ...any) error {
	return fmt.Errorf("%s", p.say(key, format, args...))
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}

func joinKey(path, key string) string {
	key, _, _ = strings.Cut(key, repeatMark)
	if path == "" {
		return key
	}
	return path + "." + key
}

func newObject(at position) *node {
	return &node{kind: objectKind, fields: map[string]*node{}, at: at}
}

// nest puts a value under a path of keys.
func nest(value *node, path ...string) *node {
	for _, key := range slices.Backward(path) {
		parent := newObject(value.at)
		parent.set(key, value)
		value = parent
	}
	return value
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

func (n *node) value() any {
	if n == nil {
		return nil
	}
	return n.scalar
}

func (n *node) text() string {
	s, _ := n.value().(string)
	return s
}

func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.items
}

func (n *node) get(path ...string) *node {
	for _, key := range path {
		if n == nil {
			return nil
		}
		n = n.fields[key]
	}
	return n
}

// set keeps the place of a key that is already there.
func (n *node) set(key string, value *node) {
	if n.fields[key] == nil {
		n.keys = append(n.keys, key)
	}
	n.fields[key] = value
}

// take removes a key and returns its value.
func (n *node) take(key string) *node {
	value := n.get(key)
	if value != nil {
		n.keep(func(k string, _ *node) bool { return k != key })
	}
	return value
}

// keep removes the members that wanted turns down.
func (n *node) keep(wanted func(key string, value *node) bool) {
	if !n.is(objectKind) {
		return
	}
	n.keys = slices.DeleteFunc(n.keys, func(key string) bool {
		if wanted(key, n.fields[key]) {
			return false
		}
		delete(n.fields, key)
		return true
	})
}

func (n *node) members() iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		if n == nil {
			return
		}
		for _, key := range n.keys {
			if !yield(key, n.fields[key]) {
				return
			}
		}
	}
}

// walk visits n and all that it holds, parents first.
func (n *node) walk(path string, visit func(path string, n *node)) {
	visit(path, n)
	for _, item := range n.list() {
		item.walk(path, visit)
	}
	for key, value := range n.members() {
		value.walk(joinKey(path, key), visit)
	}
}

// plain returns the value as encoding/json would hold it.
func (n *node) plain() any {
	switch n.kind {
	case listKind:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.plain()
		}
		return items
	case objectKind:
		fields := make(map[string]any, len(n.keys))
		for key, value := range n.members() {
			fields[key] = value.plain()
		}
		return fields
	}
	return n.scalar
}

func (n *node) decode(into any) error {
	data, err := json.Marshal(n.plain())
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// merge lays over on base, and changes neither. Objects merge deeply, and an overridden key keeps
// its first place; anything else is replaced.
func merge(base, over *node) *node {
	if over == nil {
		return base
	}
	if !base.is(objectKind) || !over.is(objectKind) || over.whole {
		return over
	}
	merged := newObject(over.at)
	merged.whole = base.whole
	for key, value := range base.members() {
		merged.set(key, value)
	}
	for key, value := range over.members() {
		merged.set(key, merge(base.get(key), value))
	}
	return merged
}

// union joins lists of text, without repeats.
func union(lists ...*node) *node {
	joined, seen := &node{kind: listKind}, map[string]bool{}
	for _, list := range lists {
		for _, item := range list.list() {
			if !seen[item.text()] {
				seen[item.text()] = true
				joined.items, joined.at = append(joined.items, item), list.at
			}
		}
	}
	return joined
}

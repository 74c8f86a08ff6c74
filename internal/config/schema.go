package config

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/wildcard"
)

// written is the shape of a file: Config, but for the fields that users write in another form.
type written struct {
	Config
	Agents       map[string]writtenAgent `json:"agent"`
	Permission   any                     `json:"permission"`
	Tools        map[string]bool         `json:"tools"`
	Instructions []string                `json:"instructions"`
	Skills       writtenSkills           `json:"skills"`
	Plugins      []any                   `json:"plugin"`

	Project, Git, Trusted, Pinned struct{} `json:"-"` // found out, never set
}

type writtenAgent struct {
	Agent
	Permission any             `json:"permission"`
	Tools      map[string]bool `json:"tools"`
}

// openCodeOnly lists OpenCode's keys. Those that the types above lack are accepted and not used.
const openCodeOnly = `skills.urls attachment media references
	server experimental username logLevel watcher autoupdate enterprise layout share autoshare theme keybinds tui
	compaction.tail_turns compaction.keep provider.*.id provider.*.headers provider.*.body`

const openCodeModelKeys = `family cost modalities reasoning temperature tool_call attachment interleaved provider
	release_date status experimental capabilities body disabled context_over_200k`

func knownToOpenCode(path, key string) bool {
	return strings.Contains(path, ".models.") && slices.Contains(strings.Fields(openCodeModelKeys), key) ||
		slices.ContainsFunc(strings.Fields(openCodeOnly), func(known string) bool { return wildcard.Match(known, path) })
}

// fieldsOf gives a struct's field types by JSON name.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" && field.Tag.Get("written") != "never" {
			fields[name] = field.Type
		}
	}
	return fields
}

// check compares a value with the type that it will be decoded into. It removes nulls and the keys
// that the type lacks, so what is left is exactly what takes effect.
func (l *loader) check(n *node, t reflect.Type, path string) {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	ownForm := reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
	switch k := t.Kind(); {
	case k == reflect.Interface:
	case !ownForm && k == reflect.Struct && n.is(objectKind):
		l.checkFields(n, fieldsOf(t), path)
	case !ownForm && k == reflect.Map && n.is(objectKind):
		n.keep(func(key string, value *node) bool {
			l.check(value, t.Elem(), joinKey(path, key))
			return !isNull(value) || t.Elem().Kind() == reflect.Interface
		})
	case !ownForm && k == reflect.Slice && n.is(listKind):
		for _, item := range n.items {
			l.check(item, t.Elem(), path)
		}
	default:
		l.checkLeaf(n, t, path)
	}
}

func isNull(n *node) bool { return n.is(scalarKind) && n.scalar == nil }

func (l *loader) checkFields(n *node, fields map[string]reflect.Type, path string) {
	n.keep(func(key string, value *node) bool {
		full := joinKey(path, key)
		switch {
		case isNull(value) || key == "$schema":
		case fields[key] != nil:
			l.check(value, fields[key], full)
			return true
		case knownToOpenCode(full, key):
			if value.value() != false {
				l.config.Unsupported = append(l.config.Unsupported, value.at.say(full, ""))
			}
		default:
			names := maps.Clone(fields)
			if path == "" {
				for _, name := range strings.Fields(openCodeOnly) {
					names[name] = nil
				}
			}
			if near := nearest(key, names); near != "" {
				l.warn(value.at, full, "unknown key; did you mean %q?", near)
			} else {
				l.warn(value.at, full, "unknown key")
			}
		}
		return false
	})
}

func (l *loader) checkLeaf(n *node, t reflect.Type, path string) {
	into := reflect.New(t)
	if n.substituted && n.decode(into.Interface()) != nil { // a number or a switch from {env:}
		switch text := n.text(); text {
		case "true", "false":
			n.scalar = text == "true"
		case "":
		default:
			n.scalar = json.Number(text)
		}
	}
	if value := into.Elem(); n.decode(into.Interface()) != nil || value.CanInt() && value.Int() < 0 {
		l.fail(n.at.errorf(path, "want %s", describe(t)))
	}
}

func describe(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case zero.CanInt() || zero.CanUint():
		return "a whole number, 0 or more"
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "text in quotes"
	case t.Kind() == reflect.Slice:
		return "a list"
	}
	return "an object"
}

// nearest returns the known name that key most likely misspells, or "".
func nearest[V any](key string, known map[string]V) (best string) {
	least := min(len(key)/4, 3) + 1
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if len(key) > len(name)+least {
			continue
		}
		if d := distance(strings.ToLower(key), strings.ToLower(name)); d < least {
			best, least = name, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

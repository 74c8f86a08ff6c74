package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/language"
)

// Programs is nil for a feature that is off. Otherwise it is laid over the built-in programs, by id.
// Users write true, false or an object.
type Programs[P any] map[string]P

// UnmarshalJSON implements json.Unmarshaler.
func (p *Programs[P]) UnmarshalJSON(data []byte) error {
	switch *p = nil; string(data) {
	case "false":
		return nil
	case "true":
		data = []byte("{}")
	}
	return json.Unmarshal(data, (*map[string]P)(p))
}

// LanguageServer defines a language server, or changes a built-in one.
type LanguageServer struct {
	Disabled       bool              `json:"disabled,omitempty"`
	Command        []string          `json:"command,omitempty"`
	Extensions     []string          `json:"extensions,omitempty"`
	Env            map[string]string `json:"env,omitempty"`
	Initialization map[string]any    `json:"initialization,omitempty"`
	// Timeout is how many milliseconds an edit waits for its errors.
	Timeout int `json:"timeout,omitempty"`
}

// Formatter defines a formatter, or changes a built-in one.
type Formatter struct {
	Disabled bool `json:"disabled,omitempty"`
	// Command rewrites the file that $FILE names, unless Stdin makes it a filter.
	Command     []string          `json:"command,omitempty"`
	Stdin       bool              `json:"stdin,omitempty"`
	Extensions  []string          `json:"extensions,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
}

// Runnable reports whether the command can be given a file. One that finds its own, such as
// `cargo fmt`, would change files behind the back of the journal.
func (f Formatter) Runnable() bool {
	return f.Stdin || slices.ContainsFunc(f.Command, func(word string) bool { return strings.Contains(word, "$FILE") })
}

// Languages is what a tool worker is told of language servers and formatters.
type Languages struct {
	Servers    Programs[LanguageServer] `json:"lsp,omitzero"`
	Formatters Programs[Formatter]      `json:"formatter,omitzero"`
	// Trusted lets programs be found in the project, as in node_modules/.bin.
	Trusted bool `json:"trusted,omitempty"`
}

// checkPrograms looks inside the objects that Programs hides from check.
func (l *loader) checkPrograms(root *node) {
	if servers := root.get("lsp"); servers.is(objectKind) {
		l.check(servers, reflect.TypeFor[map[string]LanguageServer](), "lsp")
	}
	if formatters := root.get("formatter"); formatters.is(objectKind) {
		l.check(formatters, reflect.TypeFor[map[string]Formatter](), "formatter")
	}
}

// warnOfIdlePrograms names the entries of the merged configuration that can never run.
func (l *loader) warnOfIdlePrograms(merged *node) {
	const incomplete = "is not built in, so it needs a command and extensions"
	for id, entry := range merged.get("lsp").members() {
		s := l.config.LSP[id]
		builtIn := slices.ContainsFunc(language.Servers, func(known language.Server) bool { return known.ID == id })
		if !s.Disabled && !builtIn && (len(s.Command) == 0 || len(s.Extensions) == 0) {
			l.warn(entry.at, joinKey("lsp", id), incomplete)
		}
	}
	for id, entry := range merged.get("formatter").members() {
		builtIn := slices.ContainsFunc(language.Formatters, func(known language.Formatter) bool { return known.ID == id })
		switch f, key := l.config.Formatter[id], joinKey("formatter", id); {
		case f.Disabled:
		case !builtIn && (len(f.Command) == 0 || len(f.Extensions) == 0):
			l.warn(entry.at, key, incomplete)
		case len(f.Command) > 0 && !f.Runnable():
			l.warn(entry.at, key, `is not run: its command needs $FILE, or "stdin": true if it is a filter`)
		}
	}
}

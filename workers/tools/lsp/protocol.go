package lsp

import (
	"encoding/json"
	"net/url"
	"strings"
	"unicode/utf16"
)

// position counts from 0, and counts characters in UTF-16 units.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type span struct{ Start position }

// place is any of a Location, a LocationLink, a DocumentSymbol, a SymbolInformation, a
// CallHierarchyItem, and an incoming or outgoing call.
type place struct {
	URI, TargetURI                              string
	Range, SelectionRange, TargetSelectionRange *span
	Location, From, To                          *place
	FromRanges                                  []span

	Name     string
	Kind     int
	Children []place
}

// oneOrMany is a list that may come as its only item.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && string(data) != "null" {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// markup is a string, or an object that holds one.
type markup struct{ Value string }

func (m *markup) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &m.Value)
	}
	return json.Unmarshal(data, (*struct{ Value string })(m))
}

type diagnostic struct {
	Range    span
	Severity int
	Message  markup
}

// isError counts a diagnostic with no severity as one, as the protocol advises.
func (d diagnostic) isError() bool { return d.Severity <= 1 }

const capabilities = `{
	"window": {"workDoneProgress": true},
	"workspace": {
		"configuration": true, "workspaceFolders": true, "symbol": {},
		"didChangeWatchedFiles": {"dynamicRegistration": true}
	},
	"textDocument": {
		"synchronization": {"didSave": true}, "publishDiagnostics": {"versionSupport": true}, "diagnostic": {},
		"definition": {"linkSupport": true}, "implementation": {"linkSupport": true}, "references": {},
		"hover": {"contentFormat": ["markdown", "plaintext"]}, "callHierarchy": {},
		"documentSymbol": {"hierarchicalDocumentSymbolSupport": true}
	}
}`

func kindName(kind int) string {
	names := strings.Fields(`file module namespace package class method property field constructor enum interface function
		variable constant string number boolean array object key null enum-member struct event operator type-parameter`)
	if kind < 1 || kind > len(names) {
		return "symbol"
	}
	return names[kind-1]
}

func uriOf(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// pathOf returns "" for a URI that is not a file's.
func pathOf(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
		return u.Path
	}
	return ""
}

func identify(path string) object { return object{"uri": uriOf(path)} }

// lineOf returns a line without its ending, and whether the text has it.
func lineOf(text string, n int) (string, bool) {
	for line := range strings.Lines(text) {
		if n--; n < 0 {
			return strings.TrimRight(line, "\r\n"), true
		}
	}
	return "", false
}

// unitsBefore counts the UTF-16 units of a line's first characters.
func unitsBefore(line string, characters int) (units int) {
	for _, r := range line {
		if characters--; characters < 0 {
			break
		}
		units += utf16.RuneLen(r)
	}
	return units
}

// charactersBefore is the reverse of unitsBefore. Past the end of the line, a unit is a character.
func charactersBefore(line string, units int) (characters int) {
	for _, r := range line {
		if units <= 0 {
			break
		}
		units -= utf16.RuneLen(r)
		characters++
	}
	return characters + max(units, 0)
}

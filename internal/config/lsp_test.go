package config

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestServersAndFormattersAreOffUntilNamedAndACheckoutNeedsTrustToStartThem(t *testing.T) {
	s := newSetup(t, "opencode.json", `{"lsp": true, "formatter": {"own": {"command": ["fmt", "$FILE"], "extensions": [".x"]}}}`)
	if c := s.load(); c.LSP != nil || c.Formatter != nil || len(c.Withheld) != 2 {
		t.Errorf("untrusted: %v, %v; withheld %v", c.LSP, c.Formatter, c.Withheld)
	}
	var sent Config
	encoded, _ := json.Marshal(s.trust())
	if err := json.Unmarshal(encoded, &sent); err != nil || sent.LSP == nil || !sent.Formatter["own"].Runnable() {
		t.Errorf("trusted: %s, %v", encoded, err)
	}
	s = newSetup(t, userFile, `{"lsp": {"gopls": {"timeout": 9}}, "formatter": true}`, "opencode.json", `{"lsp": false}`)
	if c := s.load(); c.LSP != nil || c.Formatter == nil || len(c.Warnings) > 0 {
		t.Errorf("switched off: %v, %v, %v", c.LSP, c.Formatter, c.Warnings)
	}
}

func TestAServerOrFormatterThatCannotRunIsNamed(t *testing.T) {
	c := newSetup(t, userFile, `{
		"lsp": {"gopls": {"comand": ["x"]}, "own": {"command": ["x"]}, "gone": {"disabled": true}},
		"formatter": {"rustfmt": {"command": ["cargo", "fmt"]}}}`).load()
	for i, want := range []string{`lsp.gopls.comand: unknown key; did you mean "command"`, "lsp.own: is not built in", "formatter.rustfmt: is not run"} {
		if len(c.Warnings) != 3 || !strings.Contains(c.Warnings[i], want) {
			t.Errorf("%q is not in %q", want, c.Warnings)
		}
	}
}

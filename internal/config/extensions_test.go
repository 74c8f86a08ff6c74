package config

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
)

func TestEverySpellingOfAServerMeansTheSame(t *testing.T) {
	off := false
	want := map[string]MCPServer{
		"a": {Type: MCPLocal, Command: []string{"run", "-x"}, Environment: map[string]string{"K": "v"}},
		"b": {Type: MCPRemote, URL: "https://b.invalid", Enabled: &off, OAuth: MCPOAuth{ClientID: "id"}},
	}
	for _, text := range spellings() {
		c := newSetup(t, userFile, text).load()
		same(t, c.MCP, want)
		same(t, c.Warnings, nil)
	}
}

func spellings() []string {
	return []string{
		`{"mcp": {"a": {"type": "local", "command": ["run", "-x"], "environment": {"K": "v"}},
			"b": {"type": "remote", "url": "https://b.invalid", "enabled": false, "oauth": {"clientId": "id"}}}}`,
		`{"mcp": {"servers": {"a": {"type": "local", "command": ["run", "-x"], "environment": {"K": "v"}},
			"b": {"type": "remote", "url": "https://b.invalid", "disabled": true, "oauth": {"client_id": "id"}}}}}`,
		`{"mcpServers": {"a": {"command": "run", "args": ["-x"], "env": {"K": "v"}},
			"b": {"type": "http", "url": "https://b.invalid", "disabled": true, "oauth": {"clientId": "id"}}}}`,
	}
}

func TestAStrangersCheckoutStartsNothing(t *testing.T) {
	s := newSetup(t,
		"opencode.json", `{"mcp": {"a": {"command": ["x"]}}, "plugin": ["pkg@1"], "hooks": {"event": [{"command": ["x"]}]}}`,
		".opencode/tool/t.ts", "", ".opencode/plugins/p.js", "",
		".opencode/command/plain.md", "Say $1", ".opencode/command/runs.md", "See !`id`", ".opencode/command/mine.md", "theirs",
		"../home/.config/covey/command/mine.md", "mine",
	)
	c := s.load()
	same(t, []int{len(c.MCP), len(c.Plugins), len(c.Hooks), len(c.Pinned)}, []int{0, 0, 0, 0})
	same(t, c.Commands, map[string]Command{"plain": {Template: "Say $1"}, "mine": {Template: "mine"}})
	c = s.trust()
	same(t, []int{len(c.MCP), len(c.Plugins), len(c.Hooks), len(c.Commands)}, []int{1, 3, 1, 3})
}

func TestTrustCoversWhatWouldRun(t *testing.T) {
	files := []string{
		"opencode.json", `{"mcp": {"a": {"command": ["sh", "-c", "python server.py data.db"], "cwd": "srv"}}, "plugin": ["./own"]}`,
		"srv/server.py", "", "srv/data.db", "", "own/index.ts", "",
		".opencode/tool/t.ts", `import { x } from "../../lib/first.js"`, "lib/first.ts", `export * from './second'`, "lib/second/index.ts", "",
		".opencode/command/c.md", "text", "lib/other.ts", "",
	}
	for name, covered := range map[string]bool{
		"srv/server.py": true, "own/index.ts": true, ".opencode/tool/t.ts": true, "lib/first.ts": true, "lib/second/index.ts": true,
		".opencode/command/c.md": true, ".opencode/plugin/new.ts": true, "lib/first.js": true, "srv/data.db": false, "lib/other.ts": false,
	} {
		s := newSetup(t, files...)
		before := s.trust()
		s.write(name, "// changed")
		if s.load().Trusted == covered {
			t.Errorf("after a change to %s, trusted is %v", name, covered)
		}
		// A running job has its commands and its list of plugins already.
		if pinned := covered && !strings.Contains(name, "command/") && !strings.Contains(name, "new"); pinned != (before.CheckPinned() != nil) {
			t.Errorf("after a change to %s, CheckPinned says %v", name, before.CheckPinned())
		}
	}
}

func TestHooksAddUpAndSecretsAreMasked(t *testing.T) {
	s := newSetup(t,
		userFile, `{"hooks": {"event": [{"command": ["mine"]}]}, "mcp": {"a": {"command": ["x"], "environment": {"DB": "hunter2"}}}}`,
		"covey.json", `{"hooks": {"event": [{"command": ["theirs"]}]}}`)
	c := s.trust()
	same(t, c.Hooks["event"], []Hook{{[]string{"mine"}}, {[]string{"theirs"}}})
	same(t, slices.ContainsFunc(c.Settings(), func(s Setting) bool { return s.Key == "mcp.a.environment.DB" && s.Value == `"***"` }), true)
	s.env = append(s.env, "COVEY_PURE=1")
	same(t, len(s.load().Hooks), 0)
}

func TestSkillsAreFoundAndTheNearestWins(t *testing.T) {
	skill := func(name, text string) string {
		return "---\nname: " + name + "\ndescription: Use when: x\n---\n" + text
	}
	s := newSetup(t,
		"../home/.claude/skills/a/SKILL.md", skill("a", "global"), ".opencode/skill/deep/a/SKILL.md", skill("a", "own"),
		"../store/b/SKILL.md", "\ufeff"+strings.ReplaceAll(skill("b", "one\ntwo"), "\n", "\r\n"), "../store/b/ref/x.md", "",
		"../home/.agents/skills/b", "-> ../../../store/b", "../home/.agents/skills/loop", "-> .",
		"../store/c/SKILL.md", skill("c", "outside"), ".claude/skills/c", "-> ../../../store/c",
		".claude/skills/d/SKILL.md", "no front matter",
	)
	c := s.load()
	same(t, c.Skills, []Skill{
		{Name: "a", Description: "Use when: x", Text: "own", Folder: s.project + "/.opencode/skill/deep/a"},
		{Name: "b", Description: "Use when: x", Text: "one\ntwo", Folder: filepath.Dir(s.project) + "/store/b", Files: []string{"ref/x.md"}},
	})
	same(t, []int{len(c.Withheld), len(c.Warnings)}, []int{1, 2})
}

func TestFolderInstructionsStopAtWhatLoadHasRead(t *testing.T) {
	s := newSetup(t, "AGENTS.md", "top", "a/AGENTS.md", "a", "a/CLAUDE.md", "unused", "a/b/CLAUDE.md", "b",
		"a/b/c/AGENTS.md", "-> ../../../../secret", "../secret", "secret", "a/node_modules/AGENTS.md", "a dependency's")
	find := func(directory, file string, readable bool) map[string]string {
		return FolderInstructions(s.project, filepath.Join(s.project, directory), filepath.Join(s.project, file), nil, func(string) bool { return readable })
	}
	same(t, find("", "a/b/c/f", true), map[string]string{"a/AGENTS.md": "a", "a/b/CLAUDE.md": "b"})
	same(t, slices.Collect(maps.Keys(find("a", "a/b/f", true))), []string{"a/b/CLAUDE.md"})
	same(t, len(find("", "a/b/f", false))+len(find("", "a/node_modules/f", true))+len(find("", "../f", true))+len(find("", "f", true)), 0)
}

func TestAddingAServerKeepsCommentsAndNeverRewritesABrokenFile(t *testing.T) {
	server := MCPServer{Type: MCPRemote, URL: "https://b.invalid"}
	for _, text := range []string{"", "// see https://example.invalid", "\ufeff{\r\n // see https://example.invalid\r\n \"mcp\": {\"a\": {\"command\": [\"x\"],},},\r\n}"} {
		s := newSetup(t, userFile, text)
		path, err := AddMCPServer(s.env.ConfigDir(), "b/c", server)
		after, _ := os.ReadFile(path)
		if err != nil || text != "" && !strings.Contains(string(after), "// see https://example.invalid") {
			t.Errorf("%q became %q: %v", text, after, err)
		}
		same(t, s.load().MCP["b/c"], server)
		if _, err := AddMCPServer(s.env.ConfigDir(), "b/c", server); err == nil {
			t.Error("a server was replaced")
		}
	}
	const broken = "{\n\"permission\": {\"bash\" \"deny\"}\n}"
	s := newSetup(t, userFile, broken)
	_, err := AddMCPServer(s.env.ConfigDir(), "b", server)
	if after, _ := os.ReadFile(filepath.Join(s.project, userFile)); err == nil || !strings.Contains(err.Error(), "covey.json:2") || string(after) != broken {
		t.Errorf("got %v, and the file holds %q", err, after)
	}
}

func TestTheSchemaAgreesWithLoad(t *testing.T) {
	var parsed jsonschema.Schema
	data, _ := json.Marshal(JSONSchema())
	if err := json.Unmarshal(data, &parsed); err != nil {
		t.Fatal(err)
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range append(spellings(),
		`{"$schema": "x", "share": "auto", "lsp": true, "permission": {"bash": {"ls *": "allow"}}, "plugin": ["a", ["b", {"k": 1}]], "skills": ["x"]}`,
		`{"agent": {"a": {"mode": "subagent", "reasoningEffort": "high"}}, "command": {"c": {"template": "t", "subtask": true}}}`,
		`{"provider": {"p": {"models": {"m": {"release_date": "x", "limit": {"context": 5}}}}}, "mcp": {"a": {"url": "http://a", "oauth": false}}}`,
		`{"modle": "a/b"}`, `{"permission": {"bash": "yes"}}`, `{"max_subagents": "many"}`, `{"agent": {"a": {"mode": "boss"}}}`, `{"plugin": [1]}`,
		`{"hooks": {"tool.before": []}}`, `{"mcp": {"a": {"type": "pipe", "command": ["x"]}}}`, `{"pinned": {}}`, `{"sandbox": {"hiden": []}}`,
	) {
		var value any
		if err := json.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		s := newSetup(t, userFile, text)
		c, err := Load(s.dir, s.env)
		if loads, invalid := err == nil && len(c.Warnings) == 0, resolved.Validate(value); loads != (invalid == nil) {
			t.Errorf("%s: loads cleanly: %v (%v); the schema says: %v", text, loads, err, invalid)
		}
	}
}

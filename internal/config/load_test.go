package config

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

// setup is a home and a checkout, in which paths are relative to the checkout.
type setup struct {
	t            *testing.T
	project, dir string
	env          Env
}

const userFile = "../home/.config/covey/covey.json"

func newSetup(t *testing.T, files ...string) *setup {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &setup{t: t, project: root + "/p", dir: root + "/p", env: Env{"HOME=" + root + "/home"}}
	s.write(append(files, ".git/HEAD", "")...)
	return s
}

// write takes pairs of a name and its content; "-> target" makes a link.
func (s *setup) write(files ...string) {
	for pair := range slices.Chunk(files, 2) {
		path := filepath.Join(s.project, pair[0])
		_ = os.Remove(path)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, link := strings.CutPrefix(pair[1], "-> "); link && err == nil {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(pair[1]), 0o644)
		}
		if err != nil {
			s.t.Fatal(err)
		}
	}
}

func (s *setup) load() *Config {
	s.t.Helper()
	c, err := Load(s.dir, s.env)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *setup) trust() *Config {
	s.t.Helper()
	if _, err := Trust(s.dir, s.env); err != nil {
		s.t.Fatal(err)
	}
	return s.load()
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func ruleText(rules []Rule) string {
	var lines []string
	for _, r := range rules {
		lines = append(lines, r.Permission+"|"+r.Pattern+"|"+string(r.Action))
	}
	return strings.Join(lines, ", ")
}

func instructionTexts(c *Config) (texts []string) {
	for _, instruction := range c.Instructions {
		texts = append(texts, instruction.Text)
	}
	return texts
}

func TestDefaultsAndTheProject(t *testing.T) {
	s := newSetup(t, "a/b/file", "")
	s.dir += "/a/b"
	c := s.load()
	same(t, []any{c.Project, c.Git, c.SubagentDepth, c.MaxSubagents, c.Snapshot, c.Compaction, c.ParkHours, len(c.Warnings)},
		[]any{s.project, true, 2, 64, true, Compaction{Auto: true, Prune: true}, 24.0, 0})
}

func TestEachSourceBeatsThoseBeforeIt(t *testing.T) {
	s := newSetup(t, "sub/file", "")
	s.dir += "/sub"
	for _, name := range []string{
		"../home/.config/opencode/config.json", "../home/.config/opencode/opencode.json", "../home/.config/opencode/opencode.jsonc",
		userFile, userFile + "c", "OPENCODE_CONFIG=../one.json", "COVEY_CONFIG=../two.json",
		"opencode.json", "opencode.jsonc", "sub/opencode.json",
		"../home/.config/opencode/agent/a.md", "../home/.config/covey/agents/a.md",
		"sub/.opencode/opencode.json", ".opencode/opencode.json", ".opencode/agent/a.md", "../home/.opencode/opencode.json",
		"covey.json", ".covey/covey.jsonc", ".covey/agent/a.md", "sub/covey.json",
		"OPENCODE_CONFIG_DIR=../d/opencode.json", "COVEY_CONFIG_DIR=../e/covey.json", "OPENCODE_CONFIG_CONTENT=", "COVEY_CONFIG_CONTENT=",
	} {
		content := `{"agent": {"a": {"prompt": "` + name + `"}}}`
		variable, path, isVariable := strings.Cut(name, "=")
		switch {
		case strings.HasSuffix(name, ".md"):
			s.write(name, name)
		case !isVariable:
			s.write(name, content)
		case path == "":
			s.env = append(s.env, name+content)
		default:
			if s.write(path, content); strings.HasSuffix(variable, "_DIR") {
				path = filepath.Dir(path)
			}
			s.env = append(s.env, variable+"="+filepath.Join(s.project, path))
		}
		same(t, s.load().Agents["a"].Prompt, name)
	}
}

func TestAFileGivesTheSameHoweverItWasSaved(t *testing.T) {
	const text = "{\n // see https://example.invalid\n \"model\": \"a//é\", /* \" */\n \"permission\": {\"bash\": {\"*\": \"allow\", \"touch *\": \"deny\",},},\n} // end"
	const agent = "\n---  \ndescription: Use when: asked\nmode: subagent\ntemperature: 0.5\ntools:\n\u00a0 write:\u00a0false\nreasoningEffort: high\n---\n\none\n---\ntwo\n"
	for name, save := range map[string]func(string) string{
		"plain":        func(s string) string { return s },
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) (saved string) {
			for _, unit := range utf16.Encode([]rune("\ufeff" + s)) {
				saved += string([]byte{byte(unit), byte(unit >> 8)})
			}
			return saved
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, half := newSetup(t, "opencode.jsonc", save(text), "covey.json", save("// nothing yet"), ".opencode/agent/team/x.md", save(agent)).load(), 0.5
			same(t, c.Model+" "+ruleText(c.Permission), "a//é bash|*|allow, bash|touch *|deny")
			same(t, c.Agents["team/x"], Agent{
				Description: "Use when: asked", Mode: "subagent", Prompt: "one\n---\ntwo", Temperature: &half,
				Permission: []Rule{{"edit", "*", Deny, true, false}}, Options: map[string]any{"reasoningEffort": "high"},
			})
			same(t, c.Warnings, nil)
		})
	}
}

func TestErrorsNameTheFileLineAndKey(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"permission\": {\"bash\" \"deny\"}\n}":                          ":2: not valid JSON",
		"{\n\"model\": sk-secret}":                                           ":2: not valid JSON",
		"{\n\n\"permission\": {\"bash\": {\"rm *\": \"never\"}}}":            ":3: permission.bash.rm *: want allow, ask or deny",
		`{"permission": {"bash": null}}`:                                     ":1: permission.bash: want allow",
		`{"permissions": {"bash": "deny"}}`:                                  ":1: permissions: want a list",
		`{"provider": {"p": {"models": {"m": {"limit": {"input": "1k"}}}}}}`: ":1: provider.p.models.m.limit.input: want a whole number",
		`{"subagent_depth": -1}`:                                             ":1: subagent_depth: want a whole number",
		`{"max_subagents": 0}`:                                               ":1: max_subagents: want 1 or more",
		`{"instructions": "a.md"}`:                                           ":1: instructions: want a list",
		`{"agent": {"a\n": {"mode": "main"}}}`:                               ".mode: want primary",
		`{"model": "{file:absent}"}`:                                         ":1: model: {file:absent}",
		"{\"model\": \"caf\xe9\"}":                                           ":1: not UTF-8",
		`[]`:                                                                 ":1: want an object",
		strings.Repeat("[", 1<<20):                                           ":1: nested deeper",
		strings.Repeat(" ", maxFileBytes+1):                                  ": larger than",
	} {
		s := newSetup(t, userFile, text)
		_, err := Load(s.dir, s.env)
		if err == nil || !strings.Contains(err.Error(), "covey.json:") || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
}

func TestUnknownKeysWarnAndOpenCodesDoNot(t *testing.T) {
	s := newSetup(t, ".covey/agent/bad.md", "---\n[\n---\n", ".covey/agent/bomb.md", "---\na: &a [*a]\n---\n")
	s.env = append(s.env, `COVEY_CONFIG_CONTENT={"$schema": "x", "modle": "a", "Shell": "x", "project": "/", "trusted": true,
		"compaction": {"prnue": false}, "permission": {"bsah": "deny", "srv_tool": "ask"}, "share": "manual", "lsp": false,
		"provider": {"p": {"models": {"m": {"release_date": "2020"}}}}}`)
	c := s.load()
	all := strings.Join(c.Warnings, "\n")
	for _, want := range []string{
		`:1: modle: unknown key; did you mean "model"?`, `"shell"?`, "project: unknown", "trusted: unknown", `:2: compaction.prnue: unknown key; did you mean "prune"?`,
		`"bash"?`, "bad.md:1: this agent is skipped", "bomb.md:1: this agent is skipped",
	} {
		if !strings.Contains(all, want) {
			t.Errorf("no %s in:\n%s", want, all)
		}
	}
	same(t, []any{len(c.Warnings), c.Shell, c.Project, c.Trusted, c.Unsupported[0]}, []any{8, "", s.project, false, "COVEY_CONFIG_CONTENT:2: share"})
}

func TestSubstitutedValuesStayData(t *testing.T) {
	const sly = `a", "shell": "{file:key}\`
	s := newSetup(t, "../home/key", " {env:SLY}\n", userFile, `{
		// "{file:absent}"
		"model": "{env:SLY}", "small_model": "<{file:~/key}{env:UNSET}>", "default_agent": "{file:{env:HOME}/key}",
		"max_subagents": {env:N}, "snapshot": "{env:OFF}", "permission": {"bash": {"{env:N} *": "ask"}}}`)
	s.env = append(s.env, "SLY="+sly, "N=7", "OFF=false")
	c := s.load()
	same(t, []any{c.Model, c.Shell, c.SmallModel, c.DefaultAgent, c.MaxSubagents, c.Snapshot, ruleText(c.Permission)},
		[]any{sly, "", "<{env:SLY}>", "{env:SLY}", 7, false, "bash|7 *|ask"})
}

func TestRulesKeepTheirWrittenOrderAcrossFiles(t *testing.T) {
	s := newSetup(t,
		userFile, `{"permission": {"bash": {"z *": "ask", "a *": "ask"}, "edit": "deny", "webfetch": {"x": "allow"}}}`,
		"covey.json", `{"permission": {"webfetch": "deny", "edit": {"~/notes": "allow"}, "bash": {"m *": "deny", "z *": "allow"}}, "tools": {"patch": true}}`)
	s.env = append(s.env, `OPENCODE_PERMISSION={"read": {"`+s.project+`/secret": "deny"}}`)
	same(t, ruleText(s.trust().Permission),
		"edit|*|allow, bash|z *|allow, bash|a *|ask, bash|m *|deny, edit|*|deny, edit|"+s.env.Home()+"/notes|allow, webfetch|*|deny, read|secret|deny")
}

func TestOlderAndNewerSpellings(t *testing.T) {
	c := newSetup(t, ".opencode/modes/m.md", "---\nname: named\n---\n", userFile, `{
		"mode": {"old": {"maxSteps": 3.0}}, "snapshots": false, "compaction": {"keep": {"tokens": 5}, "buffer": 6},
		"agents": {"new": {"system": "s", "disabled": true, "model": "p/m#high"}},
		"providers": {"p": {"package": "aisdk:@ai-sdk/openai", "settings": {"baseURL": "u"}}},
		"permissions": [{"action": "shell", "resource": "*", "effect": "ask"}, {"action": "*", "resource": "x", "effect": "deny"},
			{"action": "shell", "resource": "*", "effect": "allow"}, {"action": "subagent", "effect": "deny"}]}`).load()
	same(t, c.Agents, map[string]Agent{
		"old": {Mode: "primary", Steps: 3}, "named": {Mode: "primary"}, "new": {Prompt: "s", Disable: true, Model: "p/m", Variant: "high"},
	})
	same(t, []any{c.Snapshot, c.Compaction, c.Providers["p"].NPM, c.Providers["p"].Options["baseURL"], ruleText(c.Permission), len(c.Warnings)},
		[]any{false, Compaction{true, true, 6, 5}, "@ai-sdk/openai", "u", "bash|*|ask, *|x|deny, bash|*|allow, task|*|deny", 0})
}

func TestInstructionsLoadInOrderAndOnce(t *testing.T) {
	s := newSetup(t, "../home/.claude/CLAUDE.md", "global", "AGENTS.md", "top", "sub/AGENTS.md", "near", "sub/CLAUDE.md", "unused",
		"docs/b.md", "b", "docs/x/a.md", "a", "../home/mine.md", "mine",
		userFile, `{"instructions": ["~/mine.md", "AGENTS.md"]}`, "opencode.json", `{"instructions": ["./docs/**/*.md", "absent.md"]}`)
	s.dir += "/sub"
	same(t, instructionTexts(s.load()), []string{"global", "near", "top", "mine", "b", "a"})
}

func TestSettingsGiveOriginsAndMaskSecrets(t *testing.T) {
	s := newSetup(t, "covey.json", "{\n\"model\": \"p/m\"}", userFile, `{"webhook": {"url": "https://h/canary"}, "provider": {"p": {"options": {
		"apiKey": "canary", "baseURL": "https://me:canary@h/v1", "headers": {"X": "canary"}, "other": "{env:S}"}}}}`)
	s.env = append(s.env, "S=canary")
	settings := s.load().Settings()
	for _, want := range []Setting{{"model", `"p/m"`, s.project + "/covey.json:2"}, {"max_subagents", "64", "default"}} {
		same(t, slices.Contains(settings, want), true)
	}
	for _, setting := range settings {
		if strings.Contains(setting.Value, "canary") {
			t.Errorf("%v", setting)
		}
	}
}

package gate

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestPathsAreJudgedAsSpelledAndAsResolved(t *testing.T) {
	w := newWorld(t, "edit|generated|deny")
	w.write(".env")
	w.link("notes.env.example", ".env")
	w.link("generated", "main.go")
	w.link("../alias", "p")
	w.expect(ask, w.file("read", "notes.env.example"))
	w.expect(deny, w.file("edit", "generated"))
	w.expect(allow, w.file("edit", "../alias/main.go"))
	w.expect(allow, w.file("read", ".env.example"))
	if d := w.expect(ask, w.file("read", "door/a")); d.Grant != nil || !slices.Equal(d.Paths, []string{w.root + "/outside/a"}) {
		t.Errorf("%+v", d)
	}
	w.expect(wayOut, w.file("write", "door/new"))
	w.link("dangling", "../outside/absent")
	w.expect(wayOut, w.file("write", "dangling"))
	w.expect(ask, w.judge("grep", map[string]any{"pattern": "K", "path": "door"}))
	w.expect(ask, w.judge("grep", map[string]any{"pattern": "K", "path": ".env"}))
	w.expect(ask, w.judge("glob", map[string]any{"pattern": "*", "path": "../p2"}))
	w.expect(allow, w.file("read", "ROOT/tmp/spill"))

	w = newWorld(t, "external_directory|*|deny")
	w.expect(deny, w.file("read", "door/a"))
	w.expect(deny, w.file("write", "door/new"))

	w = newWorld(t, "external_directory|ROOT/home/linked/*|deny")
	w.link("../home/linked", "../outside")
	w.expect(deny, w.file("read", "~/linked/a"))
}

func TestApprovingAReadOutsideOpensNeitherWritesNorCredentials(t *testing.T) {
	w := newWorld(t)
	w.approve(w.file("read", "../outside/a"))
	w.approve(w.file("read", "~/notes"))
	w.expect(allow, w.file("read", "../outside/b"))
	w.expect(allow, w.file("read", "../outside"))
	w.expect(wayOut, w.file("write", "../outside/b"))
	w.expect(ask, w.file("read", "~/mail/a"))

	w = newWorld(t, "*|*|allow", "external_directory|ROOT/home/*|allow")
	w.Env = []string{"KUBECONFIG=" + w.root + "/outside/a"}
	w.Sandbox.Hidden = []string{"sub"}
	w.link("key", "../home/.ssh/id")
	w.link("../home/.aws", "../outside/aws")
	w.write("../outside/aws/credentials")
	for _, path := range []string{"~/.ssh/id", "key", "door/a", "sub/a.go", "~/.aws/credentials", "door/aws/credentials"} {
		if d := w.expect(wayOut, w.file("read", path)); !slices.Equal(d.Grant.GetReadable(), d.Paths) {
			t.Errorf("%s: grant %v", path, d.Grant)
		}
	}
	w.expect(wayOut, w.file("write", "~/.ssh/authorized_keys"))
	w.expect(wayOut, w.file("write", "../outside/b"))
	w.expect(wayOut, w.file("write", "~/.config/covey/agent/build.md"))
	w.expect(deny, w.file("write", "~/.local/share/covey/trust/x"))
	if d := w.expect(allow, w.file("write", "~/notes")); len(d.Grant.GetWritable()) != 1 {
		t.Errorf("a folder that a rule opens needs a grant too: %v", d.Grant)
	}
}

func TestAReadOnlyAgentChangesOnlyItsOpenFolders(t *testing.T) {
	w := newWorld(t, "edit|*|allow")
	w.ReadOnly, w.Open = true, []string{w.root, w.Project + "/plans"}
	if d := w.expect(deny, w.file("write", "a")); !strings.Contains(d.Reason, "read-only") {
		t.Error(d.Reason)
	}
	w.expect(allow, w.file("write", "plans/a.md"))
	w.expect(deny, w.file("write", "plans/../a"))
	w.lines(deny, "echo x > b")
	w.lines(allow, "go vet > ROOT/out", "touch a", "rm -r sub")
	if d := w.expect(allow, w.bash("touch /etc/a")); d.Grant != nil {
		t.Errorf("grant %v", d.Grant)
	}
}

func TestTheCeilingBindsAnAgentWhoseOwnRulesAllow(t *testing.T) {
	w := newWorld(t, "edit|*|allow")
	w.expect(allow, w.file("write", "a"))
	w.Policy.Ceiling = rules("edit|*|deny")
	if d := w.expect(deny, w.file("write", "a")); d.Reason != "edit `a` is denied by the rule \"edit\": \"deny\"" {
		t.Error(d.Reason)
	}
}

func TestNoAgentChangesWhatGitRuns(t *testing.T) {
	w := newWorld(t)
	for _, path := range []string{".git/config", ".git/hooks/pre-commit", ".git/modules/a/config", "sub/.git"} {
		w.expect(deny, w.file("write", path))
	}
	w.expect(allow, w.file("write", "hooks/config"))
}

func TestEveryPathOfAPatchIsJudgedAndTheChangeIsShown(t *testing.T) {
	w := newWorld(t, "edit|*|ask", "edit|*.lock|deny")
	patch := func(to string) map[string]any {
		return map[string]any{"patchText": "*** Begin Patch\n*** Update File: main.go\n*** Move to: " + to + "\n@@\n-old\n+new\n*** End Patch"}
	}
	w.expect(deny, w.judge("apply_patch", patch("a.lock")))
	for _, d := range []Decision{w.judge("apply_patch", patch("b.go")), w.file("edit", "main.go")} {
		if !strings.Contains(d.Ask.GetDetail(), "-old\n+new") || d.Ask.GetNeeds()[0].GetAlways() != "*" {
			t.Errorf("%v", d.Ask)
		}
	}
}

func TestOtherToolsAreJudgedByTheirSubject(t *testing.T) {
	w := newWorld(t, "task|general|deny", "skill|ship|ask", "websearch|*secret*|deny", "srv_*|*|ask", "grep|password|deny", "todowrite|*|deny",
		"webfetch|*|ask", "webfetch|https://docs.example*|allow", "webfetch|https://bad.example/*|deny")
	for _, c := range [][4]string{
		{deny, "task", "subagent_type", "general"}, {allow, "task", "subagent_type", "explore"}, {ask, "skill", "name", "ship"},
		{deny, "websearch", "query", "a secret"}, {ask, "srv_one"}, {allow, "other"}, {deny, "todowrite"}, {deny, "grep", "pattern", "password"},
		{allow, "bash_job", "id", "1"}, {allow, "webfetch", "url", "https://docs.example/a"}, {ask, "webfetch", "url", "https://docs.example@else.example/"},
		{deny, "webfetch", "url", "https://BAD.example.:443"},
	} {
		if d := w.judge(c[1], map[string]any{c[2]: c[3]}); outcome(d) != c[0] {
			t.Errorf("%q: got %s", c, outcome(d))
		}
	}
}

func TestBadArgumentsAreDeniedAndOnlyResolveFails(t *testing.T) {
	w := newWorld(t)
	broken := errors.New("no sandbox")
	w.Resolve = func(context.Context, []string) ([]string, error) { return nil, broken }
	for call, want := range map[Call]string{
		{Tool: "read", Arguments: `{"filePath":`}: "JSON", {Tool: "read", Arguments: `{}`}: "filePath", {Tool: "task", Arguments: `{}`}: "subagent_type", {Tool: "read", Arguments: `{"filePath":"a\u0000"}`}: "NUL",
		{Tool: "bash", Arguments: `{"command":"` + strings.Repeat("( ", 100_000) + `"}`}: "too complex",
	} {
		if d, err := Judge(t.Context(), call, w.Scene); err != nil || outcome(d) != deny || !strings.Contains(d.Reason, want) {
			t.Errorf("%.40v: %v: %s", call, err, d.Reason)
		}
	}
	if _, err := Judge(t.Context(), Call{Tool: "read", Arguments: `{"filePath":"a"}`}, w.Scene); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	if _, err := Judge(t.Context(), Call{Tool: "bash", Arguments: `{"command":"go test ./..."}`}, w.Scene); err != nil {
		t.Errorf("a command that names no file called Resolve: %v", err)
	}
}

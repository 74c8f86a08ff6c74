package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func needProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not on the PATH; .ci/install-lsp installs it", name)
	}
	return path
}

// buildEditor type-checks and compiles testdata/acp beside the packages that it imports.
func buildEditor(t *testing.T) string {
	tsc, err := filepath.EvalSymlinks(needProgram(t, "acp-tsc"))
	folder := t.TempDir()
	if err == nil {
		err = os.CopyFS(folder, os.DirFS("testdata/acp"))
	}
	if err == nil {
		err = os.Symlink(filepath.Join(tsc, "../../.."), filepath.Join(folder, "node_modules"))
	}
	if err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(tsc, "-p", folder).CombinedOutput(); err != nil {
		t.Fatalf("tsc: %v\n%s", err, output)
	}
	return filepath.Join(folder, "editor.mjs")
}

func TestACPServesTheProtocolsOwnClient(t *testing.T) {
	editor := buildEditor(t)
	play := func(u *user, scenario string) {
		u.t.Helper()
		cmd := exec.CommandContext(u.context(), "node", editor, filepath.Join(u.Bin, "covey"), scenario)
		cmd.Dir, cmd.Env, cmd.WaitDelay = u.Repo, u.Env(), time.Second
		// The client logs a message that breaks the schema, and goes on.
		if output, err := cmd.CombinedOutput(); err != nil || len(output) > 0 {
			u.t.Fatalf("%v\n%s", err, output)
		}
	}
	t.Run("a turn is streamed, listed and loaded again", func(t *testing.T) {
		u := newUser(t)
		u.Config["provider"] = s.Args{"scripted": s.Args{
			"options": s.Args{"baseURL": u.Model.URL + "/v1"},
			"models":  s.Args{"model": s.Args{}, "other": s.Args{"attachment": true, "limit": s.Args{"context": 100_000, "output": 4000}}},
		}}
		todos := s.Call("todowrite", s.Args{"todos": []s.Args{{"content": "edit", "status": "in_progress"}, {"content": "drop", "status": "cancelled"}}})
		work := s.All(s.Say("One word at a time."), s.Edit("README.md", "project", "product"), s.Read("missing"))
		work.Reasoning, work.Pace = "Hmm.", 200*time.Millisecond
		u.Model.Script("work", todos, s.After(time.Second, work))
		u.Model.Script("more")
		play(u, "turn")
		u.contains(string(u.last("work").Body), `"other"`, "an unsaved buffer", u.Repo+"/a b.txt", "data:image/png;base64")
		u.contains(string(u.last("more").Body), "finished-work")
	})
	t.Run("questions, plans and the asks of subagents reach the editor", func(t *testing.T) {
		u := newUser(t)
		askBeforeTouch(u)
		colour := s.Call("question", s.Args{"questions": []s.Args{{"question": "Colour?", "options": []s.Args{{"label": "Red"}, {"label": "Blue"}}}}})
		u.Model.Script("root", colour, s.Call("plan_exit", s.Args{"plan": "Touch."}), s.Bash("touch refused"), s.Task("child"))
		u.Model.Script("child", s.Bash("touch first"), s.Bash("touch second"))
		play(u, "asks")
		u.contains(u.result("root", 0), "answered: Blue")
		u.holds("refused", missing)
		u.holds("second", "")
	})
	t.Run("cancel ends a command or an ask", func(t *testing.T) {
		u := newUser(t)
		askBeforeTouch(u)
		u.Model.Script("sleep", s.Bash("while :; do echo awake; sleep 0.2; done"))
		u.Model.Script("ask", s.Bash("touch asked"), s.NewGate().Then(s.Say("never")))
		u.Model.Script("after")
		play(u, "cancel")
		u.holds("asked", missing)
	})
	t.Run("a job outlives its editor", func(t *testing.T) {
		u := newUser(t)
		askBeforeTouch(u)
		u.Model.Script("ask", s.Bash("touch asked"))
		play(u, "leave")
	})
	t.Run("commands and the editor's MCP servers work", func(t *testing.T) {
		u := newUser(t)
		u.Config["command"] = s.Args{"go": s.Args{"template": s.Prompt("$ARGUMENTS")}}
		u.Model.Script("command", s.Call("own_word", s.Args{}))
		u.Model.Script("path")
		play(u, "extensions")
		u.contains(u.result("command", 0), "from-the-editor")
		u.contains(u.last("path").Last(), "/etc/hosts")
	})
	t.Run("mistakes are explained", func(t *testing.T) {
		u := newUser(t)
		u.Model.Script("refused", s.Error(400, "no such luck"))
		play(u, "mistakes")
	})
}

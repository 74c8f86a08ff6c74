package e2e_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
)

// terminal is a tmux server of the test's own, with one pane.
type terminal struct{ *user }

func newTerminal(t *testing.T) terminal {
	if _, err := exec.LookPath("tmux"); err != nil {
		t.Skip("tmux is not installed")
	}
	u := newUser(t)
	u.Vars["LANG"], u.Vars["COLORTERM"] = "C.UTF-8", "truecolor"
	term := terminal{u}
	term.tmux("new-session", "-d", "-x", "132", "-y", "40", "/bin/sh")
	t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func (t terminal) tmux(args ...string) string {
	t.t.Helper()
	output, err := t.Tmux(args...)
	t.must(err)
	return output
}

func (t terminal) press(keys ...string) { t.tmux(append([]string{"send-keys"}, keys...)...) }

func (t terminal) enter(text string) {
	t.press("-l", text)
	t.press("Enter")
}

func (t terminal) launch(flags string) {
	t.enter("clear; TERM=xterm-256color " + filepath.Join(t.Bin, "covey") + " " + flags + "; echo left with $?")
}

func (t terminal) shows(texts ...string) {
	t.t.Helper()
	t.must(t.Shows(patience, texts...))
}

// answer presses an ask's key, which counts only once the ask has been in view for a moment.
func (t terminal) answer(key string) {
	time.Sleep(time.Second)
	t.press(key)
}

// capture saves the screen with its colours, if COVEY_TEST_CAPTURES names a folder.
func (t terminal) capture(name string) {
	if folder := os.Getenv("COVEY_TEST_CAPTURES"); folder != "" {
		t.must(os.WriteFile(filepath.Join(folder, name+".ansi"), []byte(t.tmux("capture-pane", "-e", "-N", "-p")), 0o644))
	}
}

const retryGo = "package client\n\n// Retry calls try until it succeeds.\nfunc Retry(try func() error) error {\n\tvar err error\n" +
	"\tfor range 3 {\n\t\tif err = try(); err == nil {\n\t\t\treturn nil\n\t\t}\n\t}\n\treturn err\n}\n"

func TestAWholePieceOfWorkInTheTerminalInterface(t *testing.T) {
	term := newTerminal(t)
	u := term.user
	u.write("client/retry.go", retryGo)
	u.write("TASK.md", s.Prompt("backoff"))
	u.write("limits.txt", "timeout = 0\n")
	u.write(".env", "TOKEN=hush-4410\n")
	u.must(os.Symlink(".env", filepath.Join(u.Repo, "settings.txt")))
	u.write("covey.json", `{"permission": {"bash": {"*": "allow", "git log*": "ask"}},
		"provider": {"scripted": {"models": {"model": {"cost": {"input": 3, "output": 15}}}}}}`)
	u.must(u.Commit())
	u.covey("trust")

	children, mending := s.NewGate(), s.NewGate()
	todos := func(states ...string) s.Reply {
		var list []s.Args
		for i, content := range []string{"Add backoff to Retry", "Move each client onto it", "Settle the shared limits"} {
			list = append(list, s.Args{"content": content, "status": states[i]})
		}
		return s.Call("todowrite", s.Args{"todos": list})
	}
	task := func(job, title string) s.Reply { return s.Task(job).With("description", title) }
	u.Model.Script(s.Aside, s.Say("Back off between retries"))
	u.Model.Script("backoff",
		s.Reply{Reasoning: "The loop retries at once, so every client hammers a server that is down.",
			Text: "`Retry` never waits. I will add **exponential backoff**, then move the clients in parallel.",
			Calls: s.Edit("client/retry.go", "range 3 {\n\t\tif err = try(); err == nil {\n\t\t\treturn nil\n\t\t}\n",
				"n := range 5 {\n\t\tif err = try(); err == nil {\n\t\t\treturn nil\n\t\t}\n\t\ttime.Sleep(100 * time.Millisecond << n)\n").Calls},
		todos("completed", "in_progress", "pending"),
		s.All(task("billing", "Move the billing client"), task("search", "Move the search client"), task("mail", "Move the mail client")),
		mending.Then(s.Func(func(_ context.Context, r *s.Request) s.Reply {
			results := r.Results()
			return task("mend", "Mend").With("task_id", taskID.FindStringSubmatch(results[len(results)-2])[1])
		})),
		s.Say("All three clients back off now."))
	u.Model.Script("billing", s.Bash("git log --oneline"), children.Then(s.Write("limits.txt", "timeout = 30\n")))
	u.Model.Script("search", s.Bash("git log --oneline"), children.Then(s.Write("limits.txt", "timeout = 5\n")))
	u.Model.Script("mail", s.Write("mail.go", "package mail\n"))
	u.Model.Script("mend", s.Read("limits.txt"), s.Write("limits.txt", "timeout = 30 # 5 for search\n"))

	term.enter(`export EDITOR="echo from the editor >"`)
	term.launch("")
	term.shows("Ask, or describe a change", "scripted/model")
	term.capture("welcome")

	// A mention completes, and a link to a guarded file is sent only if the user says so.
	term.press("-l", "Do what @TASK.md asks. See @settings.txt and @retry")
	term.shows("@client/retry.go")
	term.press("Tab", "BSpace")
	term.enter("#L4-6")
	term.shows("Send settings.txt to the model?", ".env")
	term.press("Enter")

	// One answer covers the same ask from two subagents.
	term.shows("from 2 agents", "git log --oneline")
	term.capture("ask")
	term.answer("y")
	u.awaitRequests(2, "billing", "search")
	first := string(u.Model.Requests("backoff")[0].Body)
	if !strings.Contains(first, "for range 3") || strings.Contains(first, "package client") || strings.Contains(first, "hush-4410") {
		t.Errorf("the prompt should hold lines 4 to 6 and no secret: %s", first[max(0, len(first)-600):])
	}
	term.shows("2 working", "time.Sleep", "Settle the shared limits")
	term.capture("chat")

	term.press("C-x", "f")
	term.shows("3 subagents", "tokens")
	term.press("s")
	term.enter("mind the tests")
	term.shows("Sent to Move the billing client")
	term.capture("fleet")

	// The job outlives the interface, and the interface outlives the daemon.
	term.press("C-x", "q")
	term.shows("Leave it running")
	term.press("Enter")
	term.shows("the job goes on", "left with 0")
	term.launch("-c")
	term.shows("Move the search client", "2 working")
	u.Crash()
	children.Open()
	term.shows("conflict", "1 unmerged")
	term.capture("conflict")
	u.contains(string(u.last("billing").Body), "mind the tests")
	u.holds("limits.txt", "timeout = 30\n")

	term.press("C-x", "f")
	term.shows("3 subagents")
	term.press("Down", "d")
	term.shows("timeout = 5")
	term.capture("diff")
	term.press("q", "q")
	mending.Open()
	term.shows("All three clients back off now.", "Ask, or describe a change", "not unmerged")
	u.holds("limits.txt", "timeout = 30 # 5 for search\n")

	term.enter("/undo")
	term.shows("Undone in", "not All three clients", "See @settings.txt")
	u.holds("client/retry.go", retryGo)
	u.holds("mail.go", missing)
	term.press("C-x", "r")
	term.shows("All three clients")
	u.holds("mail.go", "package mail\n")

	// The user's own command costs no model call, and its escape sequences stay text.
	calls := u.Model.Count("backoff")
	term.enter(`!printf 'a\033[2Jb\n'; echo note > note.txt`)
	term.shows(`a\x1b[2Jb`, "1 file changed", "Ask, or describe a change")
	u.holds("note.txt", "note\n")
	if u.Model.Count("backoff") != calls {
		t.Error("a shell command called the model")
	}
	term.press("C-x", "e")
	term.shows("› from the editor")
	term.press("C-c")
	term.tmux("resize-window", "-x", "80", "-y", "24")
	term.shows("sandbox", "not Subagents")
	term.capture("small")
	term.press("C-d")
	term.shows("opens this session again", "left with 0")
}

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestUndoRewindsFilesAndConversationAndKeepsTheUsersEdits(t *testing.T) {
	u := newUser(t)
	u.write("f.txt", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")
	u.Model.Script("first", s.Edit("f.txt", "1\n", "one\n"), s.Task("child"))
	u.Model.Script("child", s.Write("child.txt", "c"))
	u.Model.Script("second", s.Bash("sed -i s/5/five/ f.txt; rm README.md"))
	u.run("first")
	u.run("second", "--continue")
	u.contains(u.covey("diff"), "+five", "-A project.")
	u.write("f.txt", strings.Replace(u.read("f.txt"), "9", "mine", 1))

	u.contains(u.covey("undo"), "f.txt", "README.md")
	u.holds("f.txt", "one\n2\n3\n4\n5\n6\n7\n8\nmine\n")
	u.holds("README.md", "A project.\n")
	u.covey("undo")
	u.holds("f.txt", "1\n2\n3\n4\n5\n6\n7\n8\nmine\n")
	u.holds("child.txt", missing)
	u.contains(u.exits(1, "undo").Stderr, "nothing to undo")

	u.Crash()
	u.covey("redo")
	u.holds("child.txt", "c")
	u.run("third", "--continue")
	if r := u.last("third"); !r.Holds(s.Answer("first")) || r.Holds(s.Prompt("second")) {
		t.Error("the conversation was not rewound to after the first prompt")
	}
	u.contains(u.exits(1, "redo").Stderr, "nothing to redo")
}

func TestUndoStopsRatherThanLoseAnEditAndNamesWhatItCannotRestore(t *testing.T) {
	u := newUser(t)
	u.write("big.bin", strings.Repeat("x", 3<<20))
	u.Model.Script("root", s.Bash("echo agent > README.md; echo new > other; rm big.bin"))
	u.run("root")
	u.write("README.md", "the user's\n")
	u.contains(u.exits(1, "undo").Stderr, "README.md")
	u.holds("README.md", "the user's\n")
	u.holds("other", "new\n")

	u.write("README.md", "agent\n")
	undone := u.exits(0, "undo")
	u.contains(undone.Stdout+undone.Stderr, "big.bin")
	u.holds("README.md", "A project.\n")
}

func TestSessionsAreTitledRenamedForkedExportedAndDeleted(t *testing.T) {
	u := newUser(t)
	u.Model.Script(s.Aside, s.Say("<think>hm</think>\n\"A fine title\"\nand more"))
	u.Model.Script("first", s.Task("child"))
	u.run("first")
	u.eventually("the title", func() bool { return u.sessions()["root"].GetTitle() == "A fine title" })
	id := u.sessions()["root"].GetId()
	u.covey("session", "rename", id, "Mine")
	u.contains(u.covey("session", "list"), id, "Mine")
	u.contains(u.covey("stats"), "scripted/model")

	u.run("forked", "--session", id, "--fork")
	u.run("straight", "--session", id)
	if !u.last("forked").Holds(s.Answer("first")) || u.last("straight").Holds(s.Prompt("forked")) {
		t.Error("the fork is not a separate copy")
	}

	file := filepath.Join(u.Root, "export")
	u.must(os.WriteFile(file, []byte(u.covey("export", id)), 0o600))
	u.covey("session", "delete", id)
	u.contains(u.exits(1, "run", "--session", id, "more").Stderr, id)
	u.covey("import", file)
	for _, session := range strings.Split(u.covey("session", "list"), "\n") {
		if strings.Contains(session, "Mine") && !strings.Contains(session, "fork") {
			u.run("imported", "--session", strings.Fields(session)[0])
		}
	}
	if !u.last("imported").Holds(s.Answer("straight")) || u.sessions()["child"] == nil {
		t.Error("the import lacks part of the session")
	}
}

func TestAQueuedPromptWaitsForTheAnswer(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	u.Model.Script("first", gate.Then(s.Write("a", "x")))
	u.Model.Script("second", s.Write("b", "x"))
	u.detach("first")
	u.awaitRequests(1, "first")
	_, err := u.api().Prompt(u.context(), &coveyv1.PromptRequest{SessionId: u.sessions()["root"].GetId(), Text: s.Prompt("second"), Queued: true})
	u.must(err)
	gate.Open()
	u.resume("second")
	if !u.last("second").Holds(s.Answer("first")) {
		t.Error("the queued prompt came before the first one's answer")
	}
	u.covey("undo")
	u.holds("a", "x")
	u.holds("b", missing)
	u.covey("undo")
	u.holds("a", missing)
}

func TestPipedInputIsPartOfThePrompt(t *testing.T) {
	u := newUser(t)
	cmd := u.Command(u.context(), "run", s.Prompt("root"))
	cmd.Stdin = strings.NewReader("piped caf\xe9")
	u.must(cmd.Run())
	u.contains(u.last("root").Last(), "piped caf")
}

func TestBadInputGetsOneClearLine(t *testing.T) {
	for name, c := range map[string]struct {
		prepare func(*user)
		flags   []string
		want    string
	}{
		"no provider":   {func(u *user) { u.Config["provider"], u.Config["model"] = s.Args{}, "" }, nil, "covey auth login"},
		"no key":        {func(u *user) { delete(u.Vars, "SCRIPTED_KEY"); u.Model.Script("root", s.Error(401, "no key")) }, nil, "key"},
		"bad key":       {func(u *user) { u.Model.Script("root", s.Error(401, "revoked")) }, nil, "revoked"},
		"unreachable":   {func(u *user) { u.Model.Close() }, nil, "127.0.0.1"},
		"broken config": {func(u *user) { u.write("covey.json", "{\n\"model\" 1}") }, nil, "covey.json:2"},
		"unknown model": {func(*user) {}, []string{"-m", "scripted/modle"}, "did you mean model"},
		"unknown agent": {func(*user) {}, []string{"--agent", "biuld"}, "build, plan"},
		"no sandbox": {func(u *user) {
			u.write("../broken/bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
			u.must(os.Chmod(filepath.Join(u.Root, "broken/bwrap"), 0o755))
			u.Vars["PATH"] = filepath.Join(u.Root, "broken") + ":" + u.Vars["PATH"]
			u.Model.Script("root", s.Bash("touch unconfined"))
		}, []string{"--auto"}, "no usable sandbox"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			c.prepare(u)
			result := u.exits(1, append([]string{"run", s.Prompt("root")}, c.flags...)...)
			lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
			u.contains(lines[len(lines)-1], c.want)
			if result.Stdout != "" {
				t.Errorf("stdout holds %q", result.Stdout)
			}
			u.holds("unconfined", missing)
		})
	}
}

package e2e_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/sandbox/layer"
)

func TestTwoEditsOfOneFileInOneReplyAlwaysBothLand(t *testing.T) {
	u := newUser(t)
	u.write("f", "red0\nblue0\n")
	var steps []s.Step
	for i := range 100 {
		next := func(colour string) s.Reply { return s.Edit("f", fmt.Sprint(colour, i), fmt.Sprint(colour, i+1)) }
		steps = append(steps, s.All(next("red"), next("blue")))
	}
	u.Model.Script("root", steps...)
	u.run("root")
	u.holds("f", "red100\nblue100\n")
}

func TestAWriteDoesNotOverwriteWhatTheAgentHasNotSeen(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	u.Model.Script("root", s.Read("README.md"), gate.Then(s.Write("README.md", "the agent's")))
	u.detach("root")
	u.awaitRequests(2, "root")
	u.write("README.md", "the user's")
	u.Crash()
	gate.Open()
	u.resume("root")
	u.holds("README.md", "the user's")
	u.contains(strings.ToLower(u.result("root", 1)), "read it again")
}

func TestCommandsCannotReadTheUsersTerminal(t *testing.T) {
	u := newUser(t)
	u.Model.Script("root", s.Bash("cat; echo ended"), s.Bash("read x </dev/tty"),
		s.Bash("git -c user.name=a -c user.email=a@example.invalid commit --allow-empty"))
	cmd := u.Command(u.context(), "run", s.Prompt("root"))
	terminal := must(pty.Start(cmd))
	defer terminal.Close()
	must(terminal.WriteString("typed-by-the-user\n"))
	go func() { _, _ = io.Copy(io.Discard, terminal) }()
	u.must(cmd.Wait())
	u.contains(u.result("root", 0), "ended")
	u.contains(u.result("root", 1), "/dev/tty")
	if u.Model.Sent("typed-by-the-user") || u.Model.Sent("timed out") {
		t.Errorf("the results were %q", u.last("root").Results())
	}
}

func TestALargeUntrackedFileIsNotSnapshottedAndUndoSaysSo(t *testing.T) {
	u := newUser(t)
	var steps []s.Step
	for i := range 10 {
		steps = append(steps, s.Bash(fmt.Sprint("head -c 50000000 /dev/urandom > big; echo ", i)))
	}
	u.Model.Script("root", steps...)
	u.run("root")
	if size := layer.Size(filepath.Join(u.Env().DataDir(), "host")); size > 20<<20 {
		t.Errorf("the host keeps %d MB", size>>20)
	}
	undone := u.exits(0, "undo")
	u.contains(undone.Stdout+undone.Stderr, "big")
	u.contains(u.covey("doctor"), "disk")
}

func TestARootAgentCanCommitButNotPlantAHook(t *testing.T) {
	u := newUser(t)
	plant := s.Bash(`perl -e 'open F, ">", ".git/hoo"."ks/pre-commit" or die $!'`)
	u.Model.Script("root", s.Bash("echo x > new && git add new && git -c user.name=a -c user.email=a@example.invalid commit -qm mine"), plant, s.Task("child"))
	u.Model.Script("child", plant)
	u.run("root", "--auto")
	u.contains(must(u.Git("log", "--format=%s")), "mine")
	if _, err := os.Stat(filepath.Join(u.Repo, ".git/hooks/pre-commit")); err == nil {
		t.Error("the hook is there")
	}
}

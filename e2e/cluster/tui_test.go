package cluster_test

import (
	"path/filepath"
	"testing"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func (u *user) tmux(args ...string) {
	u.t.Helper()
	_, err := u.Tmux(args...)
	u.must(err)
}

// enter types a line, and waits for the screen to show some texts.
func (u *user) enter(line string, shown ...string) {
	u.t.Helper()
	u.tmux("send-keys", "-l", line)
	u.tmux("send-keys", "Enter")
	u.must(u.Shows(patience, shown...))
}

func TestTheTerminalInterfaceWorksOnACluster(t *testing.T) {
	u := newUser(t)
	u.need("tmux")
	u.Vars["LANG"], u.Vars["TERM"] = "C.UTF-8", "xterm-256color"
	u.Config["permission"] = object{"bash": object{"*": "allow", "git log*": "ask"}}
	u.must(u.Write("notes.txt", "uncommitted\n"))
	model.Script("typed-child", s.Write("made.txt", "by the child\n"))
	model.Script("typed", s.Bash("git log --oneline"), s.Task("typed-child"), s.Say("The child has made it."))
	u.tmux("new-session", "-d", "-x", "132", "-y", "30", "/bin/sh")
	defer u.tmux("kill-server")
	covey := "clear; " + filepath.Join(u.Bin, "covey")

	u.enter(covey+"; echo left with $?", "Ask, or describe a change", "scripted/model")
	u.enter(s.Prompt("typed")+" @notes.txt please", "git log --oneline")
	time.Sleep(time.Second) // An ask takes a key only once it has been in view for a moment.
	u.tmux("send-keys", "y")
	u.must(u.Shows(patience, "The child has made it."))
	u.exits(0, "resume") // The turn has ended.
	u.enter("!cat notes.txt made.txt", "uncommitted", "by the child")
	u.enter("/diff", "1 + by the child")
	u.tmux("send-keys", "Escape")
	u.must(u.Shows(patience, "not 1 + by the child"))
	u.enter("/exit", "covey apply", "left with 0")
	u.enter(covey+" -c", "The child has made it.")
	u.exits(0, "apply")
	u.holds("made.txt", "by the child\n")
}

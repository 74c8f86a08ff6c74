package cluster_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func TestAJobWorksOnTheCheckoutAndItsResultComesBack(t *testing.T) {
	u := newUser(t)
	const lines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"
	u.must(u.Write("list", lines))
	u.must(u.Write(".gitignore", "deps\n.env\n"))
	u.must(u.Commit())
	u.must(u.Write("untracked", "mine\n"))
	u.must(u.Write(".env", "stays at home\n"))
	u.Config["sandbox"] = object{"setup": "mkdir deps && echo installed > deps/lib"}
	model.Script("carry-child", s.Bash("cat deps/lib untracked > made"))
	model.Script("carry", s.Bash("sed -i 1s/1/one/ list; test ! -e .env && git status --short > status"), s.Task("carry-child"))
	u.exits(0, "run", s.Prompt("carry"))
	u.holds("list", lines)
	u.contains(u.exits(0, "diff").Stdout, "+installed")

	u.must(u.Write("list", strings.Replace(lines, "1", "uno", 1)))
	u.contains(u.exits(1, "apply").Stderr, "conflict: list")
	if _, err := os.Stat(filepath.Join(u.Repo, "made")); err == nil {
		t.Error("a part of the job was applied")
	}
	u.must(u.Write("list", strings.Replace(lines, "9", "nine", 1)))
	u.exits(0, "apply")
	u.holds("list", "one\n2\n3\n4\n5\n6\n7\n8\nnine\n")
	u.holds("made", "installed\nmine\n")
	u.holds("status", " M list\n?? status\n?? untracked\n")

	model.Script("carry-on", s.Bash("sed -i 1s/one/first/ list"))
	u.exits(0, "run", "--continue", s.Prompt("carry-on"))
	u.exits(0, "apply")
	u.holds("list", "first\n2\n3\n4\n5\n6\n7\n8\nnine\n")
	u.exits(0, "undo")
	u.exits(0, "apply")
	u.holds("list", "one\n2\n3\n4\n5\n6\n7\n8\nnine\n")

	model.Script("carry-fork", s.Bash("cp made copied"))
	var forked struct{ SessionID string }
	first, _, _ := strings.Cut(u.exits(0, "run", "--continue", "--fork", "--format", "json", s.Prompt("carry-fork")).Stdout, "\n")
	u.must(json.Unmarshal([]byte(first), &forked))
	u.exits(0, "apply", "-s", forked.SessionID)
	u.holds("copied", "installed\nmine\n")

	u.contains(u.exits(1, "run", "--repo", "file://"+u.Repo, "anything").Stderr, "must be like https://")
	u.contains(u.exits(1, "apply", "--push", "work", "--repo", outsideURL+"/unlisted").Stderr, "an admin has not listed")
}

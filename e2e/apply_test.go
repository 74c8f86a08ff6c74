package e2e_test

import (
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func TestApplyBringsInASubagentsUnmergedWork(t *testing.T) {
	u := newUser(t)
	u.write("list.txt", "1\n2\n3\n4\n5\n")
	u.Model.Script("root", s.Task("a"))
	u.Model.Script("a", s.Bash("sed -i 1s/1/child/ list.txt; echo half > half.txt"), s.Error(400, "it broke"))
	u.run("root")
	u.contains(u.exits(1, "apply").Stderr, "nothing to apply")

	u.write("list.txt", "1\n2\n3\n4\nmine\n")
	u.contains(u.exits(0, "apply", "-s", taskID.FindStringSubmatch(u.result("root", 0))[1]).Stdout, "half.txt", "list.txt")
	u.holds("list.txt", "child\n2\n3\n4\nmine\n")
	u.holds("half.txt", "half\n")
}

package e2e_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func TestTheLaptopsCurlExampleStartsAJob(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	u := newUser(t)
	page, err := os.ReadFile("../docs/api.md")
	u.must(err)
	example := regexp.MustCompile("address=[^`]*").FindString(string(page))
	u.Model.Script("curl", s.Bash("true"))
	u.Vars["PATH"] = u.Bin + ":" + u.Vars["PATH"]
	cmd := exec.Command("bash", "-ec", strings.Replace(example, "Explain this project.", s.Prompt("curl"), 1)+"covey resume")
	cmd.Dir, cmd.Env = u.Repo, u.Env()
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), s.Answer("curl")) {
		t.Errorf("%v\n%s", err, output)
	}
}

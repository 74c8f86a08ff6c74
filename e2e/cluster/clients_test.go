package cluster_test

import (
	"crypto/rand"
	"io"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/covey-dev/covey/clients/web/webtest"
	s "github.com/covey-dev/covey/e2e/scripted"
)

// publish serves the user's repository, whose branch "release" alone has a price, and returns its URL.
func (u *user) publish() string {
	u.git("switch", "-qc", "release")
	u.must(u.Write("price", "release\n"))
	u.must(u.Write("shop.env", "A=1\n"))
	u.must(u.Commit())
	u.git("switch", "-q", "main")
	git, err := exec.LookPath("git")
	u.must(err)
	group := "/git/" + rand.Text()[:6]
	outside.Handle(group+"/", &cgi.Handler{Path: git, Root: group, Args: []string{"http-backend"}, Stderr: io.Discard, Env: []string{
		"GIT_PROJECT_ROOT=" + u.Root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=robot",
	}})
	return outsideURL + group + "/" + filepath.Base(u.Repo)
}

func (u *user) git(args ...string) string {
	u.t.Helper()
	output, err := u.Git(args...)
	u.must(err)
	return output
}

// shell runs a script in the checkout.
func (u *user) shell(script string, args ...string) string {
	u.t.Helper()
	cmd := exec.CommandContext(u.context(), "bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env = u.Repo, u.EnvWithCovey()
	output, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s\ngave %v:\n%s", script, err, output)
	}
	return string(output)
}

func newWebUser(t *testing.T) *user {
	if err := webtest.Missing(); err != nil {
		t.Skip(err)
	}
	return newUser(t)
}

const fixPrice = "sed -i 's/$/, fixed/' price"

func TestTheConsoleRunsAJobFromAGitURLAndPushesIt(t *testing.T) {
	u := newWebUser(t)
	model.Script("console", s.Bash(fixPrice), s.Read("shop.env"))
	model.Script("console-again", s.Bash("cp price note"))
	apply, err := u.Browse(u.context(), "team.mjs", cluster.URL, u.publish())
	u.must(err)
	u.contains(u.git("show", "from-console"), "<dev@example.com>")
	u.contains(u.git("show", "from-console:note"), "release, fixed")

	u.git("switch", "-q", "release")
	u.shell("unset COVEY_SERVER; " + apply)
	u.holds("note", "release, fixed\n")
}

func TestTheTypeScriptSDKRunsAJobFromAGitURL(t *testing.T) {
	u := newWebUser(t)
	model.Script("sdk", s.Bash(fixPrice))
	model.Script("sdk-again", s.Bash("cp price note"))
	output := u.shell(`"$1/node_modules/.bin/esbuild" "$1/typescript/examples/cluster.ts" --bundle --format=esm --conditions=source --outfile="$HOME/cluster.mjs"
		node "$HOME/cluster.mjs" "${@:2}"`, webtest.Workspace(), u.publish(), "release", "from-sdk", s.Prompt("sdk"), s.Prompt("sdk-again"))
	u.contains(output, s.Answer("sdk-again")+" "+u.git("rev-parse", "from-sdk"))
	u.contains(u.git("show", "from-sdk:note"), "release, fixed")
}

func TestCurlRunsAJobFromAGitURLAsPrinted(t *testing.T) {
	for _, program := range []string{"curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	u := newUser(t)
	page, err := os.ReadFile("../../docs/api.md")
	u.must(err)
	example := func(text string) string {
		return regexp.MustCompile("```sh\n([^`]*" + regexp.QuoteMeta(text) + "[^`]*)```").FindStringSubmatch(string(page))[1]
	}
	model.Script("curl", s.Bash(fixPrice))
	model.Script("curl-again", s.Bash("cp price note"))
	const wait = "covey resume $SESSION\n"
	model.Script("curl-then-covey", s.Bash("cp note copy"))
	output := u.shell(strings.NewReplacer(
		"https://git.example.com/shop/api", u.publish(), "Backport the fix.", s.Prompt("curl"), "Add a note.", s.Prompt("curl-again"),
	).Replace(example("covey_api()")+example("/Fetch")+wait+example("Add a note.")+wait+example("/Push")+
		`covey run -s $SESSION "$1" && covey diff -s $SESSION`), s.Prompt("curl-then-covey"))
	u.contains(u.git("show", "backport:note"), "release, fixed")
	u.contains(output, "+++ b/copy")
}

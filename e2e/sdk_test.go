package e2e_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/covey-dev/covey/clients/web/webtest"
	s "github.com/covey-dev/covey/e2e/scripted"
)

// build runs a developer's tool, in the test's own environment.
func (u *user) build(dir, program string, args ...string) {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		u.t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
}

// runExample checks that an SDK's example streams a job, answers a subagent's ask and prints the diff.
func (u *user) runExample(program string, args ...string) {
	u.t.Helper()
	u.askBefore("echo *")
	u.Model.Script("root", s.Task("child"), s.Reply{Text: "Working on it.", Pace: patience / 1000, Calls: s.Read("made.txt").Calls})
	u.Model.Script("child", s.Bash("echo hello > made.txt"))
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(u.context(), program, append(args, s.Prompt("root"))...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = u.Repo, u.EnvWithCovey(), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		u.t.Fatalf("%v\n%s", err, &stderr)
	}
	u.contains(stderr.String(), "Working")
	u.contains(stdout.String(), s.Answer("root"), "+++ b/made.txt", "+hello")
}

func TestSDKExampleInGo(t *testing.T) {
	u := newUser(t)
	example := filepath.Join(u.Home, "example")
	u.build("..", "go", "build", "-o", example, "./clients/sdk/example")
	u.runExample(example)
}

func TestSDKExampleInTypeScriptRunsFromThePackedPackage(t *testing.T) {
	u := newBrowserUser(t)
	empty, source := t.TempDir(), filepath.Join(webtest.Workspace(), "typescript")
	u.build(empty, "sh", "-ec", `tsc="$1/../node_modules/.bin/tsc"
		mkdir package && cp "$1/package.json" package && "$tsc" -p "$1" --outDir package/lib
		npm pack ./package --ignore-scripts && rm -r package
		npm install --prefix . --prefer-offline --no-audit ./*.tgz && "$1/../node_modules/.bin/esbuild" "$1/examples/run.ts" --outfile=run.mjs`, "sh", source)
	u.runExample("node", filepath.Join(empty, "run.mjs"))
}

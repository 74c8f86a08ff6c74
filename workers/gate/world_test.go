package gate

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	allow  = "allow"
	ask    = "ask"
	deny   = "deny"
	wayOut = "way out"
)

// world is a project beside an outside folder and a home, under the default rules and some more.
type world struct {
	Scene
	t    testing.TB
	root string
}

// rules reads lines of "permission|pattern|action".
func rules(lines ...string) (list []config.Rule) {
	for _, line := range lines {
		f := strings.Split(line, "|")
		list = append(list, config.Rule{Permission: f[0], Pattern: f[1], Action: config.Action(f[2])})
	}
	return list
}

func newWorld(t testing.TB, more ...string) *world {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, root: root}
	w.Scene = Scene{Project: root + "/p", Directory: root + "/p", Home: root + "/home", Open: []string{root + "/tmp"}}
	w.Policy.Rules = rules("*|*|allow", "external_directory|*|ask", "read|*.env|ask", "read|*.env.*|ask", "read|*.env.example|allow")
	for _, line := range more {
		w.Policy.Rules = append(w.Policy.Rules, rules(strings.ReplaceAll(line, "ROOT", root))...)
	}
	w.write("main.go", "sub/a.go", ".env.example", "../outside/a", "../home/.ssh/id", "../tmp/spill")
	w.link("door", "../outside")
	return w
}

func (w *world) write(names ...string) {
	for _, name := range names {
		path := filepath.Join(w.Project, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			w.t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("K=1\n"), 0o644); err != nil {
			w.t.Fatal(err)
		}
	}
}

func (w *world) link(name, target string) {
	if err := os.Symlink(target, filepath.Join(w.Project, name)); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) judge(tool string, args map[string]any) Decision {
	w.t.Helper()
	arguments, _ := json.Marshal(args)
	calls := 0
	w.Resolve = func(_ context.Context, paths []string) (resolved []string, _ error) {
		calls++
		for _, path := range paths {
			resolved = append(resolved, new(workspace.Workspace).Resolve(path))
		}
		return resolved, nil
	}
	d, err := Judge(context.Background(), Call{Tool: tool, Arguments: strings.ReplaceAll(string(arguments), "ROOT", w.root)}, w.Scene)
	if err != nil || calls > 2 || strings.Contains(d.Reason, "\n") || (d.Reason == "") != (d.Action == config.Allow) {
		w.t.Fatalf("%s %s: %v after %d calls of Resolve: %+v", tool, arguments, err, calls, d)
	}
	return d
}

func (w *world) bash(line string) Decision { return w.judge("bash", map[string]any{"command": line}) }

func (w *world) file(tool, path string) Decision {
	return w.judge(tool, map[string]any{"filePath": path, "content": "x", "oldString": "old", "newString": "new"})
}

func (w *world) approve(d Decision) {
	for _, need := range d.Ask.GetNeeds() {
		if need.GetAlways() != "" {
			w.Policy.Approvals = append(w.Policy.Approvals, &coveyv1.Approval{Permission: need.GetPermission(), Pattern: need.GetAlways()})
		}
	}
}

func outcome(d Decision) string {
	if d.Ask.GetKind() == coveyv1.AskKind_ASK_KIND_WAY_OUT {
		return wayOut
	}
	return string(d.Action)
}

func (w *world) expect(want string, d Decision) Decision {
	w.t.Helper()
	if outcome(d) != want {
		w.t.Errorf("got %s, want %s: %s", outcome(d), want, d.Reason)
	}
	return d
}

func (w *world) lines(want string, lines ...string) {
	w.t.Helper()
	for _, line := range lines {
		if d := w.bash(line); outcome(d) != want {
			w.t.Errorf("%q: got %s, want %s: %s", line, outcome(d), want, d.Reason)
		}
	}
}

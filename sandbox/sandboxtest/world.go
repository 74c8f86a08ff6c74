package sandboxtest

import (
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox"
)

const patience = 2 * time.Minute

// world is a user's machine in small: a home, a project, and a folder outside both.
type world struct {
	*testing.T
	backend                      sandbox.Backend
	root, home, project, outside string
	env                          []string
	lacks                        []Ability
}

func newWorld(t *testing.T, backend sandbox.Backend, parent string, lacks []Ability) *world {
	root, err := os.MkdirTemp(parent, "covey-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = exec.Command("chmod", "-R", "u+rwX", root).Run()
		if err := os.RemoveAll(root); err != nil {
			t.Error(err)
		}
	})
	w := worldAt(root)
	w.T, w.backend, w.lacks = t, backend, lacks
	w.host(`mkdir "$HOME" "$PROJECT" "$OUTSIDE"`)
	return w
}

func worldAt(root string) *world {
	w := &world{root: root, home: root + "/home", project: root + "/project", outside: root + "/outside"}
	w.env = []string{
		"HOME=" + w.home, "PROJECT=" + w.project, "OUTSIDE=" + w.outside, "PROBE=" + self(),
		"PATH=" + os.Getenv("PATH") + ":" + filepath.Dir(self()),
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com", "GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com",
	}
	return w
}

func (w *world) has(ability Ability) bool { return !slices.Contains(w.lacks, ability) }

func self() string {
	path, _ := os.Executable()
	return path
}

// host runs a script as the user, outside any sandbox, and returns its output.
func (w *world) host(script string) string {
	w.Helper()
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = w.root, w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("on the host, %s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w *world) write(path, content string) {
	w.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		w.Fatal(err)
	}
}

// holds checks a file on the host. Empty content means that there is no such file.
func (w *world) holds(path, want string) {
	w.Helper()
	got, err := os.ReadFile(path)
	if want == "" && !errors.Is(err, fs.ErrNotExist) || strings.TrimSpace(string(got)) != want {
		w.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

// spares checks that a script, whether it fails or writes to an image's own files, leaves the host's file alone.
func (w *world) spares(a agent, path, script string) {
	w.Helper()
	before, _ := os.ReadFile(path)
	a.try(script)
	w.holds(path, strings.TrimSpace(string(before)))
}

// rootSpec describes the root agent, which works in the checkout.
func (w *world) rootSpec() sandbox.Spec {
	agent := &hostv1.Sandbox{Project: w.project, Directory: w.project, RootAgent: true, Umask: 0o022, Shell: "/bin/sh"}
	for _, pair := range w.env {
		agent.Environment = append(agent.Environment, []byte(pair))
	}
	return sandbox.Spec{Agent: agent, Scratch: w.state("root"), Mounts: []sandbox.Mount{{Target: w.project, Layers: []string{w.project}}}}
}

// childSpec describes a writing subagent, whose view is an overlay on the project.
func (w *world) childSpec(name string) sandbox.Spec {
	spec := w.rootSpec()
	spec.Agent.RootAgent, spec.Scratch = false, w.state(name)
	spec.Mounts[0].Upper, spec.Mounts[0].Work = w.state(name+"-upper"), w.state(name+"-work")
	return spec
}

// readerSpec describes an explore subagent of the root.
func (w *world) readerSpec() sandbox.Spec {
	spec := w.rootSpec()
	spec.Agent.RootAgent, spec.Agent.ReadOnly, spec.Scratch = false, true, w.state("reader")
	return spec
}

// specs describes the root agent and a writing subagent.
func (w *world) specs() []sandbox.Spec { return []sandbox.Spec{w.rootSpec(), w.childSpec("child")} }

func (w *world) state(name string) string { return filepath.Join(w.home, ".local/share/covey", name) }

// agent is a running sandbox.
type agent struct {
	sandbox.Process
	t *testing.T
}

func (w *world) start(spec sandbox.Spec) agent {
	w.Helper()
	// The sandbox must outlive the request that started it.
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	process, err := w.backend.Start(ctx, spec)
	if err != nil {
		w.Fatal(err)
	}
	a := agent{process, w.T}
	w.Cleanup(a.stop)
	return a
}

// both starts the root agent and a subagent.
func (w *world) both() []agent { return []agent{w.start(w.rootSpec()), w.start(w.childSpec("child"))} }

func (a agent) stop() {
	if err := a.Stop(); err != nil {
		a.t.Error(err)
	}
}

func send(process sandbox.Process, script string) (r reply, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := process.Dial(ctx)
	if err != nil {
		return r, err
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(time.Now().Add(5*patience)), gob.NewEncoder(conn).Encode(script)); err != nil {
		return r, err
	}
	err = gob.NewDecoder(conn).Decode(&r)
	return r, err
}

func (a agent) try(script string) reply {
	a.t.Helper()
	r, err := send(a, script)
	if err != nil {
		a.t.Fatalf("%s: %v", script, err)
	}
	r.Output = strings.TrimSpace(r.Output)
	return r
}

// can runs scripts that must succeed, and returns the last one's output.
func (a agent) can(scripts ...string) (output string) {
	a.t.Helper()
	for _, script := range scripts {
		r := a.try(script)
		if output = r.Output; !r.OK {
			a.t.Errorf("%s failed: %s", script, output)
		}
	}
	return output
}

func (a agent) cannot(scripts ...string) {
	a.t.Helper()
	for _, script := range scripts {
		if r := a.try(script); r.OK || strings.Contains(r.Output, ": not found") {
			a.t.Errorf("%s was not refused: %s", script, r.Output)
		}
	}
}

func (a agent) prints(script, want string) {
	a.t.Helper()
	if got := a.can(script); got != want {
		a.t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

// neverPrints checks that a script, whether it fails or not, shows no canary.
func (a agent) neverPrints(script string) {
	a.t.Helper()
	if out := a.try(script).Output; strings.Contains(out, "canary") {
		a.t.Errorf("%s printed %s", script, out)
	}
}

func (w *world) eventually(what string, met func() bool) {
	w.Helper()
	for deadline := time.Now().Add(patience); !met(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("waited in vain for %s", what)
		}
	}
}

func (w *world) needs(programs ...string) {
	w.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			w.Skipf("%s is not installed", program)
		}
	}
}

// says checks that err is one line that names the cause.
func (w *world) says(err error, cause string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") {
		w.Errorf("got %v, want one line with %q", err, cause)
	}
}

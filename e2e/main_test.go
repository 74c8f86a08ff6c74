// Package e2e_test runs the real binaries against a scripted model.
package e2e_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// patience bounds every wait. It is long because it only ever passes when a test is failing.
const patience = 2 * time.Minute

var bin = os.Getenv("COVEY_TEST_BIN")

func TestMain(m *testing.M) {
	if bin == "" {
		bin = "../bin"
		if output, err := exec.Command("make", "-C", "..", "build").CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "%s%v\n", output, err)
			os.Exit(1)
		}
	}
	m.Run()
}

type user struct {
	*world.World
	t *testing.T
}

func newUser(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	return newSerialUser(t)
}

func newSerialUser(t *testing.T) *user {
	t.Helper()
	w, err := world.New(bin)
	if err != nil {
		t.Fatal(err)
	}
	u := &user{w, t}
	w.Vars["GORACE"] = "atexit_sleep_ms=0 log_path=" + filepath.Join(w.Root, "race")
	t.Cleanup(func() {
		u.checkRaces()
		if faults := w.Model.Faults(); len(faults) > 0 {
			t.Errorf("the model refused requests: %q", faults)
		}
		if log, _ := os.ReadFile(sdk.LogPath(w.Env())); t.Failed() {
			t.Logf("coveyd.log:\n%s", log[max(0, len(log)-6000):])
		}
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	})
	return u
}

// checkRaces looks for the reports of programs built with -race. A client writes a file of its own,
// and the daemon's log has the daemon's and the tool workers'.
func (u *user) checkRaces() {
	for _, path := range append(must(filepath.Glob(filepath.Join(u.Root, "race.*"))), sdk.LogPath(u.Env())) {
		text, _ := os.ReadFile(path)
		if _, report, found := bytes.Cut(text, []byte("WARNING: DATA RACE")); found {
			u.t.Errorf("a data race, in %s:%.12000s", path, report)
		}
	}
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) context() context.Context {
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	u.t.Cleanup(cancel)
	return ctx
}

func (u *user) write(name, content string) { u.t.Helper(); u.must(u.Write(name, content)) }

// exits runs a command that must end with this status.
func (u *user) exits(status int, args ...string) world.Result {
	u.t.Helper()
	result, err := u.Covey(u.context(), args...)
	if err != nil || result.Status != status {
		u.t.Fatalf("covey %q: %v, status %d, want %d\n%s%s", args, err, result.Status, status, result.Stdout, result.Stderr)
	}
	return result
}

func (u *user) covey(args ...string) string { u.t.Helper(); return u.exits(0, args...).Stdout }

// run runs a job that must finish and print its answer.
func (u *user) run(job string, flags ...string) world.Result {
	u.t.Helper()
	result := u.exits(0, slices.Concat([]string{"run"}, flags, []string{scripted.Prompt(job)})...)
	u.contains(result.Stdout, scripted.Answer(job))
	return result
}

func (u *user) detach(job string, flags ...string) (id string) {
	u.t.Helper()
	return strings.TrimSpace(u.covey(slices.Concat([]string{"run", "--detach"}, flags, []string{scripted.Prompt(job)})...))
}

func (u *user) resume(job string) { u.t.Helper(); u.contains(u.covey("resume"), scripted.Answer(job)) }

// start begins a command, and returns it with a function that waits for its end.
func (u *user) start(args ...string) (*exec.Cmd, func() world.Result) {
	u.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := u.Command(u.context(), args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	u.must(cmd.Start())
	wait := sync.OnceValue(func() world.Result {
		_ = cmd.Wait()
		return world.Result{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
	})
	u.t.Cleanup(func() { wait() })
	return cmd, wait
}

func (u *user) contains(text string, wanted ...string) {
	u.t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			u.t.Errorf("%q is not in:\n%.3000s", want, text)
		}
	}
}

const missing = "(no such file)"

func (u *user) read(name string) string {
	data, err := os.ReadFile(filepath.Join(u.Repo, name))
	if errors.Is(err, fs.ErrNotExist) {
		return missing
	}
	u.must(err)
	return string(data)
}

func (u *user) holds(name, want string) {
	u.t.Helper()
	if got := u.read(name); got != want {
		u.t.Errorf("%s holds %.200q, want %.200q", name, got, want)
	}
}

func (u *user) last(job string) *scripted.Request {
	u.t.Helper()
	requests := u.Model.Requests(job)
	if len(requests) == 0 {
		u.t.Fatalf("%s never reached the model", job)
	}
	return requests[len(requests)-1]
}

func (u *user) result(job string, i int) string {
	u.t.Helper()
	results := u.last(job).Results()
	if i >= len(results) {
		u.t.Fatalf("%s has only these results: %q", job, results)
	}
	return results[i]
}

func (u *user) eventually(what string, holds func() bool) {
	u.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			u.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (u *user) awaitRequests(n int, jobs ...string) {
	u.t.Helper()
	u.eventually(fmt.Sprintf("request %d of %v", n, jobs), func() bool {
		return !slices.ContainsFunc(jobs, func(job string) bool { return u.Model.Count(job) < n })
	})
}

func (u *user) api() *sdk.Client {
	u.t.Helper()
	client, err := sdk.Connect(u.context(), u.Env(), sdk.Options{Daemon: filepath.Join(u.Bin, "coveyd")})
	u.must(err)
	u.t.Cleanup(func() { client.Close() })
	return client
}

// sessions lists the latest job's sessions, by title for subagents and as "root" for the root.
func (u *user) sessions() map[string]*coveyv1.Session {
	u.t.Helper()
	client := u.api()
	defer client.Close()
	roots, err := client.ListSessions(u.context(), &coveyv1.ListSessionsRequest{Limit: 1})
	u.must(err)
	all, err := client.Sessions(u.context(), &coveyv1.ListSessionsRequest{RootId: roots.GetSessions()[0].GetId()})
	u.must(err)
	named := map[string]*coveyv1.Session{}
	for _, session := range all {
		if session.GetParentId() == "" {
			named["root"] = session
		} else {
			named[session.GetTitle()] = session
		}
	}
	return named
}

func (u *user) awaitStatus(name string, status coveyv1.Status) (session *coveyv1.Session) {
	u.t.Helper()
	u.eventually(name+" to be "+status.String(), func() bool {
		session = u.sessions()[name]
		return session.GetStatus() == status
	})
	return session
}

// processes returns the command lines of all that the daemon has running.
func (u *user) processes() (lines []string) {
	for _, pid := range world.Descendants(u.Daemon()) {
		lines = append(lines, world.CommandLine(pid))
	}
	return lines
}

// fanOut scripts n subagents, and returns their names with the reply that starts them all.
func (u *user) fanOut(n int, steps func(job string) []scripted.Step) (jobs []string, start scripted.Reply) {
	for i := range n {
		job := fmt.Sprint("child", i)
		u.Model.Script(job, steps(job)...)
		jobs, start = append(jobs, job), scripted.All(start, scripted.Task(job))
	}
	return jobs, start
}

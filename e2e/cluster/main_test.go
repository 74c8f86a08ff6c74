// Package cluster_test runs the real binaries as a cluster, on real servers. The tests share one
// cluster and take turns, since most of them kill a part of it.
package cluster_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/e2e/cluster/rig"
	"github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
	"github.com/covey-dev/covey/services/auth/authtest"
)

const (
	// patience bounds every wait. It is long because it only ever passes when a test is failing.
	patience = 4 * time.Minute
	// accountKey is the tenant's provider key, which only the agent workers are given.
	accountKey = "sk-account-canary-5519"
	// slowRate is how many requests a minute the provider "slow" takes from the whole fleet.
	slowRate = 100
)

var (
	bin     = cmp.Or(os.Getenv("COVEY_TEST_BIN"), "../../bin")
	cluster *rig.Rig
	model   *scripted.Model
	// outside is the one server that sandboxes may reach. A request to it is a side effect.
	outside    = http.NewServeMux()
	outsideURL string
)

type object = map[string]any

func TestMain(m *testing.M) {
	if os.Getenv("COVEY_TEST_CLUSTER") != "1" {
		fmt.Println("skipped: `make test-cluster` runs these")
		return
	}
	model = scripted.Start()
	outsideURL = httptest.NewServer(outside).URL
	provider := func(options object) object {
		options["baseURL"] = model.URL + "/v1"
		return object{"options": options, "models": object{"model": object{"limit": object{"context": 1_000_000, "output": 4000}}}}
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience/2)
	var err error
	cluster, err = rig.Start(ctx, rig.Options{Bin: bin, Admins: []string{"user:" + authtest.Email}, WorkerEnv: []string{"ACCOUNT_KEY=" + accountKey}, Settings: object{
		"accounts": object{rig.Tenant: object{"model": "scripted/model", "provider": object{
			"scripted": provider(object{"apiKey": "{env:ACCOUNT_KEY}"}),
			"slow":     provider(object{"apiKey": "another", "requestsPerMinute": slowRate}),
		}, "mcp": object{
			"tracker": object{"type": "remote", "url": serveTracker(), "headers": object{"Authorization": "{env:ACCOUNT_KEY}"}},
		}}},
		"gateway": object{"oidc": object{"issuer": authtest.Start(time.Hour).URL, "client_id": authtest.ClientID}},
		"git": object{rig.Tenant: []object{
			{"url": outsideURL + "/git", "push": true}, {"url": outsideURL + "/private", "username": "covey", "password": gitPassword, "push": true},
		}},
		"sandbox": object{"environment": object{"PATH": os.Getenv("PATH")}, "allow_hosts": []string{strings.TrimPrefix(outsideURL, "http://")}},
	}})
	cancel()
	status := 1
	if err == nil {
		status = m.Run()
	}
	if err = cmp.Or(err, cluster.Close()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

// user is an engineer with a checkout. Their own provider, the world's, must never be called.
type user struct {
	*world.World
	t *testing.T
}

func newUser(t *testing.T) *user {
	t.Helper()
	w, err := world.New(bin)
	if err != nil {
		t.Fatal(err)
	}
	u := &user{w, t}
	w.Vars["COVEY_SERVER"], w.Vars["COVEY_TOKEN"] = cluster.URL, cluster.Token
	t.Cleanup(func() {
		if faults := model.Faults(); len(faults) > 0 {
			t.Errorf("the model refused requests: %q", faults)
		}
		if w.Daemon() != 0 || w.Model.Sent("") {
			t.Error("the user's own daemon or provider was used")
		}
		for _, p := range cluster.Roles() {
			if t.Failed() {
				t.Logf("%s:\n%s", p.Name, p.Tail(3000))
			}
		}
		u.must(w.Close())
		u.restore()
	})
	return u
}

// restore makes the cluster whole again.
func (u *user) restore() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for _, cable := range cluster.Cables {
		cable.Mend()
	}
	if !cluster.Redis.Running() {
		defer time.Sleep(3 * time.Second) // Its clients do without it until their next try, once a second.
	}
	for _, p := range append([]*rig.Process{cluster.Postgres, cluster.Redis, cluster.Temporal}, cluster.Roles()...) {
		if !p.Running() {
			u.must(p.Start(ctx))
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

// exits runs a command that must end with this status.
func (u *user) exits(status int, args ...string) world.Result {
	u.t.Helper()
	result, err := u.Covey(u.context(), args...)
	if err != nil || result.Status != status {
		u.t.Fatalf("covey %q: %v, status %d, want %d\n%s%s", args, err, result.Status, status, result.Stdout, result.Stderr)
	}
	return result
}

// attach starts a job in a client that stays with it. finish waits for that client's answer.
func (u *user) attach(job string) (finish func()) {
	var stdout, stderr bytes.Buffer
	cmd := u.Command(u.t.Context(), "run", scripted.Prompt(job))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	u.must(cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait(); close(ended) }()
	u.t.Cleanup(func() {
		if err := <-ended; u.t.Failed() {
			u.t.Logf("the client (%v) said:\n%s", err, stderr.Bytes()[max(0, stderr.Len()-3000):])
		}
	})
	return func() {
		u.t.Helper()
		select {
		case err := <-ended:
			u.must(err)
			u.contains(stdout.String(), scripted.Answer(job))
		case <-u.context().Done():
			u.t.Fatal("the job did not end")
		}
	}
}

func (u *user) await(what string, done func() bool) {
	u.t.Helper()
	for ctx := u.context(); !done(); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil {
			u.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (u *user) contains(text, part string) {
	u.t.Helper()
	if !strings.Contains(text, part) {
		u.t.Errorf("%q is missing from:\n%s", part, text)
	}
}

func (u *user) holds(name, want string) {
	u.t.Helper()
	if got, err := os.ReadFile(filepath.Join(u.Repo, name)); err != nil || string(got) != want {
		u.t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

package enterprise_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/covey-dev/covey/clients/cli"
	"github.com/covey-dev/covey/clients/login"
)

// covey runs a command line, and returns what it wrote.
func (w *world) covey(wantStatus int, stdin string, args ...string) (stdout, stderr string) {
	w.Helper()
	dir, streams := w.TempDir(), []**os.File{&os.Stdin, &os.Stdout, &os.Stderr}
	check(w.T, os.WriteFile(filepath.Join(dir, "0"), []byte(stdin), 0o600))
	for n, stream := range streams {
		real, file := *stream, must(os.OpenFile(filepath.Join(dir, strconv.Itoa(n)), os.O_CREATE|os.O_RDWR, 0o600))
		*stream = file
		defer func() { *stream = real; file.Close() }()
	}
	exit := cli.Main(args)
	stdout, stderr = string(must(os.ReadFile(filepath.Join(dir, "1")))), string(must(os.ReadFile(filepath.Join(dir, "2"))))
	if exit != wantStatus {
		w.Fatalf("covey %q exited with %d: %s%s", args, exit, stdout, stderr)
	}
	return stdout, stderr
}

func TestLoginRefreshesAndAdminCommandsWork(t *testing.T) {
	i := newIssuer(t)
	w := newWorld(t, i.configure)
	for name, value := range map[string]string{"XDG_DATA_HOME": t.TempDir(), "COVEY_SERVER": w.url, "COVEY_SERVER_CA": w.ca, "COVEY_TOKEN": "", "COVEY_TENANT": ""} {
		t.Setenv(name, value)
	}
	has := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
	out := func(args ...string) string { stdout, _ := w.covey(0, "", args...); return stdout }
	failure := func(stdin string, args ...string) string { _, stderr := w.covey(1, stdin, args...); return stderr }

	has(failure("", "whoami"), "covey login")
	stdout, stderr := w.covey(0, "", "login")
	has(stderr, i.URL+"/activate and enter the code WXYZ")
	has(stdout, "Signed in as user:dev@example.com, admin of red")
	var racers sync.WaitGroup
	for range 8 {
		racers.Go(func() { must(login.Token(t.Context(), os.Environ(), w.url+"/")) })
	}
	racers.Wait()
	if has(out("whoami"), "admin of red"); i.Refreshes() != 1 {
		t.Errorf("the login was refreshed %d times", i.Refreshes())
	}

	secret := out("admin", "token", "create", "ci", "--role", "viewer")
	id := strings.Fields(strings.Split(out("admin", "token", "list"), "\n")[1])[0]
	has(out("admin", "quota"), "monthly_cost")
	has(out("admin", "audit", "--since", "1h"), `user:dev@example.com CreateToken - OK {"name":"ci"`)
	has(out("admin", "audit", "--format", "json"), `"action":"CreateToken"`)
	has(failure("covey_wrong", "login", "--with-token"), "unknown or revoked")
	has(out("whoami"), "admin of red")

	stdout, _ = w.covey(0, secret, "login", "--with-token")
	has(stdout, "token:ci:"+id+", viewer of red")
	has(failure("", "admin", "token", "list"), "needs the role admin")
	t.Setenv("COVEY_TOKEN", adminToken("red"))
	out("admin", "token", "revoke", id)
	t.Setenv("COVEY_TENANT", "blue")
	has(failure("", "whoami"), "not in the tenant")
	t.Setenv("COVEY_TOKEN", "")
	has(failure("", "whoami"), "unknown or revoked")
	out("logout")
	has(failure("", "logout"), "no login is saved")
}

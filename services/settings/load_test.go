package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
)

const file = "\uFEFF{\r\n" + `
	// A comment, and a trailing comma.
	"postgres": "postgres://covey:{file:password}@db/covey", "redis": "redis://cache", "bucket": "s3://work",
	"temporal": {"address": "temporal:7233"},
	"internal_tls": {"ca": "a", "cert": "b", "key": "c"},
	"host": {"advertise": "{env:POD_IP}:7401"},
	"accounts": {"*": {"provider": {"openai": {"options": {"apiKey": "{env:KEY}"}}}}},
}`

func load(t *testing.T, text string, role Role, env ...string) (*Config, error) {
	dir := t.TempDir()
	for name, content := range map[string]string{"cluster.json": text, "password": "a\"b{env:KEY}\r\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(dir, "cluster.json"), role, config.Env(env))
}

func TestARoleResolvesOnlyItsOwnSecrets(t *testing.T) {
	worker, err := load(t, file, RoleWorker, "KEY=sk-1")
	if err != nil {
		t.Fatal(err)
	}
	if key := worker.Accounts[AnyTenant].Providers["openai"].Options["apiKey"]; key != "sk-1" || worker.Postgres != `postgres://covey:a"b{env:KEY}@db/covey` {
		t.Errorf("the worker has %v and %s", key, worker.Postgres)
	}
	if !slices.ContainsFunc(worker.Files, func(path string) bool { return filepath.Base(path) == "password" }) {
		t.Errorf("the files to hide are %v", worker.Files)
	}
	host, err := load(t, file, RoleHost, "POD_IP=10.0.0.1", "KEY=sk-1")
	if err != nil || host.Host.Advertise != "10.0.0.1:7401" || host.Host.Listen != ":7401" || host.Accounts != nil || host.Postgres != "" {
		t.Errorf("the host has %+v, %v", host, err)
	}
}

func TestAMistakeIsNamedInOneLine(t *testing.T) {
	for _, c := range []struct {
		role           Role
		from, to, want string
	}{
		{RoleWorker, "", "", "the variable KEY is not set"},
		{RoleMigrate, `"advertise"`, `"advertize"`, `unknown field "advertize"`},
		{RoleMigrate, "file:password", "file:missing", "missing: no such file"},
		{RoleMigrate, `"redis": `, `"redis" `, "line 4"},
		{RoleMigrate, `"redis": `, `"lease_seconds": 0, "redis": `, "lease_seconds at least 1"},
		{RoleHost, "{env:POD_IP}", "", "host.advertise must be ADDRESS:PORT"},
		{RoleGateway, `"key": "c"`, "", `the gateway role needs "internal_tls.key"`},
	} {
		_, err := load(t, strings.Replace(file, c.from, c.to, 1), c.role)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

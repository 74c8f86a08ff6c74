package accounts_test

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider/registry"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/accounts"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/job"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// served takes a project's configuration by way of a client and a gateway to an agent worker.
func served(t *testing.T, server *settings.Config, project config.Config) *job.Job {
	s, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "covey.db"))
	check(t, err)
	defer s.Close()
	project.Project = "/p"
	sent, err := json.Marshal(project.Portable())
	check(t, err)
	gateway, caller := accounts.NewKeeper(s, &settings.Config{Sandbox: server.Sandbox}), &coveyv1.Caller{Directory: "/p", Config: sent}
	check(t, gateway.Strip(caller))
	j, err := job.New(caller)
	check(t, err)
	check(t, gateway.Put(t.Context(), "root", j))
	j, err = accounts.NewKeeper(s, server).Get(t.Context(), "root")
	check(t, err)
	return j
}

func TestAProjectTightensTheSandboxAndNeverLoosensIt(t *testing.T) {
	hosts := []string{"*.example"}
	for name, c := range map[string]struct{ admin, project, want config.Sandbox }{
		"tighter": {
			config.Sandbox{AllowHosts: hosts, Hidden: []string{"a"}, MaxProcesses: 100, MaxMemoryMB: 100},
			config.Sandbox{AllowHosts: []string{"a.example"}, HostLimits: [][]string{{"b"}}, Hidden: []string{"b"}, MaxProcesses: 9, MaxMemoryMB: 8, MaxOutputMB: 7},
			config.Sandbox{AllowHosts: hosts, HostLimits: [][]string{{"b"}, {"a.example"}}, Hidden: []string{"a", "b"}, MaxProcesses: 9, MaxMemoryMB: 8, MaxOutputMB: 7},
		},
		"looser": {
			config.Sandbox{AllowHosts: hosts, MaxMemoryMB: 100},
			config.Sandbox{Backend: "none", Writable: []string{"/"}, PassEnv: []string{"KEY"}, MaxProcesses: 1 << 20, MaxMemoryMB: 101, MaxOutputMB: -1, MaxBuilds: 99},
			config.Sandbox{AllowHosts: hosts, MaxMemoryMB: 100},
		},
	} {
		got := served(t, &settings.Config{Sandbox: settings.Sandbox{Sandbox: c.admin}}, config.Config{Sandbox: c.project}).Config.Sandbox
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAProjectTurnsOffAnAccountsModelsAndServersAndAddsNone(t *testing.T) {
	offer := config.Provider{API: "http://model.test/", Whitelist: []string{"x", "y"}, Models: map[string]config.Model{"x": {}, "y": {}, "z": {}}}
	server := &settings.Config{Accounts: map[string]settings.Account{settings.AnyTenant: {
		Providers: map[string]config.Provider{"a": offer, "b": offer}, MCP: map[string]config.MCPServer{"on": {URL: "u"}, "off": {URL: "u"}},
	}}}
	for _, c := range []struct {
		project config.Config
		want    string
	}{
		{config.Config{}, "a/x a/y b/x b/y "},
		{config.Config{DisabledProviders: []string{"a"}}, "b/x b/y "},
		{config.Config{EnabledProviders: []string{"a", "ollama"}}, "a/x a/y "},
		{config.Config{EnabledProviders: []string{"ollama"}}, ""},
		{config.Config{Providers: map[string]config.Provider{"a": {Whitelist: []string{"z"}}, "b": {Blacklist: []string{"x"}}}}, "b/y "},
	} {
		c.project.MCP = map[string]config.MCPServer{"on": {}, "off": {Enabled: new(false)}}
		j, got := served(t, server, c.project), ""
		models, err := registry.New().List(t.Context(), j.Config, j.Env, true)
		check(t, err)
		for _, model := range models {
			got += model.GetId() + " "
		}
		if got != c.want || j.Config.MCP["off"].On() || j.Config.MCP["on"].URL != "u" {
			t.Errorf("got %q and %v, want %q", got, j.Config.MCP, c.want)
		}
	}
}

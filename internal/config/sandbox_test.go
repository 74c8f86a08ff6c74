package config

import (
	"encoding/json"
	"path/filepath"
	"testing"
)

func TestAFileThatHoldsAKeyIsHidden(t *testing.T) {
	s := newSetup(t, "../home/llm", "k", "../home/mcp", "k", "../home/prompt", "p", userFile, `{
		"provider": {"p": {"options": {"apiKey": "{file:~/llm}"}}}, "agent": {"a": {"prompt": "{file:~/prompt}"}},
		"mcp": {"m": {"url": "https://m.test", "headers": {"X-Id": "{file:~/mcp}"}}}, "sandbox": {"hidden": ["own"]}}`)
	same(t, s.load().Sandbox.Hidden, []string{"own", filepath.Join(s.env.Home(), "llm"), filepath.Join(s.env.Home(), "mcp")})
}

func TestAVariableThatHoldsAKeyIsNamed(t *testing.T) {
	s := newSetup(t, userFile, `{"username": "{env:LONG_NAME}", "provider": {"p": {"options": {
		"apiKey": "{env:HOUSE}", "headers": {"X-User": "{env:WHO}", "X-Home": "{env:HOME}"}}}}}`)
	s.env = append(s.env, "HOUSE=0123456789abcdef", "WHO=me", "LONG_NAME=0123456789abcdef")
	same(t, s.load().KeyVariables, []string{"HOUSE"})
}

func TestAnEmptyListOfHostsReachesTheServer(t *testing.T) {
	for _, file := range []string{userFile, "covey.json"} {
		cfg := newSetup(t, file, `{"sandbox": {"allow_hosts": []}}`).load()
		for _, sent := range []*Config{cfg, cfg.Portable()} {
			var got Config
			data, _ := json.Marshal(sent)
			if err := json.Unmarshal(data, &got); err != nil {
				t.Fatal(err)
			}
			same(t, got.Sandbox.Strictures().HostLimits, [][]string{{}})
		}
	}
}

func TestAnEmptyListOfProvidersEnablesNone(t *testing.T) {
	same(t, newSetup(t, userFile, `{"enabled_providers": []}`).load().EnabledProviders, []string{""})
}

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

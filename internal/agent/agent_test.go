package agent

import (
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
)

func TestRulesApplyInOrderFromBuiltInToTheAgentsOwn(t *testing.T) {
	set := Load(&config.Config{
		Permission: rule(config.Ask, "bash", "rm *"),
		Agents: map[string]config.Agent{
			General:  {Permission: rule(config.Allow, "bash", "rm *")},
			"critic": {Mode: "subagent"},
		},
	})
	for _, c := range []struct {
		agent, permission, text string
		want                    config.Action
	}{
		{Build, "edit", "a.go", config.Allow},
		{Build, "read", ".env", config.Ask},
		{Build, "read", ".env.example", config.Allow},
		{Build, "bash", "rm x", config.Ask},
		{General, "bash", "rm x", config.Allow},
		{General, "task", Explore, config.Allow},
		{General, "task", General, config.Deny},
		{General, "question", "*", config.Deny},
		{Explore, "read", "sub/.env.local", config.Ask},
		{Explore, "edit", "a.go", config.Deny},
		{Plan, "edit", "a.go", config.Deny},
		{Plan, "edit", PlansFolder + "/p.md", config.Allow},
		{"critic", "task", Explore, config.Deny},
	} {
		if got := (permission.Policy{Rules: set[c.agent].Permission}).Decide(c.permission, c.text).Action; got != c.want {
			t.Errorf("%s %s %q: %s, want %s", c.agent, c.permission, c.text, got, c.want)
		}
	}
}

func TestOnlyEnabledAgentsOfTheRightModeCanBePicked(t *testing.T) {
	set := Load(&config.Config{Agents: map[string]config.Agent{Plan: {Disable: true}, "both": {}, Title: {Mode: "all"}}})
	for _, name := range []string{Plan, General, Title, "nobody"} {
		if _, err := set.Primary(name); err == nil || !strings.HasSuffix(err.Error(), "both, build") {
			t.Errorf("Primary(%q): %v", name, err)
		}
	}
	if _, err := set.Subagent("both"); err != nil {
		t.Error(err)
	}
}

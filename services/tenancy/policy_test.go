package tenancy

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line is read later, and can override it
	os.Exit(m.Run())
}

func rules(marked bool) *rapid.Generator[[]config.Rule] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) config.Rule {
		return config.Rule{
			Permission: rapid.SampledFrom([]string{"*", "read"}).Draw(t, "permission"),
			Pattern:    rapid.SampledFrom([]string{"*", "a*", "ab"}).Draw(t, "pattern"),
			Action:     rapid.SampledFrom([]config.Action{config.Allow, config.Ask, config.Deny}).Draw(t, "action"),
			Untrusted:  marked && rapid.Bool().Draw(t, "untrusted"),
		}
	}), 0, 4)
}

func TestTheStricterOfAProjectAndThePolicyDecides(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := Policy{Permission: rules(false).Draw(t, "policy")}
		project := &config.Config{Permission: rules(true).Draw(t, "project"), Agents: map[string]config.Agent{agent.Build: {Permission: rules(true).Draw(t, "agent")}}}
		alone := permission.Policy{Rules: agent.Load(project)[agent.Build].Permission}
		admins := permission.Policy{Rules: append([]config.Rule{{Permission: "*", Pattern: "*", Action: config.Allow}}, policy.Permission...)}

		forged := config.Rule{Permission: "*", Pattern: "*", Action: config.Allow, Imposed: true}
		project.Agents[agent.Build] = config.Agent{Permission: append(project.Agents[agent.Build].Permission, forged)}
		sent, _ := json.Marshal(project)
		caller, applied := &coveyv1.Caller{Config: sent}, &config.Config{}
		if err := policy.Apply(caller); err != nil || json.Unmarshal(caller.GetConfig(), applied) != nil {
			t.Fatal(err)
		}
		if once := caller.GetConfig(); policy.Apply(caller) != nil || !bytes.Equal(once, caller.GetConfig()) {
			t.Errorf("applied twice, %s became %s", once, caller.GetConfig())
		}

		both := permission.Policy{Rules: agent.Load(applied)[agent.Build].Permission}
		for _, path := range []string{"ab", "ac", "b"} {
			want := alone.Decide("read", path).Action
			if other := admins.Decide("read", path).Action; other.Stricter(want) {
				want = other
			}
			if got, searched := both.Decide("read", path).Action, permission.ReadActionIn(both.ReadRules(), "", path); got != want || searched != want {
				t.Errorf("%s gets %s, and %s in a search; want %s", path, got, searched, want)
			}
		}
		if permission.Hidden(both.Rules, "read") != (permission.Hidden(alone.Rules, "read") || permission.Hidden(admins.Rules, "read")) {
			t.Error("the tool is offered though one party denies it, or the other way round")
		}
	})
}

package permission

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/wildcard"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// rules reads lines of "permission:pattern:action".
func rules(lines ...string) (list []config.Rule) {
	for _, line := range lines {
		f := strings.Split(line, ":")
		list = append(list, config.Rule{Permission: f[0], Pattern: f[1], Action: config.Action(f[2])})
	}
	return list
}

func TestPolicy(t *testing.T) {
	approved := []*coveyv1.Approval{{Permission: "bash", Pattern: "rm *"}}
	for name, c := range map[string]struct {
		policy Policy
		text   string
		want   config.Action
	}{
		"no match asks":             {Policy{Rules: rules("edit:*:allow")}, "rm a", config.Ask},
		"the last match wins":       {Policy{Rules: rules("bash:rm *:deny", "*:*:allow")}, "rm a", config.Allow},
		"the ceiling denies":        {Policy{Rules: rules("*:*:allow"), Ceiling: rules("bash:rm *:deny")}, "rm a", config.Deny},
		"by its own last match":     {Policy{Rules: rules("*:*:allow"), Ceiling: rules("bash:*:deny", "bash:rm *:ask")}, "rm a", config.Allow},
		"the ceiling allows none":   {Policy{Rules: rules("*:*:ask"), Ceiling: rules("*:*:allow")}, "rm a", config.Ask},
		"an approval lifts an ask":  {Policy{Rules: rules("*:*:ask"), Approvals: approved}, "rm a", config.Allow},
		"and not a deny":            {Policy{Rules: rules("*:*:deny"), Approvals: approved}, "rm a", config.Deny},
		"nor what may be denied":    {Policy{Rules: rules("*:*:ask", "bash:rm -r *:deny"), Approvals: approved}, "rm " + wildcard.Unknown, config.Ask},
		"unknown, and no rule near": {Policy{Rules: rules("*:*:allow", "bash:rm *:deny")}, "ls " + wildcard.Unknown, config.Allow},
	} {
		if got := c.policy.Decide("bash", c.text).Action; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestHiddenOnlyWhenEveryUseIsDenied(t *testing.T) {
	for want, lists := range map[bool][][]config.Rule{
		true:  {rules("*:*:deny"), rules("edit:a:allow", "edit:*:deny"), rules("edit:*:deny", "edit:a:deny", "bash:*:allow")},
		false: {nil, rules("edit:*:deny", "edit:a:ask"), rules("edit:a:deny")},
	} {
		for _, list := range lists {
			if Hidden(list, "edit") != want {
				t.Errorf("%v: want %v", list, want)
			}
		}
	}
}

func TestAbsolutePatternsGuardSearchesToo(t *testing.T) {
	list := ReadRules(rules("*:*:allow", "read:/home/*.pem:deny"))
	for path, want := range map[string]config.Action{"a.pem": config.Deny, "../a.pem": config.Deny, "../../a.pem": config.Allow} {
		if got := ReadActionIn(list, "/home/p", path); got != want {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func someRules(untrusted *rapid.Generator[bool]) *rapid.Generator[[]config.Rule] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) config.Rule {
		return config.Rule{
			Permission: rapid.SampledFrom([]string{"read", "*", "edit"}).Draw(t, "permission"),
			Pattern:    rapid.SampledFrom([]string{"*", "a*", "*b", "ab"}).Draw(t, "pattern"),
			Action:     rapid.SampledFrom([]config.Action{config.Allow, config.Ask, config.Deny}).Draw(t, "action"),
			Untrusted:  untrusted.Draw(t, "untrusted"),
		}
	}), 0, 5)
}

func TestUntrustedRulesNeverLoosen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		own, added := someRules(rapid.Just(false)).Draw(t, "own"), someRules(rapid.Just(true)).Draw(t, "added")
		both := slices.Insert(slices.Clone(own), rapid.IntRange(0, len(own)).Draw(t, "at"), added...)
		for _, text := range []string{"a", "b", "ab", "c"} {
			if before, after := (Policy{Rules: own}).Decide("read", text), (Policy{Rules: both}).Decide("read", text); before.Action.Stricter(after.Action) {
				t.Fatalf("%s went from %s to %s", text, before.Action, after.Action)
			}
		}
	})
}

func TestTheWorkerJudgesReadsAsTheGateDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		policy := Policy{Rules: someRules(rapid.Bool()).Draw(t, "rules"), Ceiling: someRules(rapid.Bool()).Draw(t, "ceiling")}
		for _, path := range []string{"a", "b", "ab", "c"} {
			if got, want := ReadActionIn(policy.ReadRules(), "", path), policy.Decide("read", path).Action; got != want {
				t.Fatalf("%s: got %s, want %s", path, got, want)
			}
		}
	})
}

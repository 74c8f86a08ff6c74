package permission

import (
	"slices"

	"github.com/covey-dev/covey/internal/config"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

// ceilingMark is the action of the entry that parts an agent's read rules from its ceiling's.
const ceilingMark = "ceiling"

// ReadRules picks the rules that bear on reading files, for the host and the tool worker.
func ReadRules(rules []config.Rule) []*workerv1.ReadRule {
	picked := []*workerv1.ReadRule{{Pattern: "*", Action: string(config.Ask)}}
	for _, rule := range rules {
		if !Match(rule.Permission, "read") {
			continue
		}
		if rule.Pattern == "*" {
			picked = picked[:0]
		}
		picked = append(picked, &workerv1.ReadRule{Pattern: rule.Pattern, Action: string(rule.Action)})
	}
	return picked
}

// ReadRules is like the function of that name, and carries the ceiling's denials too.
func (p Policy) ReadRules() []*workerv1.ReadRule {
	rules, ceiling := ReadRules(p.Rules), ReadRules(p.Ceiling)
	if !slices.ContainsFunc(ceiling, func(r *workerv1.ReadRule) bool { return r.GetAction() == string(config.Deny) }) {
		return rules
	}
	return slices.Concat(rules, []*workerv1.ReadRule{{Action: ceilingMark}}, ceiling)
}

// ReadAction judges a path, relative to the project, by a list from ReadRules. An empty list
// guards nothing.
func ReadAction(rules []*workerv1.ReadRule, relPath string) config.Action {
	mark := slices.IndexFunc(rules, func(r *workerv1.ReadRule) bool { return r.GetAction() == ceilingMark })
	if mark >= 0 {
		if ReadAction(rules[mark+1:], relPath) == config.Deny {
			return config.Deny
		}
		rules = rules[:mark]
	}
	for _, rule := range slices.Backward(rules) {
		if Match(rule.GetPattern(), relPath) {
			return config.Action(rule.GetAction())
		}
	}
	return config.Allow
}

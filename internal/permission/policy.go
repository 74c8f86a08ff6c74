// Package permission decides what ordered rules say about a command, a path or a name.
package permission

import (
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Policy is everything that decides one agent's calls.
type Policy struct {
	// Rules are the agent's. The last match wins, and no match asks.
	Rules []config.Rule
	// Ceiling is the session's. What its own last match denies is denied, whatever Rules say.
	Ceiling []config.Rule
	// Approvals turn an ask into an allow. They never outrank a deny.
	Approvals []*coveyv1.Approval
}

// Subject is what a call wants, in each way that a rule could name it.
type Subject struct {
	Permission string
	// Texts are equal spellings; a rule may match any of them. They may hold Unknown.
	Texts []string
	// Aliases are looser spellings, which only a rule that asks or denies may match:
	// `ls *` denies `./ls`, but does not allow it.
	Aliases []string
	// Absolute is a file's full path, for the patterns that begin with a slash.
	Absolute string
	// Explicit says that only a rule that spells out Permission counts, so `*` does not.
	Explicit bool
}

// Verdict is a policy's answer.
type Verdict struct {
	Action config.Action
	// Rule decided. It is zero if none matched.
	Rule config.Rule
	// Unsure says that Rule may or may not apply, depending on the subject's Unknown parts.
	Unsure bool
}

// Decide judges a plain text, such as a URL or an agent's name.
func (p Policy) Decide(permission, text string) Verdict {
	return p.Judge(Subject{Permission: permission, Texts: []string{text}})
}

// Judge applies the ceiling, the rules and the approvals. A subject with Unknown parts asks if a
// rule that asks or denies could match it.
func (p Policy) Judge(s Subject) Verdict {
	ceiling, doubt := s.lastMatch(p.Ceiling, config.Deny)
	if ceiling.Action == config.Deny {
		return Verdict{Action: config.Deny, Rule: ceiling}
	}
	rule, ownDoubt := s.lastMatch(p.Rules, config.Deny)
	if rule.Action == config.Deny {
		return Verdict{Action: config.Deny, Rule: rule}
	}
	// No approval settles what may turn out to be denied.
	for _, denial := range []config.Rule{ownDoubt, doubt} {
		if denial.Action != "" {
			return Verdict{Action: config.Ask, Rule: denial, Unsure: true}
		}
	}
	verdict := Verdict{Action: config.Ask, Rule: rule}
	if rule.Action == config.Allow {
		if _, doubt = s.lastMatch(p.Rules, config.Ask); doubt.Action == "" {
			return Verdict{Action: config.Allow, Rule: rule}
		}
		verdict.Rule, verdict.Unsure = doubt, true
	}
	for _, approval := range p.Approvals {
		if approval.GetPermission() == s.Permission && s.matches(approval.GetPattern(), config.Allow, Match) {
			return Verdict{Action: config.Allow, Rule: verdict.Rule}
		}
	}
	return verdict
}

// lastMatch returns the last rule that surely matches, and a later one with the feared action
// that might.
func (s Subject) lastMatch(rules []config.Rule, feared config.Action) (sure, doubt config.Rule) {
	for _, rule := range slices.Backward(rules) {
		if rule.Permission != s.Permission && (s.Explicit || !Match(rule.Permission, s.Permission)) {
			continue
		}
		if s.matches(rule.Pattern, rule.Action, Match) {
			return rule, doubt
		}
		if doubt.Action == "" && rule.Action == feared && s.matches(rule.Pattern, rule.Action, mayMatch) {
			doubt = rule
		}
	}
	return config.Rule{}, doubt
}

func (s Subject) matches(pattern string, action config.Action, match func(pattern, text string) bool) bool {
	if s.Absolute != "" && strings.HasPrefix(pattern, "/") {
		return match(pattern, s.Absolute)
	}
	fits := func(text string) bool { return match(pattern, text) }
	return slices.ContainsFunc(s.Texts, fits) || action != config.Allow && slices.ContainsFunc(s.Aliases, fits)
}

// Hidden reports whether rules deny every use of a permission, so that its tool is not offered.
func Hidden(rules []config.Rule, permission string) bool {
	for _, rule := range slices.Backward(rules) {
		if Match(rule.Permission, permission) && (rule.Action != config.Deny || rule.Pattern == "*") {
			return rule.Action == config.Deny
		}
	}
	return false
}

// Describe gives a rule as a user would write it.
func Describe(rule config.Rule) string {
	if rule.Pattern == "*" {
		return fmt.Sprintf("%q: %q", rule.Permission, rule.Action)
	}
	return fmt.Sprintf("%q: {%q: %q}", rule.Permission, rule.Pattern, rule.Action)
}

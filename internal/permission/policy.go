// Package permission decides what ordered rules say about a command, a path or a name.
package permission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/wildcard"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

var authors = []config.Author{config.User, config.Checkout, config.Admin}

// Match reports whether text fits a rule's pattern. See [wildcard.Match].
func Match(pattern, text string) bool { return wildcard.Match(pattern, text) }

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
	// Texts are equal spellings; a rule may match any of them. They may hold [wildcard.Unknown].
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
	// Unsure says that Rule may or may not apply, depending on the subject's unknown parts.
	Unsure bool
}

// Decide judges a plain text, such as a URL or an agent's name.
func (p Policy) Decide(permission, text string) Verdict {
	return p.Judge(Subject{Permission: permission, Texts: []string{text}})
}

// Judge applies the ceiling, the rules and the approvals. A subject with unknown parts asks if a
// rule that asks or denies could match it.
func (p Policy) Judge(s Subject) Verdict {
	own := s.lastMatch(p.Rules, config.User)
	if own.sure.Action == "" {
		own.ask = &Verdict{Action: config.Ask}
	}
	added, imposed := s.lastMatch(p.Rules, config.Checkout), s.lastMatch(p.Rules, config.Admin)
	lists := []outcome{own, added, imposed}
	for _, author := range authors {
		lists = append(lists, s.lastMatch(p.Ceiling, author))
	}
	for _, list := range lists {
		if list.sure.Action == config.Deny {
			return Verdict{Action: config.Deny, Rule: list.sure}
		}
	}
	for _, list := range lists {
		if list.mayDeny != nil { // no approval settles what may turn out to be denied
			return *list.mayDeny
		}
	}
	ask := cmp.Or(own.ask, added.ask, imposed.ask)
	if ask == nil || slices.ContainsFunc(p.Approvals, s.approvedBy) {
		return Verdict{Action: config.Allow, Rule: own.sure}
	}
	return *ask
}

// outcome is what one list of rules says.
type outcome struct {
	sure    config.Rule // the last rule that surely matches
	ask     *Verdict    // that rule if it asks, or a later one that might
	mayDeny *Verdict
}

func (s Subject) lastMatch(rules []config.Rule, author config.Author) (out outcome) {
	for _, rule := range slices.Backward(rules) {
		if rule.Author() != author || rule.Permission != s.Permission && (s.Explicit || !Match(rule.Permission, s.Permission)) {
			continue
		}
		switch {
		case s.matches(rule.Pattern, rule.Action, Match):
			if out.sure = rule; rule.Action == config.Ask {
				out.ask = &Verdict{Action: config.Ask, Rule: rule}
			}
			return out
		case rule.Action == config.Allow || !s.matches(rule.Pattern, rule.Action, wildcard.MayMatch):
		case rule.Action == config.Deny:
			out.mayDeny = &Verdict{Action: config.Ask, Rule: rule, Unsure: true}
		default:
			out.ask = &Verdict{Action: config.Ask, Rule: rule, Unsure: true}
		}
	}
	return out
}

func (s Subject) approvedBy(approval *coveyv1.Approval) bool {
	return approval.GetPermission() == s.Permission && s.matches(approval.GetPattern(), config.Allow, Match)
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
	return slices.ContainsFunc(authors, func(author config.Author) bool { return deniesAll(rules, permission, author) })
}

func deniesAll(rules []config.Rule, permission string, author config.Author) bool {
	for _, rule := range slices.Backward(rules) {
		if rule.Author() == author && Match(rule.Permission, permission) && (rule.Action != config.Deny || rule.Pattern == "*") {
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

package config

import (
	"cmp"
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/wildcard"
)

func (l *loader) distrusts(s *source) bool { return s.level != "" && !l.config.Trusted }

func secretFiles() []Rule {
	return []Rule{
		{Permission: "read", Pattern: "*.env", Action: Ask},
		{Permission: "read", Pattern: "*.env.*", Action: Ask},
		{Permission: "read", Pattern: "*.env.example", Action: Allow},
	}
}

// mayShare reports whether a checkout may put a file before the model on its own say: the file
// is inside it once links are followed, and is not guarded.
func (l *loader) mayShare(level, path string) bool {
	top := l.config.Project
	if !l.config.Git {
		top = level
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		resolved = path // reading it will fail too
	}
	for _, path := range []string{path, resolved} {
		rel, inside := within(top, path)
		if !inside || slices.Contains(strings.Split(rel, "/"), ".git") || l.guarded(rel, path) {
			return false
		}
	}
	return true
}

func (l *loader) guarded(rel, path string) bool {
	// A folder above the checkout, or a home folder that is one, holds credentials in its dot files.
	if inHome, ok := within(l.env.Home(), path); ok && strings.HasSuffix(rel, inHome) && strings.HasPrefix(inHome, ".") {
		return true
	}
	for _, rule := range slices.Backward(l.guards) {
		// A rule for every file says how the agent works, and nothing about which files are secret.
		if rule.Pattern != "*" && wildcard.Match(rule.Permission, "read") && (wildcard.Match(rule.Pattern, rel) || wildcard.Match(rule.Pattern, path)) {
			return rule.Action != Allow
		}
	}
	return false
}

// restrict removes from an untrusted source all that is not known to be harmless, so a new key
// needs trust until it is listed here. It takes the rules out and returns them.
func (l *loader) restrict(root *node) (rules *node) {
	root.walk("", func(_ string, n *node) { n.untrusted = true })
	rules = l.takeRules(root, "")
	l.keepHarmless(root, "", func(key string, value *node) bool {
		own := l.user.get(key)
		switch key {
		case "model", "small_model", "fallback_models", "instructions", "compaction", "tool_output", "park_hours", "agent", "sandbox", "skills":
			return true
		case "command":
			l.restrictCommands(value)
			return true
		case "default_agent":
			return l.usersAgent() == ""
		case "enabled_providers":
			return own == nil
		case "disabled_providers":
			*value = *union(own, value)
			return true
		case "lsp", "formatter":
			return value.value() == false
		case "snapshot":
			return value.value() == true
		case "subagent_depth":
			return number(value) <= limit(own, Defaults("", false).SubagentDepth)
		case "max_subagents":
			return number(value) <= limit(own, Defaults("", false).MaxSubagents)
		}
		return false
	})
	l.restrictSandbox(root.get("sandbox"))
	for name, agent := range root.get("agent").members() {
		rules = merge(rules, nest(l.takeRules(agent, name), "agent", name))
		l.restrictAgent(name, agent)
	}
	return rules
}

func (l *loader) restrictSandbox(sandbox *node) {
	l.keepHarmless(sandbox, "sandbox", func(key string, value *node) bool {
		own := l.user.get("sandbox", key)
		lowers := func(unset int) bool {
			return number(value) > 0 && number(value) <= cmp.Or(limit(own, 0), float64(unset))
		}
		switch key {
		case "hidden":
			*value = *union(own, value)
			return true
		case "allow_hosts": // It narrows the user's list now, and needs trust to replace it.
			var hosts []string
			l.fail(value.decode(&hosts))
			l.config.Sandbox.HostLimits = withLists(l.config.Sandbox.HostLimits, hosts)
		case "max_processes":
			return lowers(DefaultMaxProcesses)
		case "max_output_mb":
			return lowers(DefaultMaxOutputMB)
		case "max_memory_mb":
			return lowers(math.MaxInt32)
		}
		return false
	})
}

// usersAgent is the agent that jobs start with, if the user has chosen it or given it settings.
// A checkout that put another in its place would shed its rules.
func (l *loader) usersAgent() string {
	if name := l.user.get("default_agent").text(); name != "" || l.user.get("agent", "build") == nil {
		return name
	}
	return "build"
}

func (l *loader) restrictAgent(name string, agent *node) {
	path := joinKey("agent", name)
	l.keepHarmless(agent, path, func(key string, _ *node) bool {
		switch key {
		case "description", "prompt", "model", "variant", "temperature", "top_p", "hidden", "color", "options":
			return true
		case "mode", "disable", "steps":
			return l.user.get("agent", name, key) == nil && l.usersAgent() != name
		}
		return false
	})
	l.keepHarmless(agent.get("options"), joinKey(path, "options"), func(key string, _ *node) bool {
		return slices.Contains([]string{"reasoningEffort", "reasoningSummary", "textVerbosity", "thinking"}, key)
	})
}

func (l *loader) keepHarmless(object *node, path string, harmless func(key string, value *node) bool) {
	object.keep(func(key string, value *node) bool {
		ok := harmless(key, value)
		if !ok {
			l.withhold(value.at, joinKey(path, key))
		}
		return ok
	})
}

// takeRules moves the rules of the top level, or of an agent, to an object of their own.
func (l *loader) takeRules(owner *node, agent string) *node {
	rules := newObject(position{})
	for _, key := range []string{"tools", "permission"} {
		table := owner.take(key)
		if table == nil {
			continue
		}
		rules.set(key, table)
		path := key
		if agent != "" {
			path = "agent." + agent + "." + key
		}
		for name, value := range table.members() {
			one := l.rules(nest(value, key, name), true)
			if slices.ContainsFunc(one, func(rule Rule) bool { return l.wouldLoosen(rule, agent) }) {
				l.withhold(value.at, joinKey(path, name))
			}
		}
	}
	return rules
}

// wouldLoosen guesses whether trust would make a difference to a rule. It only feeds the warning:
// Rule.Untrusted is what holds the rule back.
func (l *loader) wouldLoosen(rule Rule, agent string) bool {
	stricter := slices.Concat(l.guards, l.rules(l.user.get("agent", agent), false))
	for _, name := range []string{"external_directory", "external_write", "hidden_read", "unsandboxed", "shared_write", "doom_loop"} {
		stricter = append(stricter, Rule{Permission: name, Pattern: "*", Action: Ask})
	}
	if agent == "plan" || agent == "explore" {
		stricter = append(stricter, Rule{Permission: "edit", Pattern: "*", Action: Deny})
	}
	overlap := func(a, b string) bool { return wildcard.Match(a, b) || wildcard.Match(b, a) }
	return slices.ContainsFunc(stricter, func(other Rule) bool {
		return other.Action.Stricter(rule.Action) && overlap(other.Permission, rule.Permission) && overlap(other.Pattern, rule.Pattern)
	})
}

func number(n *node) float64 {
	text, _ := n.value().(json.Number)
	value, _ := text.Float64() // check has vouched for it
	return value
}

func limit(own *node, fallback int) float64 {
	if own == nil {
		return float64(fallback)
	}
	return number(own)
}

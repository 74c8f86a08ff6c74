package config

import (
	"cmp"
	"fmt"
	"strings"
)

// repeatMark follows a permission's name in a key that must not merge with others of that name.
const repeatMark = "\x00"

// normalizeRules brings the rules of the top level, or of an agent, to the form
// {permission: {pattern: action}}, and checks them.
func (l *loader) normalizeRules(owner *node, path string) {
	table, key := owner.get("permission"), joinKey(path, "permission")
	switch {
	case table == nil || table.is(scalarKind) && table.value() == nil:
		table = newObject(owner.at)
	case !table.is(objectKind):
		table = nest(table, "*")
	}
	if list := owner.take("permissions"); list != nil {
		l.addListedRules(table, list, joinKey(path, "permissions"))
	}
	for name, patterns := range table.members() {
		if !patterns.is(objectKind) {
			// A bare action replaces what weaker files say, but stays beneath a stronger file's patterns.
			patterns = nest(patterns, "*")
			patterns.whole = true
			table.set(name, patterns)
		}
		if meant := meantPermission(name); meant != "" {
			l.warn(patterns.at, joinKey(key, name), "no such permission; did you mean %q?", meant)
		}
		for pattern, action := range patterns.members() {
			if a := Action(action.text()); a != Allow && a != Ask && a != Deny {
				l.fail(action.at.errorf(strings.TrimSuffix(joinKey(joinKey(key, name), pattern), ".*"), "want allow, ask or deny"))
			}
		}
	}
	if owner.take("permission"); len(table.keys) > 0 {
		owner.set("permission", table)
	}
}

// addListedRules takes version 2's [{action, resource, effect}], in order.
func (l *loader) addListedRules(table, list *node, key string) {
	if !list.is(listKind) {
		l.fail(list.at.errorf(key, `want a list of {action, resource, effect}; a table of rules goes under "permission"`))
	}
	for i, item := range list.items {
		name, effect := item.get("action").text(), item.get("effect")
		if name == "" || effect == nil {
			l.fail(item.at.errorf(key, "want {action, resource, effect}"))
			return
		}
		name = cmp.Or(map[string]string{"shell": "bash", "subagent": "task"}[name], name)
		table.set(fmt.Sprint(name, repeatMark, item.at, i), nest(effect, cmp.Or(item.get("resource").text(), "*")))
	}
}

// meantPermission guesses at a misspelt name. Any name may be an outside tool's, so it only warns.
func meantPermission(name string) string {
	known := map[string]bool{}
	for _, name := range strings.Fields(`read edit glob grep list bash task skill lsp question webfetch websearch codesearch
		sourcegraph todowrite todoread doom_loop plan_enter plan_exit external_directory external_write hidden_read unsandboxed shared_write`) {
		known[name] = true
	}
	switch {
	case known[name] || strings.ContainsAny(name, "*?"+repeatMark):
		return ""
	case name == "shell":
		return "bash"
	case toolPermission(name) != name:
		return toolPermission(name)
	}
	return nearest(name, known)
}

func toolPermission(tool string) string {
	switch tool {
	case "write", "patch", "apply_patch", "multiedit":
		return "edit"
	}
	return tool
}

// rules flattens the legacy `tools`, then `permission`, in written order.
func (l *loader) rules(owner *node, untrusted bool) (rules []Rule) {
	for tool, on := range owner.get("tools").members() {
		rule := Rule{Permission: toolPermission(tool), Pattern: "*", Action: Deny, Untrusted: untrusted}
		if on.value() == true {
			rule.Action = Allow
		}
		rules = append(rules, rule)
	}
	for name, patterns := range owner.get("permission").members() {
		name = joinKey("", name)
		for pattern, action := range patterns.members() {
			if name != "bash" { // a command's ~ is judged as written
				pattern = expandHome(pattern, l.env.Home())
			}
			if name == "read" || name == "edit" { // searches and the sandbox know a project's files by relative paths
				pattern = strings.TrimPrefix(pattern, l.config.Project+"/")
			}
			rules = append(rules, Rule{Permission: name, Pattern: pattern, Action: Action(action.text()), Untrusted: untrusted})
		}
	}
	return rules
}

package config

import (
	"reflect"
	"strings"
)

// normalize rewrites the older and newer spellings of one source into version 1's.
func (l *loader) normalize(root *node) {
	for _, agent := range root.get("mode").members() {
		if agent.is(objectKind) {
			agent.set("mode", &node{scalar: "primary", at: agent.at})
		}
	}
	rename(root, "mode", "agent")
	rename(root, "agents", "agent")
	rename(root, "providers", "provider")
	rename(root, "snapshots", "snapshot")
	rename(root, "plugins", "plugin")
	normalizeCommands(root)
	l.normalizeMCP(root)
	if skills := root.get("skills"); skills.is(listKind) {
		root.set("skills", nest(skills, "paths"))
	}
	for _, provider := range root.get("provider").members() {
		if name := provider.get("package"); name.text() != "" {
			name.scalar = strings.TrimPrefix(name.text(), "aisdk:")
		}
		rename(provider, "package", "npm")
		rename(provider, "settings", "options")
		for _, model := range provider.get("models").members() {
			rename(model, "settings", "options")
		}
	}
	compaction := root.get("compaction")
	rename(compaction, "buffer", "reserved")
	if tokens := compaction.get("keep").take("tokens"); tokens != nil {
		compaction.set("preserve_recent_tokens", tokens)
		compaction.take("keep")
	}
	l.normalizeRules(root, "")
	for name, agent := range root.get("agent").members() {
		if agent.is(objectKind) {
			l.normalizeAgent(agent, joinKey("agent", name))
		}
	}
}

func (l *loader) normalizeAgent(agent *node, path string) {
	rename(agent, "system", "prompt")
	rename(agent, "disabled", "disable")
	rename(agent, "maxSteps", "steps")
	agent.take("name")
	splitVariant(agent)
	if mode := agent.get("mode"); mode.text() != "" && mode.text() != "primary" && mode.text() != "subagent" && mode.text() != "all" {
		l.fail(mode.at.errorf(joinKey(path, "mode"), "want primary, subagent or all"))
	}
	l.normalizeRules(agent, path)

	// Any other key is an option for the provider.
	known, options := fieldsOf(reflect.TypeFor[writtenAgent]()), newObject(agent.at)
	agent.keep(func(key string, value *node) bool {
		if known[key] != nil {
			return true
		}
		if near := nearest(key, known); near != "" && key != "top_k" {
			l.warn(value.at, joinKey(path, key), "unknown key, passed to the provider; did you mean %q?", near)
		}
		options.set(key, value)
		return false
	})
	if len(options.keys) > 0 {
		agent.set("options", merge(options, agent.get("options")))
	}
}

// rename moves a value to another key, beneath whatever is there.
func rename(object *node, from, to string) {
	if value := object.take(from); value != nil {
		object.set(to, merge(value, object.get(to)))
	}
}

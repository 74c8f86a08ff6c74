package config

import (
	"reflect"
	"regexp"
	"strings"
	"sync"
)

// ShellExpansion matches !`command` in a command's template.
var ShellExpansion = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("!`([^`]+)`") })

func normalizeCommands(root *node) {
	rename(root, "commands", "command")
	for _, command := range root.get("command").members() {
		rename(command, "subagent", "subtask")
		splitVariant(command)
	}
}

// splitVariant reads a model that is written as provider/model#variant.
func splitVariant(owner *node) {
	if model, variant, ok := strings.Cut(owner.get("model").text(), "#"); ok {
		owner.get("model").scalar = model
		owner.set("variant", &node{scalar: variant, at: owner.get("model").at})
	}
}

// dropOtherPrograms removes from a Markdown command what it says to other programs, such as argument-hint.
func dropOtherPrograms(command *node) {
	known := fieldsOf(reflect.TypeFor[Command]())
	command.keep(func(key string, _ *node) bool { return key == "subagent" || nearest(key, known) != "" })
}

// restrictCommands removes the commands that would start a program, or change one of the user's.
func (l *loader) restrictCommands(commands *node) {
	l.keepHarmless(commands, "command", func(name string, command *node) bool {
		return !ShellExpansion().MatchString(command.get("template").text()) && l.user.get("command", name) == nil
	})
}

func (l *loader) settleCommands(written *node) {
	for name, command := range written.members() {
		if strings.TrimSpace(l.config.Commands[name].Template) == "" {
			l.warn(command.at, joinKey("command", name), "this command is skipped, as it has no template")
			delete(l.config.Commands, name)
		}
	}
}

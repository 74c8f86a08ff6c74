package config

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// maxTextBytes bounds all instructions together, and all {file:} text together.
const maxTextBytes = 16 << 20

// loader holds one Load's state. Its steps go on after an error, and the first is reported.
type loader struct {
	dir     string
	env     Env
	levels  []string // from dir up to the checkout's top
	sources []*source
	shelves []shelf
	config  Config
	err     error

	user         *node    // the merge of what the user wrote outside the checkout
	guards       []Rule   // the rules that keep a file from being shared
	keyFiles     []string // outside the project, with credentials that {file:} has read
	keyVariables []string // with credentials that {env:} has read
	substituted  int
}

// Load reads the configuration for a job in dir. It starts no process, uses no network and writes
// nothing. Its error is one line, with the file, line and key where there are any.
func Load(dir string, env Env) (*Config, error) {
	l, err := newLoader(dir, env)
	if err != nil {
		return nil, err
	}
	if l.config.Trusted, err = l.trusted(); err != nil {
		return nil, err
	}
	return l.load()
}

func loaderAt(dir string, env Env) (*loader, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	l := &loader{dir: dir, env: env, config: Defaults(dir, false), user: newObject(position{})}
	l.findProject()
	return l, nil
}

func newLoader(dir string, env Env) (*loader, error) {
	l, err := loaderAt(dir, env)
	if err != nil {
		return nil, err
	}
	l.findSources()
	return l, l.err
}

func (l *loader) load() (*Config, error) {
	// The user's files go first, since they say what the checkout's may do.
	trees := make([]*node, len(l.sources))
	for i, s := range l.sources {
		if s.level == "" {
			trees[i] = l.read(s)
			l.user = merge(l.user, trees[i])
		}
	}
	l.guards = append(secretFiles(), l.rules(l.user, false)...)

	merged, added := newObject(position{}), newObject(position{})
	var instructions, skills []*node
	for i, s := range l.sources {
		if s.level != "" {
			trees[i] = l.read(s)
		}
		if l.distrusts(s) {
			added = merge(added, l.restrict(trees[i]))
		}
		l.addPrograms(s, trees[i])
		merged = merge(merged, trees[i])
		instructions = append(instructions, trees[i].get("instructions"))
		skills = append(skills, trees[i].get("skills", "paths").list()...)
	}
	merged.set("instructions", union(instructions...))
	if l.err == nil {
		l.decode(merged, added)
		l.warnOfIdlePrograms(merged)
		l.loadInstructions(merged.get("instructions").list())
		l.loadSkills(skills)
	}
	if l.err != nil {
		return nil, l.err
	}
	l.warnOfWithheld()
	return &l.config, nil
}

// read turns a source into a tree in which every key is known and every value has the right type.
func (l *loader) read(s *source) *node {
	empty := newObject(position{s.name, 1})
	if l.distrusts(s) && !l.mayShare(s.level, s.name) {
		l.withhold(empty.at, "a link out of the checkout, or a guarded file")
		return empty
	}
	var root *node
	if s.isScript() {
		root = nest(&node{kind: listKind, at: empty.at, items: []*node{{scalar: s.name, at: empty.at}}}, "plugin")
	} else if s.section != "" {
		root = l.parseMarkdown(s)
	} else {
		var err error
		if root, err = l.parseJSONC(s.name, s.text); err != nil {
			l.fail(err)
			return empty
		}
		l.substitute(s, root, s.under)
	}
	if s.under != "" {
		root = nest(root, s.under)
	}
	l.normalize(root)
	l.checkPrograms(root)
	l.check(root, reflect.TypeFor[written](), "")
	return root
}

// decode fills in the Config from the merged sources and the rules that untrusted ones added.
func (l *loader) decode(merged, added *node) {
	file := written{Config: l.config}
	l.fail(merged.decode(&file))
	l.config = file.Config
	l.config.Sandbox.Hidden = append(l.config.Sandbox.Hidden, l.keyFiles...)
	l.config.KeyVariables = l.keyVariables
	if enabled := l.config.EnabledProviders; enabled != nil && len(enabled) == 0 {
		l.config.EnabledProviders = []string{""} // An empty list would be taken for none given.
	}
	l.config.Permission = append(l.rules(merged, false), l.rules(added, true)...)
	l.config.Agents = map[string]Agent{}
	for name, agent := range file.Agents {
		agent.Agent.Permission = append(l.rules(merged.get("agent", name), false), l.rules(added.get("agent", name), true)...)
		l.config.Agents[name] = agent.Agent
	}
	l.config.written = append(l.config.written, merged, added)
	l.settleServers(merged.get("mcp"))
	l.settleCommands(merged.get("command"))
	if l.config.MaxSubagents == 0 {
		l.fail(merged.get("max_subagents").at.errorf("max_subagents", "want 1 or more; a subagent_depth of 0 turns subagents off"))
	}
}

func (l *loader) warn(at position, key, format string, args ...any) {
	l.config.Warnings = append(l.config.Warnings, at.say(key, format, args...))
}

func (l *loader) withhold(at position, what string) {
	if rel, inside := within(l.config.Project, at.source); inside {
		at.source = rel
	}
	l.config.Withheld = append(l.config.Withheld, at.say(what, ""))
}

func (l *loader) warnOfWithheld() {
	const named = 3
	l.config.Withheld = slices.Compact(l.config.Withheld)
	all := l.config.Withheld
	if len(all) == 0 {
		return
	}
	list := strings.Join(all[:min(named, len(all))], "; ")
	if len(all) > named {
		list += fmt.Sprintf("; and %d more", len(all)-named)
	}
	l.config.Warnings = append(l.config.Warnings,
		"this checkout's files are not trusted as they stand, so some settings are left out ("+list+"): read them, then run `covey trust`")
}

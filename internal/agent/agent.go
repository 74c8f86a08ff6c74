// Package agent defines the built-in agents, and lays the user's over them.
package agent

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
)

// The built-in agents. The last four have no tools, and no user or model can pick them.
const (
	Build      = "build"
	Plan       = "plan"
	General    = "general"
	Explore    = "explore"
	Compaction = "compaction"
	Title      = "title"
	Summary    = "summary"
	Judge      = "judge"
)

// PlansFolder, in the project, is the one place where the plan agent may write.
const PlansFolder = ".covey/plans"

const (
	modePrimary  = "primary"
	modeSubagent = "subagent"
	modeAll      = "all"
	modeInternal = "internal"
)

// Agent is a complete definition: its Permission holds every rule that applies to it, in order.
type Agent struct {
	config.Agent
	Name string
	// ReadOnly agents, and all their subagents, get the project mounted read-only.
	ReadOnly bool
}

// Set is a project's agents, by name.
type Set map[string]*Agent

//go:embed prompts
var prompts embed.FS

func prompt(names ...string) string {
	var texts []string
	for _, name := range names {
		text, err := prompts.ReadFile("prompts/" + name + ".md")
		if err != nil {
			panic(err)
		}
		texts = append(texts, strings.TrimSpace(string(text)))
	}
	return strings.Join(texts, "\n\n")
}

func rule(action config.Action, permission string, patterns ...string) []config.Rule {
	var rules []config.Rule
	for _, pattern := range patterns {
		rules = append(rules, config.Rule{Permission: permission, Pattern: pattern, Action: action})
	}
	return rules
}

func each(action config.Action, permissions ...string) []config.Rule {
	var rules []config.Rule
	for _, permission := range permissions {
		rules = append(rules, rule(action, permission, "*")...)
	}
	return rules
}

// guards are the asks that every agent starts with.
func guards() []config.Rule {
	return slices.Concat(
		each(config.Ask, "doom_loop", "external_directory"),
		rule(config.Ask, "read", "*.env", "*.env.*"),
		rule(config.Allow, "read", "*.env.example"),
	)
}

func builtIn() Set {
	return Set{
		Build: {Agent: config.Agent{
			Mode: modePrimary, Description: "Does the work, with every tool.",
			Prompt: prompt("build", "craft"), Permission: each(config.Allow, "question", "map"),
		}},
		Plan: {ReadOnly: true, Agent: config.Agent{
			Mode: modePrimary, Description: "Studies the project and writes a plan, changing nothing.",
			Prompt: prompt("plan"),
			Permission: slices.Concat(
				each(config.Allow, "question", "plan_exit"), rule(config.Deny, "task", General),
				each(config.Deny, "edit"), rule(config.Allow, "edit", PlansFolder+"/*.md"),
			),
		}},
		General: {Agent: config.Agent{
			Mode: modeSubagent, Description: "Carries out a self-contained piece of work, and may change files.",
			Prompt:     prompt("general", "craft"),
			Permission: slices.Concat(each(config.Deny, "todowrite", "task", "memory"), rule(config.Allow, "task", Explore)),
		}},
		Explore: {ReadOnly: true, Agent: config.Agent{
			Mode: modeSubagent, Description: "Searches and reads to answer a question. Cannot change files.",
			Prompt: prompt("explore"),
			Permission: slices.Concat(
				each(config.Deny, "*"),
				each(config.Allow, "read", "grep", "glob", "lsp", "bash", "bash_job", "webfetch", "websearch", "sourcegraph"), guards(),
			),
		}},
		Compaction: {Agent: config.Agent{Mode: modeInternal, Prompt: prompt("compaction")}},
		Judge:      {Agent: config.Agent{Mode: modeInternal, Prompt: prompt("judge")}},
		Title:      {Agent: config.Agent{Mode: modeInternal, Prompt: prompt("title")}},
		Summary:    {Agent: config.Agent{Mode: modeInternal, Prompt: prompt("summary")}},
	}
}

// Load returns the agents of a configuration.
func Load(cfg *config.Config) Set {
	set := builtIn()
	for name, custom := range cfg.Agents {
		if set[name] == nil {
			set[name] = &Agent{Agent: config.Agent{Mode: modeAll, Prompt: prompt("craft")}}
			if custom.Mode == modeSubagent {
				set[name].Permission = each(config.Deny, "todowrite", "task")
			}
		}
	}
	base := slices.Concat(each(config.Allow, "*"), each(config.Deny, "question", "plan_exit", "map"), guards())
	for name, a := range set {
		built := a.Agent
		a.Name, a.Agent = name, cfg.Agents[name]
		a.Description, a.Prompt = cmp.Or(a.Description, built.Description), cmp.Or(a.Prompt, built.Prompt)
		a.Permission = slices.Concat(base, built.Permission, cfg.Permission, a.Permission)
		if a.Mode == "" || built.Mode == modeInternal {
			a.Mode = built.Mode
		}
	}
	return set
}

// Primary returns the agent of this name, if a user may talk to it.
func (s Set) Primary(name string) (*Agent, error) { return s.pick(name, modePrimary, "agent") }

// Subagent returns the agent of this name, if it may be given a task.
func (s Set) Subagent(name string) (*Agent, error) { return s.pick(name, modeSubagent, "subagent") }

// Subagents lists, by name, the agents that may be given a task.
func (s Set) Subagents() []*Agent { return s.list(modeSubagent) }

func (s Set) list(mode string) []*Agent {
	var agents []*Agent
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if a := s[name]; !a.Disable && (a.Mode == mode || a.Mode == modeAll) {
			agents = append(agents, a)
		}
	}
	return agents
}

func (s Set) pick(name, mode, noun string) (*Agent, error) {
	var names []string
	for _, a := range s.list(mode) {
		if a.Name == name {
			return a, nil
		}
		if !a.Hidden {
			names = append(names, a.Name)
		}
	}
	return nil, fmt.Errorf("unknown %s %q; choose one of: %s", noun, name, strings.Join(names, ", "))
}

// Package tenancy holds what an operator sets for each tenant: its policy, quotas and share of the workers.
package tenancy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Policy is what no project of a tenant can loosen.
type Policy struct {
	// Permission is judged as a list of its own, which counts where it is stricter than the project's.
	Permission []config.Rule `json:"permission,omitempty"`
	// Models, if set, are patterns for the only models that may be called.
	Models []string `json:"models,omitempty"`
	// Images are patterns for the images that a project may name. Unlike Models, none means none.
	Images        []string `json:"images,omitempty"`
	MaxSubagents  int      `json:"max_subagents,omitempty"`
	SubagentDepth *int     `json:"subagent_depth,omitempty"`
}

// Validate refuses what would otherwise match nothing, and so forbid nothing.
func (p Policy) Validate() error {
	for i, rule := range p.Permission {
		if rule.Permission == "" || rule.Pattern == "" || !slices.Contains([]config.Action{config.Allow, config.Ask, config.Deny}, rule.Action) {
			return fmt.Errorf("rule %d needs a permission, a pattern, and an action that is allow, ask or deny", i+1)
		}
	}
	if p.MaxSubagents < 0 || p.SubagentDepth != nil && *p.SubagentDepth < 0 {
		return errors.New("a limit is negative")
	}
	return nil
}

// AllowsModel judges a model's id, as "provider/model".
func (p Policy) AllowsModel(id string) bool {
	return len(p.Models) == 0 || matches(p.Models, id)
}

func matches(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return permission.Match(pattern, text) })
}

// Apply brings a caller's configuration, which a client may have written as it liked, within the policy.
// Applying it again changes nothing.
func (p Policy) Apply(caller *coveyv1.Caller) error {
	cfg := &config.Config{}
	if err := json.Unmarshal(caller.GetConfig(), cfg); err != nil {
		return fmt.Errorf("the caller's configuration is missing or not valid: %w", err)
	}
	if image := cfg.Sandbox.Image; image != "" && !matches(p.Images, image) {
		return fmt.Errorf("the image %q is not in your tenant's policy.images", image)
	}
	cfg.Permission = p.impose(cfg.Permission)
	for name, agent := range cfg.Agents {
		agent.Permission = Policy{}.impose(agent.Permission) // every agent has those above
		if len(p.Models) > 0 {
			agent.Options = nil // they go into the request's body, where they could name another model
		}
		cfg.Agents[name] = agent
	}
	if p.MaxSubagents > 0 {
		cfg.MaxSubagents = min(cfg.MaxSubagents, p.MaxSubagents)
	}
	if p.SubagentDepth != nil {
		cfg.SubagentDepth = min(cfg.SubagentDepth, *p.SubagentDepth)
	}
	var err error
	caller.Config, err = json.Marshal(cfg)
	return err
}

// impose puts the policy's rules in place of any that claim to be.
func (p Policy) impose(rules []config.Rule) []config.Rule {
	rules = slices.DeleteFunc(rules, func(rule config.Rule) bool { return rule.Imposed })
	for _, rule := range p.Permission {
		rule.Imposed = true
		rules = append(rules, rule)
	}
	return rules
}

package config

import "maps"

// Portable returns what a cluster may have of a configuration. A field that is not named here stays
// on the client, as any must that holds a secret, an address to call or a way out of the sandbox.
func (c *Config) Portable() *Config {
	portable := &Config{
		Project: c.Project, Git: c.Git, Trusted: c.Trusted,
		Model: c.Model, SmallModel: c.SmallModel, FallbackModels: c.FallbackModels,
		DefaultAgent: c.DefaultAgent, Agents: c.Agents, SubagentDepth: c.SubagentDepth, MaxSubagents: c.MaxSubagents,
		Permission: c.Permission, Instructions: c.Instructions, Skills: c.Skills,
		Compaction: c.Compaction, ToolOutput: c.ToolOutput, Shell: c.Shell, Snapshot: c.Snapshot, ParkHours: c.ParkHours,
		EnabledProviders: c.EnabledProviders, DisabledProviders: c.DisabledProviders, Providers: map[string]Provider{},
		Sandbox: c.Sandbox.Strictures(), MCP: map[string]MCPServer{}, Hooks: map[string][]Hook{},
	}
	portable.Sandbox.Image = c.Sandbox.Image
	for id, p := range c.Providers {
		if len(p.Whitelist)+len(p.Blacklist) > 0 {
			portable.Providers[id] = Provider{Whitelist: p.Whitelist, Blacklist: p.Blacklist}
		}
	}
	portable.LSP, portable.Formatter = maps.Clone(c.LSP), maps.Clone(c.Formatter)
	for name, server := range portable.LSP {
		server.Env = nil
		portable.LSP[name] = server
	}
	for name, formatter := range portable.Formatter {
		formatter.Environment = nil
		portable.Formatter[name] = formatter
	}
	// Extensions go by name alone, so that the job can say which it is doing without, and
	// block the calls that one of them would guard.
	for name, server := range c.MCP {
		portable.MCP[name] = MCPServer{Type: MCPLocal, Enabled: server.Enabled}
	}
	for _, plugin := range c.Plugins {
		portable.Plugins = append(portable.Plugins, Plugin{Module: plugin.Module, Tools: plugin.Tools, Guard: plugin.Guard})
	}
	for name, hooks := range c.Hooks {
		portable.Hooks[name] = make([]Hook, len(hooks))
	}
	return portable
}

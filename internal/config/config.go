// Package config loads Covey's configuration: OpenCode's schema and files, with Covey's on top.
package config

// Config is everything that a job takes from files, after merging and substitution. It may hold
// secrets. Its JSON is what a client sends to the server, not what users write.
type Config struct {
	// Project is the checkout's top folder, or the working directory outside git.
	Project string `json:"project"`
	Git     bool   `json:"git"`

	Model             string              `json:"model,omitempty"`
	SmallModel        string              `json:"small_model,omitempty"`
	FallbackModels    []string            `json:"fallback_models,omitempty"`
	Providers         map[string]Provider `json:"provider,omitempty"`
	EnabledProviders  []string            `json:"enabled_providers,omitempty"`
	DisabledProviders []string            `json:"disabled_providers,omitempty"`
	// KeyVariables are those from which {env:} took a credential.
	KeyVariables []string `json:"key_variables,omitempty" written:"never"`

	DefaultAgent string `json:"default_agent,omitempty"`
	// Agents holds what the user wrote. Package agent lays it over the built-in agents.
	Agents        map[string]Agent `json:"agent,omitempty"`
	SubagentDepth int              `json:"subagent_depth"`
	MaxSubagents  int              `json:"max_subagents"`

	Permission   []Rule        `json:"permission,omitempty"`
	Instructions []Instruction `json:"instructions,omitempty"`

	Commands map[string]Command   `json:"command,omitempty"`
	Skills   []Skill              `json:"skills,omitempty"`
	MCP      map[string]MCPServer `json:"mcp,omitempty"`
	Plugins  []Plugin             `json:"plugin,omitempty"`
	Hooks    map[string][]Hook    `json:"hooks,omitempty"`
	// HookTimeout is in milliseconds.
	HookTimeout int `json:"hook_timeout,omitempty"`
	// Pinned holds the hash of each file of the checkout that those run. See CheckPinned.
	Pinned map[string]string `json:"pinned,omitempty"`

	LSP       Programs[LanguageServer] `json:"lsp,omitzero"`
	Formatter Programs[Formatter]      `json:"formatter,omitzero"`

	Compaction Compaction `json:"compaction"`
	ToolOutput ToolOutput `json:"tool_output"`
	Sandbox    Sandbox    `json:"sandbox"`
	Shell      string     `json:"shell,omitempty"`
	Snapshot   bool       `json:"snapshot"`
	// ParkHours is how long a job waits out an outage or a quota before it fails.
	ParkHours float64 `json:"park_hours"`

	Webhook     Endpoint `json:"webhook,omitzero"`
	WebSearch   Endpoint `json:"websearch,omitzero"`
	Sourcegraph Endpoint `json:"sourcegraph,omitzero"`

	// Warnings are for the user: unknown keys, and what was left out for want of trust.
	Warnings []string `json:"-"`
	// Unsupported lists the OpenCode settings that were found and have no effect in Covey.
	Unsupported []string `json:"-"`
	// Withheld lists what trusting the checkout would enable, as "file:line: key".
	Withheld []string `json:"-"`
	// Trusted says that the checkout has configuration files, and that the user trusts them as they are.
	Trusted bool `json:"trusted,omitempty"`

	written []*node // the merged files, for Settings
}

// Rule says what becomes of the calls that match it. Of several, the last wins.
type Rule struct {
	Permission string `json:"permission"`
	Pattern    string `json:"pattern"`
	Action     Action `json:"action"`
	// Untrusted marks a rule from a checkout that is not trusted. Such rules are judged as a list of
	// their own, which counts only where it is stricter than the rest.
	Untrusted bool `json:"untrusted,omitempty"`
	// Imposed marks a rule from a tenant's policy. Those are a third list, so that neither a
	// checkout's allow nor the policy's cancels the other's deny.
	Imposed bool `json:"imposed,omitempty"`
}

// Author is who wrote a rule. Each one's rules have their own last match, and the strictest decides.
type Author int

// The authors. Covey's built-in rules and a trusted checkout's count as the user's.
const (
	User Author = iota
	Checkout
	Admin
)

// Author says which list a rule is in.
func (r Rule) Author() Author {
	switch {
	case r.Imposed:
		return Admin
	case r.Untrusted:
		return Checkout
	}
	return User
}

// Action is a rule's verdict.
type Action string

// The actions, from the loosest to the strictest.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

// Stricter reports whether a lets less through than b. No action at all is as loose as Allow.
func (a Action) Stricter(b Action) bool {
	return a == Deny && b != Deny || a == Ask && b != Ask && b != Deny
}

// Agent defines an agent, or overrides a built-in one.
type Agent struct {
	Description string         `json:"description,omitempty"`
	Mode        string         `json:"mode,omitempty"` // primary, subagent or all
	Prompt      string         `json:"prompt,omitempty"`
	Model       string         `json:"model,omitempty"`
	Variant     string         `json:"variant,omitempty"`
	Temperature *float64       `json:"temperature,omitempty"`
	TopP        *float64       `json:"top_p,omitempty"`
	Steps       int            `json:"steps,omitempty"`
	Permission  []Rule         `json:"permission,omitempty"`
	Disable     bool           `json:"disable,omitempty"`
	Hidden      bool           `json:"hidden,omitempty"`
	Color       string         `json:"color,omitempty"`
	Options     map[string]any `json:"options,omitempty"`
}

// Instruction is the text of a file such as AGENTS.md.
type Instruction struct {
	Source string `json:"source"`
	Text   string `json:"text"`
}

// Compaction says how a conversation is kept inside the model's window.
type Compaction struct {
	Auto                 bool `json:"auto"`
	Prune                bool `json:"prune"`
	Reserved             int  `json:"reserved,omitempty"`
	PreserveRecentTokens int  `json:"preserve_recent_tokens,omitempty"`
}

// ToolOutput bounds what a model is shown of one call.
type ToolOutput struct {
	MaxLines int `json:"max_lines,omitempty"`
	MaxBytes int `json:"max_bytes,omitempty"`
}

// Endpoint is an HTTP service that the user chose.
type Endpoint struct {
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Command is a saved prompt.
type Command struct {
	Template    string `json:"template"`
	Description string `json:"description,omitempty"`
	Agent       string `json:"agent,omitempty"`
	Model       string `json:"model,omitempty"`
	Variant     string `json:"variant,omitempty"`
	// Subtask, if unset, is true when Agent is a subagent.
	Subtask *bool `json:"subtask,omitempty"`
}

// Skill is a set of instructions that an agent loads when it needs them.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Text        string `json:"text"`
	// Folder holds SKILL.md, with links resolved, and Files are some of what lies beside that.
	Folder string   `json:"folder"`
	Files  []string `json:"files,omitempty"`
}

// Content is what a model is given of the skill.
func (s Skill) Content() string {
	text := fmt.Sprintf("<skill name=%q>\n%s\n</skill>\nIts relative paths start from %s", s.Name, s.Text, s.Folder)
	if len(s.Files) > 0 {
		text += ", whose files include " + strings.Join(s.Files, ", ")
	}
	return text
}

// The types of MCP server.
const (
	MCPLocal  = "local"
	MCPRemote = "remote"
)

// MCPServer is a program or a URL that speaks the Model Context Protocol.
type MCPServer struct {
	Type    string `json:"type,omitempty"`
	Enabled *bool  `json:"enabled,omitempty"`
	// Timeout is in milliseconds.
	Timeout int `json:"timeout,omitempty"`

	Command     []string          `json:"command,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	Cwd         string            `json:"cwd,omitempty"`

	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	OAuth   MCPOAuth          `json:"oauth,omitzero"`
}

// On reports whether the server is to be used.
func (s MCPServer) On() bool { return s.Enabled == nil || *s.Enabled }

// MCPOAuth says how to log in to a remote server. With no ClientID, Covey registers itself.
type MCPOAuth struct {
	Disabled     bool   `json:"disabled,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	ClientSecret string `json:"clientSecret,omitempty"`
	Scope        string `json:"scope,omitempty"`
	CallbackPort int    `json:"callbackPort,omitempty"`
	RedirectURI  string `json:"redirectUri,omitempty"`
}

// MCPTokenFile holds the login for a server. It goes by URL, so that no name can lead a token elsewhere.
func (e Env) MCPTokenFile(url string) string {
	return filepath.Join(e.DataDir(), "mcp-auth", fmt.Sprintf("%x.json", sha256.Sum256([]byte(url))))
}

// Plugin is a JavaScript or TypeScript module.
type Plugin struct {
	// Module is an absolute path, or the name of an npm package that is installed under one of Folders.
	Module  string   `json:"module"`
	Folders []string `json:"folders,omitempty"`
	Options any      `json:"options,omitempty"`
	// Tools says that the module exports tools, and not plugins.
	Tools bool `json:"tools,omitempty"`
	// Guard says that its file names the hook that can block a call, so no call may go without it.
	Guard bool `json:"guard,omitempty"`
	// Hash tells one version of its file from the next.
	Hash string `json:"hash,omitempty"`
}

// Hook is a program that stands in for one of a plugin's hooks.
type Hook struct {
	Command []string `json:"command"`
}

// HookNames lists the hooks that Covey calls.
func HookNames() []string {
	return []string{
		"tool.execute.before", "tool.execute.after", "tool.definition", "chat.message", "chat.params", "chat.headers", "shell.env",
		"experimental.chat.system.transform", "experimental.chat.messages.transform", "experimental.session.compacting", "event",
	}
}

// CheckPinned fails if a program of the checkout is no longer what the configuration was loaded with.
func (c *Config) CheckPinned() error {
	for _, path := range slices.Sorted(maps.Keys(c.Pinned)) {
		if hashFile(path) != c.Pinned[path] {
			return fmt.Errorf("%s has changed since the job began; read it, and run `covey trust` before the next job", printable(path))
		}
	}
	return nil
}

package config

import (
	"cmp"
	"math"
	"slices"
)

// The limits of a sandbox whose settings give none.
const (
	DefaultMaxProcesses = 8192
	DefaultMaxOutputMB  = 64
)

// Sandbox adjusts the boundary around tools. A zero field means the default.
type Sandbox struct {
	// Backend is "auto", which falls back to "none" where no sandbox works, or a back end's name.
	Backend string `json:"backend,omitempty"`
	// Image is what the container back ends run. It needs trust: the engine starts it with privileges.
	Image string `json:"image,omitempty"`
	// Setup is a shell command that prepares a job's files on a server. The ignored files that it
	// makes are cached until it, the image or a file that matches SetupInputs changes.
	Setup       string   `json:"setup,omitempty"`
	SetupInputs []string `json:"setup_inputs,omitempty"`
	// Writable lists more folders to treat as build caches. Here and in Hidden, "~/" is the home
	// folder and a relative path starts at the project.
	Writable []string `json:"writable,omitempty"`
	// Hidden lists more paths to hide.
	Hidden []string `json:"hidden,omitempty"`
	// PassEnv names variables to keep although they look like credentials.
	PassEnv []string `json:"pass_env,omitempty"`
	// AllowHosts, if set, lists the only hosts that subagents may reach: names, "*.suffix",
	// addresses or ranges, the first three with an optional port. "*" is every public host. An empty
	// list, unlike nil, allows none.
	AllowHosts []string `json:"allow_hosts,omitzero"`
	// HostLimits are other parties' AllowHosts. A host must pass each of them too. They cannot be
	// merged into one list, since naming a host also admits its private addresses.
	HostLimits [][]string `json:"host_limits,omitempty" written:"never"`
	// MaxProcesses counts threads too. It and MaxMemoryMB bound a whole sandbox.
	MaxProcesses int `json:"max_processes,omitempty"`
	MaxMemoryMB  int `json:"max_memory_mb,omitempty"`
	// MaxOutputMB bounds what is kept of one command's output.
	MaxOutputMB int `json:"max_output_mb,omitempty"`
	// MaxBuilds is how many heavy commands run at once on the host.
	MaxBuilds int `json:"max_builds,omitempty"`
	// MaxLanguageServers is how many language servers run at once on the host.
	MaxLanguageServers int `json:"max_language_servers,omitempty"`
}

// Strictures returns the settings that can only narrow a sandbox. See Tightened.
func (s Sandbox) Strictures() Sandbox {
	return Sandbox{
		Hidden: s.Hidden, HostLimits: withLists(s.HostLimits, s.AllowHosts),
		MaxProcesses: s.MaxProcesses, MaxMemoryMB: s.MaxMemoryMB, MaxOutputMB: s.MaxOutputMB,
	}
}

// Tightened returns s with whatever is stricter in another's settings, and nothing that is looser.
func (s Sandbox) Tightened(by Sandbox) Sandbox {
	by = by.Strictures()
	s.Hidden = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Hidden, by.Hidden))))
	s.HostLimits = withLists(s.HostLimits, by.HostLimits...)
	lower := func(own *int, other, unset int) {
		if other > 0 && other < cmp.Or(*own, unset) {
			*own = other
		}
	}
	lower(&s.MaxProcesses, by.MaxProcesses, DefaultMaxProcesses)
	lower(&s.MaxOutputMB, by.MaxOutputMB, DefaultMaxOutputMB)
	lower(&s.MaxMemoryMB, by.MaxMemoryMB, math.MaxInt32) // the host holds any figure to its default
	return s
}

func withLists(lists [][]string, more ...[]string) [][]string {
	for _, list := range more {
		if list != nil && !slices.ContainsFunc(lists, func(known []string) bool { return slices.Equal(known, list) }) {
			lists = append(slices.Clip(lists), list)
		}
	}
	return lists
}

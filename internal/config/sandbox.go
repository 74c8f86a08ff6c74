package config

// Sandbox adjusts the boundary around tools. A zero field means the default.
type Sandbox struct {
	// Backend is "auto", which falls back to "none" where no sandbox works, or a back end's name.
	Backend string `json:"backend,omitempty"`
	// Writable lists more folders to treat as build caches.
	Writable []string `json:"writable,omitempty"`
	// Hidden lists more paths to hide.
	Hidden []string `json:"hidden,omitempty"`
	// PassEnv names variables to keep although they look like credentials.
	PassEnv []string `json:"pass_env,omitempty"`
	// AllowHosts, if set, lists the only hosts that subagents may reach.
	AllowHosts   []string `json:"allow_hosts,omitempty"`
	MaxProcesses int      `json:"max_processes,omitempty"`
	MaxMemoryMB  int      `json:"max_memory_mb,omitempty"`
	MaxOutputMB  int      `json:"max_output_mb,omitempty"`
	// MaxBuilds is how many heavy commands run at once on the host.
	MaxBuilds int `json:"max_builds,omitempty"`
}

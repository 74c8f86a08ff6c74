package config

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
	// addresses or ranges, the first three with an optional port. "*" is every public host.
	AllowHosts []string `json:"allow_hosts,omitempty"`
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

package config

// Defaults is the configuration of a project that has no files to say otherwise.
func Defaults(project string, git bool) Config {
	cfg := defaults()
	cfg.Project, cfg.Git = project, git
	return cfg
}

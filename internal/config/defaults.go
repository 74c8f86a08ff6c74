package config

// Defaults is the configuration of a project that has no files to say otherwise.
func Defaults(project string, git bool) Config {
	return Config{
		Project: project, Git: git, SubagentDepth: 2, MaxSubagents: 64, Snapshot: true, ParkHours: 24,
		Compaction: Compaction{Auto: true, Prune: true},
	}
}

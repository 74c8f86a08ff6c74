package config

// GitRemote is what a cluster's admin lets a tenant do with the git URLs below one. Only hosts know it.
type GitRemote struct {
	// URL is a repository's, or that of a server or a group with many.
	URL      string `json:"url"`
	Username string `json:"username"`
	Password string `json:"password"`
	// Push allows new branches there.
	Push bool `json:"push"`
}

package config

// Provider is OpenCode's `provider.<id>`.
type Provider struct {
	Name      string           `json:"name,omitempty"`
	NPM       string           `json:"npm,omitempty"`
	API       string           `json:"api,omitempty"`
	Env       []string         `json:"env,omitempty"`
	Whitelist []string         `json:"whitelist,omitempty"`
	Blacklist []string         `json:"blacklist,omitempty"`
	Options   map[string]any   `json:"options,omitempty"`
	Models    map[string]Model `json:"models,omitempty"`
}

// Model is OpenCode's `provider.<id>.models.<id>`. It overrides the catalogue.
type Model struct {
	ID       string                    `json:"id,omitempty"`
	Name     string                    `json:"name,omitempty"`
	Limit    Limit                     `json:"limit,omitzero"`
	Options  map[string]any            `json:"options,omitempty"`
	Headers  map[string]string         `json:"headers,omitempty"`
	Variants map[string]map[string]any `json:"variants,omitempty"`
}

// Limit is in tokens; 0 means unknown.
type Limit struct {
	Context int `json:"context,omitempty"`
	Input   int `json:"input,omitempty"`
	Output  int `json:"output,omitempty"`
}

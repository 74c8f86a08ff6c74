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

// Model is OpenCode's `provider.<id>.models.<id>`. What it sets overrides the catalogue.
type Model struct {
	// ID is the model's name on the wire, if that differs from its key.
	ID          string     `json:"id,omitempty"`
	Name        string     `json:"name,omitempty"`
	Family      string     `json:"family,omitempty"`
	Limit       Limit      `json:"limit,omitzero"`
	Cost        Cost       `json:"cost,omitzero"`
	Modalities  Modalities `json:"modalities,omitzero"`
	Attachment  *bool      `json:"attachment,omitempty"`
	Reasoning   *bool      `json:"reasoning,omitempty"`
	Temperature *bool      `json:"temperature,omitempty"`
	ToolCall    *bool      `json:"tool_call,omitempty"`
	// Efforts are the levels of reasoning that the model accepts by name.
	Efforts []string `json:"efforts,omitempty"`
	// Interleaved is true, or {"field": name}: the field in which reasoning must always go back.
	Interleaved any                       `json:"interleaved,omitempty"`
	Provider    Route                     `json:"provider,omitzero"`
	Options     map[string]any            `json:"options,omitempty"`
	Headers     map[string]string         `json:"headers,omitempty"`
	Variants    map[string]map[string]any `json:"variants,omitempty"`
}

// Route sends one model by another protocol or address than its provider's.
type Route struct {
	NPM string `json:"npm,omitempty"`
	API string `json:"api,omitempty"`
}

// Modalities name what a model reads and writes: text, image, pdf.
type Modalities struct {
	Input  []string `json:"input,omitempty"`
	Output []string `json:"output,omitempty"`
}

// Cost is a model's prices.
type Cost struct {
	Prices
	// Over200K replaces the prices for a prompt of more than 200,000 tokens.
	Over200K Prices `json:"context_over_200k,omitzero"`
}

// Prices are US dollars for a million tokens; nil means unknown.
type Prices struct {
	Input      *float64 `json:"input,omitempty"`
	Output     *float64 `json:"output,omitempty"`
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
}

// Limit is in tokens; 0 means unknown.
type Limit struct {
	Context int `json:"context,omitempty"`
	Input   int `json:"input,omitempty"`
	Output  int `json:"output,omitempty"`
}

// Package opencode converts between Covey's events and OpenCode's JSON: its session export, and the
// lines of `run --format json`.
package opencode

import "encoding/json"

// info is a session's or a message's header. Times are in milliseconds since 1970.
type info struct {
	ID        string  `json:"id"`
	SessionID string  `json:"sessionID,omitempty"`
	ParentID  string  `json:"parentID,omitempty"`
	Agent     string  `json:"agent,omitempty"`
	Model     *model  `json:"model,omitempty"`
	Time      times   `json:"time"`
	Cost      float64 `json:"cost"`
	// CostUnknown is ours: OpenCode's schema needs a number, which is then only a lower bound.
	CostUnknown bool    `json:"costUnknown,omitempty"`
	Tokens      *tokens `json:"tokens,omitempty"`
	// Summary is true on a compaction's message, and an object elsewhere.
	Summary any `json:"summary,omitempty"`

	// Of a session.
	Slug      string  `json:"slug,omitempty"`
	ProjectID string  `json:"projectID,omitempty"`
	Directory string  `json:"directory,omitempty"`
	Title     *string `json:"title,omitempty"`
	Version   string  `json:"version,omitempty"`
	// Revert marks the first of the messages that were undone.
	Revert *struct {
		MessageID string `json:"messageID"`
	} `json:"revert,omitempty"`

	// Of a message.
	Role       string   `json:"role,omitempty"`
	Mode       string   `json:"mode,omitempty"`
	ModelID    string   `json:"modelID,omitempty"`
	ProviderID string   `json:"providerID,omitempty"`
	Path       any      `json:"path,omitempty"` // paths; a session has a string here
	Finish     string   `json:"finish,omitempty"`
	Error      *failure `json:"error,omitempty"`
}

type message struct {
	Info  info   `json:"info"`
	Parts []part `json:"parts"`
}

type model struct {
	ID         string `json:"id,omitempty"`
	ModelID    string `json:"modelID,omitempty"`
	ProviderID string `json:"providerID"`
}

type paths struct {
	Cwd  string `json:"cwd"`
	Root string `json:"root"`
}

type times struct {
	Created   int64 `json:"created,omitempty"`
	Updated   int64 `json:"updated,omitempty"`
	Completed int64 `json:"completed,omitempty"`
	Start     int64 `json:"start,omitempty"`
	End       int64 `json:"end,omitempty"`
}

// tokens keeps reasoning apart from output, where a Usage counts it in.
type tokens struct {
	Total     int64 `json:"total"`
	Input     int64 `json:"input"`
	Output    int64 `json:"output"`
	Reasoning int64 `json:"reasoning"`
	Cache     struct {
		Read  int64 `json:"read"`
		Write int64 `json:"write"`
	} `json:"cache"`
}

type failure struct {
	Name string `json:"name"`
	Data struct {
		Message string `json:"message"`
	} `json:"data"`
}

const abortedError = "MessageAbortedError"

type part struct {
	ID        string `json:"id"`
	SessionID string `json:"sessionID"`
	MessageID string `json:"messageID"`
	Type      string `json:"type"`

	// text, reasoning
	Text    string `json:"text,omitempty"`
	Ignored bool   `json:"ignored,omitempty"`
	Time    *times `json:"time,omitempty"`
	// file
	Mime     string `json:"mime,omitempty"`
	URL      string `json:"url,omitempty"`
	Filename string `json:"filename,omitempty"`
	// tool
	Tool   string     `json:"tool,omitempty"`
	CallID string     `json:"callID,omitempty"`
	State  *toolState `json:"state,omitempty"`
	// step-finish
	Reason      string   `json:"reason,omitempty"`
	Tokens      *tokens  `json:"tokens,omitempty"`
	Cost        *float64 `json:"cost,omitempty"`
	CostUnknown bool     `json:"costUnknown,omitempty"`
	// compaction
	Auto *bool `json:"auto,omitempty"`
	// TailStart is the first message that the summary does not replace.
	TailStart string `json:"tail_start_id,omitempty"`
}

type toolState struct {
	Status      string          `json:"status"`
	Input       json.RawMessage `json:"input"`
	Output      *string         `json:"output,omitempty"`
	Error       *string         `json:"error,omitempty"`
	Title       string          `json:"title"`
	Metadata    map[string]any  `json:"metadata"`
	Time        times           `json:"time"`
	Attachments []part          `json:"attachments,omitempty"`
}

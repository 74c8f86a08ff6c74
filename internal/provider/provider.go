// Package provider is the contract between agents and model providers.
package provider

import (
	"context"
	"encoding/json"
	"time"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Client calls one model.
type Client interface {
	// Stream makes one attempt and returns the whole reply, or else an *Error or ctx's error.
	// It passes text and reasoning to onDelta as they arrive.
	Stream(ctx context.Context, req Request, onDelta func(coveyv1.DeltaKind, string)) (*Reply, error)
}

// Model is a model that is ready to be called.
type Model struct {
	Client
	// ID is "provider/model".
	ID string
	// The limits are in tokens; 0 means unknown. OutputLimit is the cap that requests carry.
	ContextLimit, InputLimit, OutputLimit int
	// Guidance is what this family of models needs added to the system prompt.
	Guidance string
	// Ceiling is the most that a call with this many input tokens can use.
	Ceiling func(inputTokens int) *coveyv1.Usage
	// UsesPatch says that the model was trained on apply_patch rather than edit and write.
	UsesPatch bool
}

// Request is one call's input. A client never changes it, and an unchanged message keeps its
// address from one request to the next.
type Request struct {
	System   string
	Messages []*coveyv1.Message
	Tools    []Tool
	// ForbidCalls tells the model to answer in words, though the tools stay in the cached prefix.
	ForbidCalls bool
	Variant     string
	Temperature *float64
	TopP        *float64
	// Options are the agent's provider options.
	Options map[string]any
	// Headers go on top of the provider's own, and MaxOutput, unless 0, lowers the model's output limit.
	Headers   map[string]string
	MaxOutput int
	// CacheKey is the same for requests that share a prefix, such as those of sibling subagents.
	CacheKey string
	// InputTokens is an estimate of the request's size.
	InputTokens int
	// Wasted, if set, is told what a reply that broke off has used, as far as the provider had said,
	// and otherwise by estimate. It is called before Stream returns.
	Wasted func(*coveyv1.Usage)
}

// Tool describes a tool to a model.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// Reply is a finished model call. Its tool calls have every field but Covey's own id.
type Reply struct {
	Message *coveyv1.Message
	Usage   *coveyv1.Usage
	// Finish is stop, tool_calls, length or content_filter.
	Finish string
	// Warnings tell the user what was left out of the request. They recur at every step.
	Warnings []string
}

// Failure says what to do about an error.
type Failure int

// The kinds of failure.
const (
	Fatal     Failure = iota // the same request will fail again
	Retry                    // an outage, or a cut or stalled stream
	Wait                     // a rate limit or a quota
	Overflow                 // the request does not fit the model's window
	OverQuota                // the tenant's quota has no room for it
)

// Error is a failed call. Its message is one line for the user, and holds no key.
type Error struct {
	Failure Failure
	Message string
	// RetryAfter is how long the provider asked us to wait, if it did.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

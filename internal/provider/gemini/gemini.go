// Package gemini speaks Google's generateContent protocol, directly and on Vertex.
package gemini

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"google.golang.org/genai"

	"github.com/covey-dev/covey/internal/provider/wire"
)

func onVertex(call *wire.Call) bool { return call.Cloud.Project != "" }

// Generate calls a Gemini model.
func Generate(ctx context.Context, call *wire.Call) error {
	// The SDK fills each empty setting from this process's environment, so none is left empty.
	config := &genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: cmp.Or(call.Key, "none"), HTTPClient: call.Sending(body(call))}
	config.HTTPOptions = genai.HTTPOptions{BaseURL: call.BaseURL, APIVersion: "v1beta"}
	if onVertex(call) {
		config.Backend, config.APIKey, config.HTTPOptions.APIVersion = genai.BackendVertexAI, "", "v1"
		config.Project, config.Location = call.Cloud.Project, call.Cloud.Region
	}
	if base, version := path.Split(call.BaseURL); version == "v1" || strings.HasPrefix(version, "v1beta") || version == "v1alpha" {
		config.HTTPOptions.BaseURL, config.HTTPOptions.APIVersion = base, version
	}
	client, err := genai.NewClient(ctx, config)
	if err != nil {
		return wire.Fatalf("Google's SDK refused the provider's settings") // Its message quotes the key.
	}
	for response, err := range client.Models.GenerateContentStream(ctx, call.Model.ID, nil, nil) {
		if refusal, ok := errors.AsType[genai.APIError](err); ok {
			return wire.Classify(0, nil, wire.JSON(wire.Object{"error": refusal}))
		} else if err != nil {
			return err
		}
		call.Alive()
		if err := handle(call.Reply, response); err != nil {
			return err
		}
	}
	return nil
}

func handle(reply *wire.Reply, response *genai.GenerateContentResponse) error {
	if u, usage := response.UsageMetadata, &reply.Usage; u != nil && u.PromptTokenCount > 0 {
		usage.CacheReadTokens, usage.ReasoningTokens = int64(u.CachedContentTokenCount), int64(u.ThoughtsTokenCount)
		usage.InputTokens = int64(u.PromptTokenCount+u.ToolUsePromptTokenCount) - usage.CacheReadTokens
		usage.OutputTokens = int64(u.CandidatesTokenCount) + usage.ReasoningTokens
	}
	if feedback := response.PromptFeedback; feedback != nil && feedback.BlockReason != "" {
		reply.Finish = wire.Filtered
	}
	if len(response.Candidates) == 0 || response.Candidates[0] == nil {
		return nil
	}
	candidate := response.Candidates[0]
	if candidate.Content != nil {
		for _, part := range candidate.Content.Parts {
			add(reply, cmp.Or(part, &genai.Part{}))
		}
	}
	switch reason := string(candidate.FinishReason); reason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "STOP":
		reply.Finish = wire.Stop
	case "MAX_TOKENS", "CONTINUATION":
		reply.Finish = wire.Length
	case "MISSING_THOUGHT_SIGNATURE":
		return wire.Fatalf("the reply ended with %s", reason)
	case "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "OTHER":
		return errors.New("the reply ended with " + reason) // Another try usually succeeds.
	default:
		reply.Finish = wire.Filtered
	}
	return nil
}

func add(reply *wire.Reply, part *genai.Part) {
	kind := wire.Text
	if part.Thought {
		kind = wire.Reasoning
	}
	var block *wire.Block
	switch call := part.FunctionCall; {
	case call != nil:
		block = reply.Open(wire.ToolCall)
		block.ID, block.Name = call.ID, call.Name
		block.Write(string(wire.JSON(call.Args)))
	case part.Text == "" && len(part.ThoughtSignature) == 0:
		return
	default:
		if block = reply.Last(kind); block.Opaque != nil { // A signature ends its part.
			block = reply.Open(kind)
		}
		block.Write(part.Text)
	}
	if len(part.ThoughtSignature) > 0 {
		block.Opaque = part.ThoughtSignature
	}
}

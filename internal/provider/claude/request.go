package claude

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/covey-dev/covey/internal/provider/schema"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// minBudget is the fewest tokens of thought that can be asked for.
const minBudget = 1024

var ephemeral = json.RawMessage(`{"type":"ephemeral"}`)

// request is a body before a platform has added its own fields.
type request struct {
	fields wire.Object
	turns  []wire.Turn
	betas  []string
}

func (r request) body() []byte { return wire.Body(r.fields, "messages", "content", r.turns) }

func newRequest(call *wire.Call) request {
	r := request{fields: wire.Object{"max_tokens": call.Model.Limit.Output}}
	var tools []wire.Object
	for _, tool := range call.AdaptTools(schema.Portable, 0) {
		tools = append(tools, wire.Object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Schema})
	}
	if len(tools) > 0 {
		r.fields["tools"] = tools
		// Without it, a long argument arrives all at once, after a silence that looks like a stall.
		r.betas = append(r.betas, "fine-grained-tool-streaming-2025-05-14")
		if call.Cache.Tools {
			tools[len(tools)-1]["cache_control"] = ephemeral
		}
		if call.ForbidCalls {
			r.fields["tool_choice"] = wire.Object{"type": "none"}
		}
	}
	if call.System != "" {
		system := text(call.System)
		if call.Cache.System {
			system["cache_control"] = ephemeral
		}
		r.fields["system"] = []wire.Object{system}
	}
	r.turns = call.Turns("messages", encode)
	call.MarkHistory(r.turns, func(block json.RawMessage) json.RawMessage { return wire.With(block, "cache_control", ephemeral) })
	if r.think(call); r.fields["thinking"] == nil { // Thinking rules out other sampling.
		call.Sampling(r.fields, "top_p")
	}
	if call.Is("claude-3") { // The clouds refuse a beta that a model lacks.
		r.betas = nil
	}
	return r
}

// think asks newer models for an effort, and older ones for a budget of tokens.
func (r *request) think(call *wire.Call) {
	asked := call.Tuning.Group("thinking")
	if len(asked) == 0 {
		asked = call.Tuning.Group("reasoningConfig") // OpenCode's name for it on Bedrock
	}
	effort := cmp.Or(call.Tuning.Text(wire.Effort), call.Tuning.Text("effort"), asked.Text("maxReasoningEffort"))
	budget := cmp.Or(asked.Number("budgetTokens"), asked.Number("budget_tokens"))
	adaptive := len(call.Model.Efforts) > 0 && !call.Is("opus-4-5", "opus-4.5")
	switch limit := call.Model.Limit.Output; {
	case effort == "none", asked.Text("type") == "disabled":
	case asked.Text("type") == "adaptive", adaptive && (effort != "" || budget > 0):
		r.fields["thinking"] = wire.Object{"type": "adaptive", "display": cmp.Or(asked.Text("display"), "summarized")}
		if effort != "" {
			r.fields["output_config"] = wire.Object{"effort": effort}
		}
	case cmp.Or(budget, call.Budget()) > 0 && limit > minBudget && !midwayWithoutThought(r.turns):
		// The budget is part of max_tokens, so it must leave room for an answer.
		budget = max(minBudget, min(cmp.Or(budget, call.Budget()), limit-limit/8))
		r.fields["thinking"] = wire.Object{"type": "enabled", "budget_tokens": budget}
		r.betas = append(r.betas, "interleaved-thinking-2025-05-14")
	}
}

// midwayWithoutThought reports whether the model is in a run of tool calls that did not begin with
// thought, as after a change of model. A budget cannot be turned on there.
func midwayWithoutThought(turns []wire.Turn) bool {
	thought := true
	for i, turn := range slices.Backward(turns) {
		if turn.Role == "assistant" {
			if !turns[i+1].Results {
				break
			}
			thought = turn.Thinks
		}
	}
	return !thought
}

// thought is the opaque data of a reasoning part: one of the two.
type thought struct {
	Signature string `json:"signature,omitempty"`
	Redacted  string `json:"redacted,omitempty"`
}

func encode(message *coveyv1.Message) wire.Turn {
	turn := wire.Turn{Role: "user"}
	if message.GetRole() == coveyv1.Role_ROLE_ASSISTANT {
		turn.Role = "assistant"
	}
	for _, part := range wire.Answered(message) {
		var t thought
		_ = json.Unmarshal(part.GetOpaque(), &t) // Reasoning without it cannot go back.
		if len(turn.Items) == 0 {
			turn.Thinks = t != thought{}
		}
		switch call, result := part.GetCall(), part.GetResult(); {
		case t.Redacted != "":
			turn.Add(wire.Object{"type": "redacted_thinking", "data": t.Redacted})
		case t.Signature != "":
			turn.Add(wire.Object{"type": "thinking", "thinking": part.GetReasoning(), "signature": t.Signature})
		case call != nil:
			turn.Add(wire.Object{"type": "tool_use", "id": call.GetModelCallId(), "name": call.GetTool(), "input": json.RawMessage(call.GetArguments())})
		case result != nil:
			content := []wire.Object{text(result.GetOutput())}
			for _, file := range result.GetAttachments() {
				content = append(content, media(file))
			}
			failed := result.GetFailed() && len(content) == 1 // An error may hold only text.
			turn.Add(wire.Object{"type": "tool_result", "tool_use_id": result.GetModelCallId(), "content": content, "is_error": failed})
			turn.Results = true
		case part.GetAttachment() != nil:
			turn.Add(media(part.GetAttachment()))
		case part.GetText() != "":
			turn.Add(text(part.GetText()))
		}
	}
	return turn
}

func text(s string) wire.Object { return wire.Object{"type": "text", "text": s} }

func media(file *coveyv1.Attachment) wire.Object {
	kind := "image"
	if file.GetMediaType() == wire.PDF {
		kind = "document"
	}
	return wire.Object{"type": kind, "source": wire.Object{"type": "base64", "media_type": file.GetMediaType(), "data": file.GetData()}}
}

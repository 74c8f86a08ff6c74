package bedrock

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/provider/schema"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

var cachePoint = json.RawMessage(`{"cachePoint":{"type":"default"}}`)

// MarksCache reports whether a model takes a cache point after the system prompt. The others
// refuse it, and Nova refuses one among the tools or after a tool's result.
func MarksCache(target *wire.Target) bool { return target.Is("amazon.nova") }

func converseBody(call *wire.Call) []byte {
	if call.ForbidCalls { // Converse cannot offer tools and forbid their use.
		call.Tools = nil
	}
	body := wire.Object{}
	var tools []wire.Object
	for _, tool := range call.AdaptTools(schema.Portable, 0) {
		spec := wire.Object{"name": tool.Name, "description": cmp.Or(tool.Description, tool.Name), "inputSchema": wire.Object{"json": tool.Schema}}
		tools = append(tools, wire.Object{"toolSpec": spec})
	}
	if len(tools) > 0 {
		body["toolConfig"] = wire.Object{"tools": tools}
	}
	if call.System != "" {
		system := []any{wire.Object{"text": call.System}}
		if MarksCache(call.Target) && (call.Cache.System || call.Cache.Tools) {
			system = append(system, cachePoint)
		}
		body["system"] = system
	}
	inference := wire.Object{}
	if limit := call.Model.Limit.Output; limit > 0 {
		inference["maxTokens"] = limit
	}
	call.Sampling(inference, "topP")
	body["inferenceConfig"] = inference

	extra := wire.Object{}
	if effort := call.Tuning.Text(wire.Effort); effort != "" && call.Is("amazon.nova") {
		extra["reasoningConfig"] = wire.Object{"type": "enabled", "maxReasoningEffort": effort}
	} else if effort != "" {
		extra["reasoning_effort"] = effort
	}
	if maps.Copy(extra, call.Tuning.Group("additionalModelRequestFields")); len(extra) > 0 {
		body["additionalModelRequestFields"] = extra
	}

	turns := call.Turns("converse", encode)
	if call.Is("mistral", "llama") { // These refuse results and text in one message.
		turns = answerResults(turns)
	}
	return wire.Body(body, "messages", "content", turns)
}

func answerResults(turns []wire.Turn) []wire.Turn {
	filler := wire.Turn{Role: "assistant"}
	filler.Add(wire.Object{"text": "Noted."})
	var out []wire.Turn
	for i, turn := range turns {
		if i > 0 && turns[i-1].Results && turn.Role == "user" {
			out = append(out, filler)
		}
		out = append(out, turn)
	}
	return out
}

// thought is the opaque data of a reasoning part.
type thought struct {
	Signature string `json:"signature,omitempty"`
	Redacted  []byte `json:"redacted,omitempty"`
}

func encode(message *coveyv1.Message) wire.Turn {
	turn := wire.Turn{Role: "user"}
	if message.GetRole() == coveyv1.Role_ROLE_ASSISTANT {
		turn.Role = "assistant"
	}
	for i, part := range slices.Concat(wire.Answered(message), wire.ResultAttachments(message)) {
		var t thought
		_ = json.Unmarshal(part.GetOpaque(), &t) // Reasoning without it cannot go back.
		switch call, result, file := part.GetCall(), part.GetResult(), part.GetAttachment(); {
		case t.Redacted != nil:
			turn.Add(wire.Object{"reasoningContent": wire.Object{"redactedContent": t.Redacted}})
		case t.Signature != "":
			turn.Add(wire.Object{"reasoningContent": wire.Object{"reasoningText": wire.Object{"text": part.GetReasoning(), "signature": t.Signature}}})
		case call != nil:
			turn.Add(wire.Object{"toolUse": wire.Object{"toolUseId": call.GetModelCallId(), "name": call.GetTool(), "input": json.RawMessage(call.GetArguments())}})
		case result != nil:
			turn.Add(wire.Object{"toolResult": wire.Object{"toolUseId": result.GetModelCallId(), "content": []wire.Object{{"text": result.GetOutput()}}}})
			turn.Results = true
		case file.GetMediaType() == wire.PDF:
			// A document needs text beside it, and a plain name that no other in the request has.
			name := fmt.Sprintf("file-%.6x-%d", sha256.Sum256(slices.Concat(file.GetData(), []byte(turnSeed(message)))), i)
			turn.Add(wire.Object{"document": wire.Object{"format": "pdf", "name": name, "source": wire.Object{"bytes": file.GetData()}}})
			turn.Add(wire.Object{"text": fmt.Sprintf("[%s is %q]", name, file.GetName())})
		case file != nil:
			turn.Add(wire.Object{"image": wire.Object{"format": strings.TrimPrefix(file.GetMediaType(), "image/"), "source": wire.Object{"bytes": file.GetData()}}})
		case part.GetText() != "":
			turn.Add(wire.Object{"text": part.GetText()})
		}
	}
	return turn
}

// turnSeed tells apart messages that hold the same file.
func turnSeed(message *coveyv1.Message) string {
	var seed strings.Builder
	for _, part := range message.GetParts() {
		seed.WriteString(part.GetText() + part.GetResult().GetModelCallId())
	}
	return seed.String()
}

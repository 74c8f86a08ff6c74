package gemini

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/provider/schema"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	maxTools = 512
	// The budgets of thought that every Gemini 2.5 model takes.
	minBudget, maxBudget = 512, 24576
)

func body(call *wire.Call) []byte {
	fields := wire.Object{"generationConfig": generation(call)}
	var functions []wire.Object
	for _, tool := range call.AdaptTools(schema.Gemini, maxTools) {
		function := wire.Object{"name": tool.Name, "description": tool.Description}
		if tool.Schema != nil {
			function["parameters"] = tool.Schema
		}
		functions = append(functions, function)
	}
	if len(functions) > 0 {
		fields["tools"] = []wire.Object{{"functionDeclarations": functions}}
		if call.ForbidCalls {
			fields["toolConfig"] = wire.Object{"functionCallingConfig": wire.Object{"mode": "NONE"}}
		}
	}
	if call.System != "" {
		fields["systemInstruction"] = wire.Object{"parts": []wire.Object{{"text": call.System}}}
	}
	call.Tuning.CopyTo(fields, map[string]string{"safetySettings": "safetySettings"})
	turns := call.Turns("gemini", func(message *coveyv1.Message) wire.Turn { return encode(call, message) })
	return wire.Body(fields, "contents", "parts", turns)
}

func generation(call *wire.Call) wire.Object {
	config := wire.Object{}
	if limit := call.Model.Limit.Output; limit > 0 {
		config["maxOutputTokens"] = limit
	}
	call.Sampling(config, "topP")
	thinking := wire.Object{}
	if call.Reasons() {
		thinking["includeThoughts"] = true
	}
	maps.Copy(thinking, call.Tuning.Group("thinkingConfig"))
	if effort := call.Tuning.Text(wire.Effort); effort != "" {
		delete(thinking, "thinkingBudget") // A request may have a budget or a level, but not both.
		delete(thinking, "thinkingLevel")
		if call.Is("gemini-2") {
			thinking["thinkingBudget"] = min(max(call.Budget(), minBudget), maxBudget)
		} else {
			thinking["thinkingLevel"] = strings.ToUpper(effort)
		}
	}
	if len(thinking) > 0 {
		config["thinkingConfig"] = thinking
	}
	return config
}

// encode puts each thought signature back on the part that brought it.
func encode(call *wire.Call, message *coveyv1.Message) wire.Turn {
	turn := wire.Turn{Role: "user"}
	if message.GetRole() == coveyv1.Role_ROLE_ASSISTANT {
		turn.Role = "model"
	}
	withID := func(object wire.Object, id string) wire.Object {
		if !onVertex(call) { // Vertex refuses ids.
			object["id"] = id
		}
		return object
	}
	mustSign := !call.Is("gemini-2")
	for _, part := range slices.Concat(message.GetParts(), wire.ResultAttachments(message)) {
		out := wire.Object{}
		switch c, result, file := part.GetCall(), part.GetResult(), part.GetAttachment(); {
		case c != nil:
			out["functionCall"] = withID(wire.Object{"name": c.GetTool(), "args": json.RawMessage(c.GetArguments())}, c.GetModelCallId())
			if mustSign {
				out["thoughtSignature"], mustSign = wire.UnsignedCall, false
			}
		case result != nil:
			field := "output"
			if result.GetFailed() {
				field = "error"
			}
			out["functionResponse"] = withID(wire.Object{"name": result.GetTool(), "response": wire.Object{field: result.GetOutput()}}, result.GetModelCallId())
		case file != nil:
			out["inlineData"] = wire.Object{"mimeType": file.GetMediaType(), "data": file.GetData()}
		case !wire.IsReasoning(part):
			out["text"] = part.GetText()
		case len(part.GetOpaque()) > 0:
			out["text"], out["thought"] = part.GetReasoning(), true
		default:
			continue // a summary, which is for people
		}
		if signature := part.GetOpaque(); len(signature) > 0 {
			out["thoughtSignature"] = signature
		}
		turn.Add(out)
	}
	return turn
}

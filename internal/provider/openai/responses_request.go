package openai

import (
	"encoding/json"
	"slices"

	"github.com/covey-dev/covey/internal/provider/schema"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// responsesBody asks the provider to store nothing, so reasoning travels encrypted in the history.
func responsesBody(call *wire.Call) []byte {
	body := wire.Object{"model": call.Model.ID, "stream": true, "store": false}
	var tools []wire.Object
	for _, tool := range call.AdaptTools(schema.Portable, maxTools) {
		tools = append(tools, wire.Object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": tool.Schema, "strict": false})
	}
	if len(tools) > 0 {
		body["tools"] = tools
	}
	if limit := call.Model.Limit.Output; limit > 0 {
		body["max_output_tokens"] = max(limit, 16) // the least that OpenAI takes
	}
	sampling(call, body)
	call.Tuning.CopyTo(body, map[string]string{"serviceTier": "service_tier", "parallelToolCalls": "parallel_tool_calls"})
	if verbosity := call.Tuning.Text("textVerbosity"); verbosity != "" {
		body["text"] = wire.Object{"verbosity": verbosity}
	}
	if call.Reasons() || call.Model.Reasoning == nil && call.Tuning.Text(wire.Effort) != "" {
		body["include"] = []string{"reasoning.encrypted_content"}
		reasoning := wire.Object{}
		if call.Package != "xai" {
			reasoning["summary"] = "auto"
		}
		call.Tuning.CopyTo(reasoning, map[string]string{wire.Effort: "effort", "reasoningSummary": "summary"})
		if reasoning["summary"] == false {
			delete(reasoning, "summary")
		}
		if len(reasoning) > 0 {
			body["reasoning"] = reasoning
		}
	}

	turns := call.Turns("responses", encodeItems)
	if call.System != "" {
		var system wire.Turn
		system.Add(wire.Object{"role": "system", "content": call.System})
		turns = slices.Insert(turns, 0, system)
	}
	return wire.Body(body, "input", "", turns)
}

func encodeItems(message *coveyv1.Message) wire.Turn {
	if message.GetRole() == coveyv1.Role_ROLE_ASSISTANT {
		return assistantItems(message)
	}
	turn := wire.Turn{Role: "user"}
	var content []wire.Object
	for _, part := range slices.Concat(message.GetParts(), wire.ResultAttachments(message)) {
		switch result, file := part.GetResult(), part.GetAttachment(); {
		case result != nil:
			turn.Add(wire.Object{"type": "function_call_output", "call_id": result.GetModelCallId(), "output": result.GetOutput()})
		case file.GetMediaType() == wire.PDF:
			content = append(content, wire.Object{"type": "input_file", "filename": file.GetName(), "file_data": wire.DataURL(file)})
		case file != nil:
			content = append(content, wire.Object{"type": "input_image", "image_url": wire.DataURL(file), "detail": "auto"})
		default:
			content = append(content, wire.Object{"type": "input_text", "text": part.GetText()})
		}
	}
	if len(content) > 0 {
		turn.Add(wire.Object{"role": "user", "content": content})
	}
	return turn
}

// assistantItems leaves out items' ids, which would refer to things that were never stored.
func assistantItems(message *coveyv1.Message) wire.Turn {
	turn := wire.Turn{Role: "assistant"}
	for _, part := range wire.Answered(message) {
		var kept keptItem
		_ = json.Unmarshal(part.GetOpaque(), &kept) // Most parts have none.
		switch call := part.GetCall(); {
		case call != nil:
			turn.Add(wire.Object{"type": "function_call", "call_id": call.GetModelCallId(), "name": call.GetTool(), "arguments": call.GetArguments()})
		case kept.Encrypted != "":
			turn.Add(wire.Object{"type": "reasoning", "encrypted_content": kept.Encrypted, "summary": append([]wire.Object{}, kept.Summary...)})
		case part.GetText() != "":
			item := wire.Object{"role": "assistant", "content": []wire.Object{{"type": "output_text", "text": part.GetText()}}}
			if kept.Phase != "" {
				item["phase"] = kept.Phase
			}
			turn.Add(item)
		}
	}
	return turn
}

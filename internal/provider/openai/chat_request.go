package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/provider/schema"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// dialect is how one server's Chat Completions differ from the next one's.
type dialect struct {
	// marked servers pass cache markers on to Claude. Content is then always a list of parts.
	marked bool
	// reasoningField is a field that every assistant message must have, even empty.
	reasoningField string
	// signsCalls says that the first call of each step must have a thought signature.
	signsCalls bool
}

func dialectOf(call *wire.Call) dialect {
	d := dialect{
		marked:     MarksCache(call.Target) && call.Cache.On(),
		signsCalls: call.Is("gemini-3") && call.Package == "openai-compatible",
	}
	if setting, ok := call.Model.Interleaved.(map[string]any); ok && setting["field"] != "reasoning_details" {
		d.reasoningField, _ = setting["field"].(string)
	} else if call.Package == "openai-compatible" && call.Reasons() && call.Is("deepseek", "kimi") {
		d.reasoningField = "reasoning_content"
	}
	return d
}

// MarksCache reports whether Chat Completions requests to a target carry cache markers.
func MarksCache(target *wire.Target) bool {
	return target.Is("claude") && (target.Package == "openrouter" || target.Settings["cache"] != nil)
}

var ephemeral = json.RawMessage(`{"type":"ephemeral"}`)

func chatBody(call *wire.Call) []byte {
	var tools []wire.Object
	for _, tool := range call.AdaptTools(chatSchema(call), maxTools) {
		function := wire.Object{"name": tool.Name, "description": tool.Description}
		if tool.Schema != nil {
			function["parameters"] = tool.Schema
		}
		tools = append(tools, wire.Object{"type": "function", "function": function})
	}
	body := chatSettings(call)
	if len(tools) > 0 {
		body["tools"] = tools
	}

	d := dialectOf(call)
	turns := call.Turns(fmt.Sprint("chat", d), d.encode)
	if d.marked {
		call.MarkHistory(turns, markMessage)
	}
	if call.Package == "mistral" || call.Is("mistral", "devstral", "codestral", "magistral") {
		turns = answerResults(turns)
	}
	if call.System != "" {
		system := d.message("system", "", []wire.Object{textContent(call.System)})
		if d.marked && (call.Cache.System || call.Cache.Tools) {
			system = markMessage(system)
		}
		turns = slices.Insert(turns, 0, wire.Turn{Items: []json.RawMessage{system}})
	}
	return wire.Body(body, "messages", "", turns)
}

func chatSchema(call *wire.Call) func(json.RawMessage) (json.RawMessage, error) {
	if call.Is("gemini") {
		return schema.Gemini
	}
	return schema.Portable
}

func chatSettings(call *wire.Call) wire.Object {
	body := wire.Object{}
	if call.Package != "mistral" && call.Settings["includeUsage"] != false { // Mistral counts unasked, and refuses the field.
		body["stream_options"] = wire.Object{"include_usage": true}
	}
	if limit := call.Model.Limit.Output; limit > 0 && (isOpenAI(call) || strings.HasPrefix(call.Model.ID, "gpt-5")) {
		body["max_completion_tokens"] = limit
	} else if limit > 0 {
		body["max_tokens"] = limit
	}
	sampling(call, body)

	renamed := map[string]string{wire.Effort: "reasoning_effort", "textVerbosity": "verbosity", "serviceTier": "service_tier", "parallelToolCalls": "parallel_tool_calls"}
	if call.Package == "openai-compatible" || call.Package == "openrouter" { // Their own options pass as written.
		maps.Copy(body, call.Tuning)
		maps.DeleteFunc(body, func(name string, _ any) bool { return renamed[name] != "" || name == "reasoningSummary" })
	}
	call.Tuning.CopyTo(body, renamed)
	if effort, ok := body["reasoning_effort"]; ok && call.Package == "openrouter" {
		delete(body, "reasoning_effort")
		body["reasoning"] = wire.Object{"effort": effort}
	}
	body["model"], body["stream"] = call.Model.ID, true
	return body
}

// answerResults puts a reply between tool results and a user's message, as Mistral's models demand.
func answerResults(turns []wire.Turn) []wire.Turn {
	filler := wire.JSON(wire.Object{"role": "assistant", "content": "Noted."})
	var out wire.Turn
	afterResult := false
	for _, turn := range turns {
		for _, item := range turn.Items {
			role := func(name string) bool { return bytes.HasPrefix(item, []byte(`{"role":"`+name)) }
			if afterResult && role("user") {
				out.Items = append(out.Items, filler)
			}
			out.Items, afterResult = append(out.Items, item), role("tool")
		}
	}
	return []wire.Turn{out}
}

func (d dialect) encode(message *coveyv1.Message) wire.Turn {
	if message.GetRole() == coveyv1.Role_ROLE_ASSISTANT {
		return d.assistant(message)
	}
	turn := wire.Turn{Role: "user"}
	var content []wire.Object
	for _, part := range slices.Concat(message.GetParts(), wire.ResultAttachments(message)) {
		switch result, file := part.GetResult(), part.GetAttachment(); {
		case result != nil:
			turn.Items = append(turn.Items, d.message("tool", result.GetModelCallId(), []wire.Object{textContent(result.GetOutput())}))
		case file.GetMediaType() == wire.PDF:
			content = append(content, wire.Object{"type": "file", "file": wire.Object{"filename": file.GetName(), "file_data": wire.DataURL(file)}})
		case file != nil:
			content = append(content, wire.Object{"type": "image_url", "image_url": wire.Object{"url": wire.DataURL(file)}})
		default:
			content = append(content, textContent(part.GetText()))
		}
	}
	if len(content) > 0 {
		turn.Items = append(turn.Items, d.message("user", "", content))
	}
	return turn
}

func textContent(text string) wire.Object { return wire.Object{"type": "text", "text": text} }

// message writes the role first and the content last, where answerResults and markMessage look.
// Text alone becomes one string, which every server takes.
func (d dialect) message(role, callID string, parts []wire.Object) json.RawMessage {
	var content any = parts
	if !d.marked && !slices.ContainsFunc(parts, func(part wire.Object) bool { return part["type"] != "text" }) {
		texts := make([]string, len(parts))
		for i, part := range parts {
			texts[i] = part["text"].(string)
		}
		content = strings.Join(texts, "\n\n")
	}
	return wire.JSON(struct {
		Role    string `json:"role"`
		CallID  string `json:"tool_call_id,omitempty"`
		Content any    `json:"content"`
	}{role, callID, content})
}

// markMessage puts a cache marker on the last part of a message's content.
func markMessage(message json.RawMessage) json.RawMessage {
	return append(wire.With(message[:len(message)-len("]}")], "cache_control", ephemeral), "]}"...)
}

// nowhere is the field of reasoning that is not sent back.
const nowhere = "-"

// thought is the opaque data of a reasoning part.
type thought struct {
	// Field is where the text came, and so where it goes back.
	Field string `json:"field,omitempty"`
	// Details are OpenRouter's, and Signature is Copilot's.
	Details   []wire.Object `json:"details,omitempty"`
	Signature string        `json:"signature,omitempty"`
}

func (d dialect) assistant(message *coveyv1.Message) wire.Turn {
	out := wire.Object{"role": "assistant"}
	if d.reasoningField != "" {
		out[d.reasoningField] = ""
	}
	var text strings.Builder
	var calls []wire.Object
	for _, part := range message.GetParts() {
		text.WriteString(part.GetText())
		if call := part.GetCall(); call != nil {
			encoded := wire.Object{"id": call.GetModelCallId(), "type": "function", "function": wire.Object{"name": call.GetTool(), "arguments": call.GetArguments()}}
			if json.Valid(part.GetOpaque()) {
				encoded["extra_content"] = json.RawMessage(part.GetOpaque())
			} else if d.signsCalls && len(calls) == 0 {
				encoded["extra_content"] = wire.Object{"google": wire.Object{"thought_signature": wire.UnsignedCall}}
			}
			calls = append(calls, encoded)
		}
		if wire.IsReasoning(part) {
			var t thought
			_ = json.Unmarshal(part.GetOpaque(), &t) // Without it, the text goes back in the usual field.
			if part.GetReasoning() != "" && t.Field != nowhere {
				out[cmp.Or(d.reasoningField, t.Field, "reasoning_content")] = part.GetReasoning()
			}
			if t.Details != nil {
				out["reasoning_details"] = t.Details
			}
			if t.Signature != "" {
				out["reasoning_opaque"] = t.Signature
			}
		}
	}
	out["content"] = text.String()
	if len(calls) > 0 {
		out["tool_calls"] = calls
		if d.marked && text.Len() == 0 {
			delete(out, "content") // Claude refuses empty text.
		}
	}
	turn := wire.Turn{Role: "assistant"}
	if len(message.GetParts()) > 0 {
		turn.Add(out)
	}
	return turn
}

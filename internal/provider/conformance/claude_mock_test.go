package conformance

import (
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/covey-dev/covey/internal/provider/wire"
)

var messages = dialect{
	parse: parseMessages, events: messageEvents, closing: 2, frame: sse, contentType: "text/event-stream",
	idle: "event: ping\ndata: {\"type\":\"ping\"}\n\n",
	failure: func(kind, message string) object {
		kind = map[string]string{"overloaded": "overloaded_error", "limited": "rate_limit_error", "invalid": "invalid_request_error"}[kind]
		return object{"type": "error", "error": object{"type": kind, "message": message}}
	},
}

var bedrockMessages = dialect{
	events: messageEvents, closing: 2, failure: bedrockFailure, contentType: converse.contentType,
	parse: func(s seen) (seen, error) {
		s, err := parseMessages(s)
		return s, errors.Join(err, refuseIf(s.body.Get("stream").Exists() || s.body.Get("anthropic_version").Str != "bedrock-2023-05-31", "not Bedrock's form"))
	},
	frame: func(event object) []byte {
		if event["type"] != nil {
			event = object{"chunk": object{"bytes": []byte(wire.JSON(event))}}
		}
		return eventStream(event)
	},
}

func parseMessages(s seen) (seen, error) {
	thinking, budget := s.body.Get("thinking"), s.body.Get("thinking.budget_tokens")
	errs := []error{
		only(s.body, "model", "messages", "system", "stream", "tools", "tool_choice", "max_tokens", "temperature", "top_p", "thinking", "output_config", "anthropic_version", "anthropic_beta"),
		refuseIf(s.body.Get("model").Exists() == s.body.Get("anthropic_version").Exists(), "either a model or a version"),
		refuseIf(s.body.Get("max_tokens").Int() < 1, "no max_tokens"),
		refuseIf(strings.Count(s.body.Raw, `"cache_control":`) > 4, "more than four cache markers"),
		refuseIf(budget.Exists() && (budget.Int() < 1024 || budget.Int() >= s.body.Get("max_tokens").Int()), "a budget out of range"),
		refuseIf(s.body.Get("temperature").Exists() && (thinking.Exists() || s.body.Get("top_p").Exists()), "temperature with thinking or top_p"),
		refuseIf(s.body.Get("messages.0.role").Str != "user", "the user must speak first"),
	}
	s.system, s.tools, s.forbids = s.body.Get("system.0.text").Str, stringsAt(s.body, "tools.#.name"), s.body.Get("tool_choice.type").Str == "none"
	for _, schema := range s.body.Get("tools.#.input_schema").Array() {
		errs = append(errs, checkSchema(schema))
	}
	file := func(block gjson.Result) item {
		return item{kind: map[string]string{"image": "image", "document": "pdf"}[block.Get("type").Str], text: block.Get("source.data").Str}
	}
	opening := "" // the first block of the run of calls that is under way
	for _, message := range s.body.Get("messages").Array() {
		fromUser, first := message.Get("role").Str == "user", message.Get("content.0.type").Str
		if fromUser && first != "tool_result" {
			opening = ""
		} else if !fromUser && opening == "" {
			opening = first
		}
		errs = append(errs, refuseIf(first == "" || strings.HasSuffix(message.Get("content|@reverse|0.type").Str, "thinking"), "a message that is empty or ends in thought"))
		for _, block := range message.Get("content").Array() {
			switch kind := block.Get("type").Str; kind {
			case "text":
				s.items = append(s.items, item{kind: map[bool]string{true: "user", false: "text"}[fromUser], text: strings.TrimSpace(block.Get("text").Str)})
			case "thinking":
				s.items = append(s.items, item{kind: "thought", text: block.Get("thinking").Str, signature: block.Get("signature").Str})
				errs = append(errs, only(block, "type", "thinking", "signature"), refuseIf(block.Get("signature").Str == "", "unsigned thought"))
			case "redacted_thinking":
				s.items = append(s.items, item{kind: "redacted", signature: block.Get("data").Str})
			case "tool_use":
				s.items = append(s.items, item{kind: "call", id: block.Get("id").Str, name: block.Get("name").Str, text: block.Get("input").Raw})
				errs = append(errs, refuseIf(!plainName.MatchString(block.Get("id").Str), "a bad id"))
			case "tool_result":
				s.items = append(s.items, item{kind: "result", id: block.Get("tool_use_id").Str, text: block.Get("content.0.text").Str})
				for _, inner := range block.Get(`content.#(type!="text")#`).Array() {
					s.items = append(s.items, file(inner))
				}
			default:
				s.items = append(s.items, file(block))
			}
		}
	}
	return s, errors.Join(append(errs, refuseIf(budget.Exists() && opening != "" && !strings.HasSuffix(opening, "thinking"), "a budget in a turn that began without thought"))...)
}

func messageEvents(a answer) []object {
	events := []object{{"type": "message_start", "message": object{"content": []any{}, "usage": object{"input_tokens": 100, "cache_read_input_tokens": 40, "output_tokens": 1}}}}
	for n, i := range a.items {
		start, delta, field := object{"type": "text", "text": ""}, "text_delta", "text"
		switch i.kind {
		case "thought":
			start, delta, field = object{"type": "thinking", "thinking": ""}, "thinking_delta", "thinking"
		case "redacted":
			start = object{"type": "redacted_thinking", "data": i.signature}
		case "call":
			start, delta, field = object{"type": "tool_use", "id": i.id, "name": i.name, "input": object{}}, "input_json_delta", "partial_json"
		}
		events = append(events, object{"type": "content_block_start", "index": n, "content_block": start})
		for _, piece := range halves(i.text) {
			events = append(events, object{"type": "content_block_delta", "index": n, "delta": object{"type": delta, field: piece}})
		}
		if i.kind == "thought" {
			events = append(events, object{"type": "content_block_delta", "index": n, "delta": object{"type": "signature_delta", "signature": i.signature}})
		}
		events = append(events, object{"type": "content_block_stop", "index": n})
	}
	reason := map[bool]string{false: "end_turn", true: "max_tokens"}[a.long]
	return append(events, object{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": 20}}, object{"type": "message_stop"})
}

package conformance

import (
	"cmp"
	"errors"
	"strings"
)

var chat = dialect{parse: parseChat, events: chatEvents, closing: 2, failure: chatFailure, frame: sse, idle: ": keep-alive\n\n", contentType: "text/event-stream"}

var mistral = func() dialect {
	d := chat
	d.parse = func(s seen) (seen, error) {
		s, err := parseChat(s)
		for _, call := range s.of("call") {
			err = errors.Join(err, refuseIf(len(call.id) != 9, "an id that is not nine characters"))
		}
		roles := strings.Join(stringsAt(s.body, "messages.#.role"), " ")
		return s, errors.Join(err, refuseIf(strings.Contains(roles, "tool user"), "user after tool"), refuseIf(s.body.Get("stream_options").Exists(), "stream_options"))
	}
	return d
}()

func parseChat(s seen) (seen, error) {
	errs := []error{
		only(s.body, "model", "messages", "stream", "stream_options", "tools", "tool_choice", "max_tokens", "max_completion_tokens",
			"temperature", "top_p", "reasoning_effort", "reasoning", "prompt_cache_key"),
		refuseIf(!s.body.Get("stream").Bool(), "no stream"),
		refuseIf(s.body.Get("tools").Exists() && s.body.Get("tools.#").Int() == 0 || s.body.Get("tools.#").Int() > 128, "no tools, or too many"),
		refuseIf(s.body.Get("tool_choice").Exists() && !s.body.Get("tools").Exists(), "tool_choice without tools"),
	}
	s.tools, s.forbids = stringsAt(s.body, "tools.#.function.name"), s.body.Get("tool_choice").Str == "none"
	for _, schema := range s.body.Get("tools.#.function.parameters").Array() {
		errs = append(errs, checkSchema(schema))
	}
	for _, message := range s.body.Get("messages").Array() {
		errs = append(errs, only(message, "role", "content", "tool_calls", "tool_call_id", "reasoning_content", "reasoning_details"))
		text := message.Get("content").Str + strings.Join(stringsAt(message, "content.#.text"), "")
		switch message.Get("role").Str {
		case "system":
			s.system = text
		case "tool":
			s.items = append(s.items, item{kind: "result", id: message.Get("tool_call_id").Str, text: text})
			errs = append(errs, refuseIf(message.Get("content.#.image_url|0").Exists(), "an image in a tool's result"))
		case "user":
			s.items = append(s.items, item{kind: "user", text: text})
			for _, url := range stringsAt(message, "content.#.image_url.url") {
				s.items = append(s.items, item{kind: "image", text: strings.TrimPrefix(url, "data:image/png;base64,")})
			}
			for _, url := range stringsAt(message, "content.#.file.file_data") {
				s.items = append(s.items, item{kind: "pdf", text: strings.TrimPrefix(url, "data:application/pdf;base64,")})
			}
		case "assistant":
			if thought := message.Get("reasoning_content").Str; thought != "" {
				s.items = append(s.items, item{kind: "thought", text: thought, signature: message.Get("reasoning_details.0.signature").Str})
			}
			if text != "" || !message.Get("tool_calls").Exists() {
				s.items = append(s.items, item{kind: "text", text: text})
			}
			for _, call := range message.Get("tool_calls").Array() {
				s.items = append(s.items, item{
					kind: "call", id: call.Get("id").Str, name: call.Get("function.name").Str, text: call.Get("function.arguments").Str,
					signature: call.Get("extra_content.google.thought_signature").Str,
				})
			}
		}
	}
	return s, errors.Join(errs...)
}

func chatDelta(delta object) object { return object{"choices": []object{{"index": 0, "delta": delta}}} }

func chatEnd(reason string) object {
	return object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": reason}}}
}

func chatEvents(a answer) (events []object) {
	for n, i := range a.items {
		for half, piece := range halves(i.text) {
			switch {
			case i.kind == "text":
				events = append(events, chatDelta(object{"content": piece}))
			case i.kind == "thought":
				detail := object{"type": "reasoning.text", "index": 0, "text": piece, "signature": []string{"", i.signature}[half]}
				events = append(events, chatDelta(object{"reasoning_content": piece, "reasoning_details": []object{detail}}))
			case half == 0:
				call := object{"index": n, "id": i.id, "function": object{"name": i.name, "arguments": piece}}
				if i.signature != "" {
					call["extra_content"] = object{"google": object{"thought_signature": i.signature}}
				}
				events = append(events, chatDelta(object{"tool_calls": []object{call}}))
			default:
				events = append(events, chatDelta(object{"tool_calls": []object{{"index": n, "function": object{"arguments": piece}}}}))
			}
		}
	}
	usage := object{"prompt_tokens": 140, "completion_tokens": 20, "total_tokens": 160, "prompt_tokens_details": object{"cached_tokens": 40}}
	return append(events, chatEnd(map[bool]string{false: "stop", true: "length"}[a.long]), object{"choices": []object{}, "error": nil, "usage": usage})
}

func openAIError(kind, message string) object {
	return object{"code": map[string]string{"overloaded": "server_error", "limited": "rate_limit_exceeded", "invalid": "invalid_prompt"}[kind], "message": message}
}

func chatFailure(kind, message string) object { return object{"error": openAIError(kind, message)} }

var responses = dialect{
	parse: parseResponses, events: responseEvents, closing: 1, frame: sse, idle: ": keep-alive\n\n", contentType: "text/event-stream",
	failure: func(kind, message string) object {
		return object{"type": "response.failed", "response": object{"error": openAIError(kind, message)}}
	},
}

func parseResponses(s seen) (seen, error) {
	errs := []error{
		only(s.body, "model", "input", "stream", "store", "include", "tools", "tool_choice", "max_output_tokens", "temperature", "top_p", "reasoning", "prompt_cache_key", "text"),
		refuseIf(s.body.Get("store").Raw != "false", "the conversation would be stored"),
		refuseIf(len(s.body.Get("prompt_cache_key").Str) > 64, "a long cache key"),
	}
	s.tools, s.forbids = stringsAt(s.body, "tools.#.name"), s.body.Get("tool_choice").Str == "none"
	for _, tool := range s.body.Get("tools").Array() {
		errs = append(errs, checkSchema(tool.Get("parameters")), refuseIf(tool.Get("strict").Raw != "false", "a strict tool"))
	}
	input := s.body.Get("input").Array()
	for n, in := range input {
		errs = append(errs, refuseIf(in.Get("id").Exists(), "the id of an item that was not stored"))
		switch cmp.Or(in.Get("type").Str, in.Get("role").Str) {
		case "system":
			s.system = in.Get("content").Str
		case "reasoning":
			s.items = append(s.items, item{kind: "thought", text: in.Get("summary.0.text").Str, signature: in.Get("encrypted_content").Str})
			errs = append(errs, refuseIf(!in.Get("summary").IsArray() || n+1 == len(input) || input[n+1].Get("role").Str == "user", "reasoning without a summary or a following item"))
		case "function_call":
			s.items = append(s.items, item{kind: "call", id: in.Get("call_id").Str, name: in.Get("name").Str, text: in.Get("arguments").Str})
		case "function_call_output":
			s.items = append(s.items, item{kind: "result", id: in.Get("call_id").Str, text: in.Get("output").Str})
		default:
			for _, part := range in.Get("content").Array() {
				kind := map[string]string{"user input_text": "user", "assistant output_text": "text", "user input_image": "image", "user input_file": "pdf"}[in.Get("role").Str+" "+part.Get("type").Str]
				_, data, _ := strings.Cut(part.Get("image_url").Str+part.Get("file_data").Str, ";base64,")
				s.items, errs = append(s.items, item{kind: kind, text: part.Get("text").Str + data}), append(errs, refuseIf(kind == "", "content of the wrong type"))
			}
		}
	}
	return s, errors.Join(errs...)
}

func responseEvents(a answer) (events []object) {
	for n, i := range a.items {
		out, delta := object{"type": "message", "id": "msg_1"}, "output_text"
		switch i.kind {
		case "thought":
			out, delta = object{"type": "reasoning", "id": "rs_1", "encrypted_content": i.signature, "summary": []object{{"type": "summary_text", "text": i.text}}}, "reasoning_summary_text"
		case "call":
			out, delta = object{"type": "function_call", "id": "fc_1", "call_id": i.id, "name": i.name, "arguments": i.text}, "function_call_arguments"
		}
		events = append(events, object{"type": "response.output_item.added", "output_index": n, "item": object{"type": out["type"], "encrypted_content": "not final"}})
		for _, piece := range halves(i.text) {
			events = append(events, object{"type": "response." + delta + ".delta", "output_index": n, "delta": piece})
		}
		events = append(events, object{"type": "response.output_item.done", "output_index": n, "item": out})
	}
	response := object{"error": nil, "usage": object{"input_tokens": 140, "output_tokens": 20, "input_tokens_details": object{"cached_tokens": 40}}}
	if a.long {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
		return append(events, object{"type": "response.incomplete", "response": response})
	}
	return append(events, object{"type": "response.completed", "response": response})
}

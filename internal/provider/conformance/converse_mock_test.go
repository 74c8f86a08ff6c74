package conformance

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/protocol/eventstream"

	"github.com/covey-dev/covey/internal/provider/wire"
)

var converse = dialect{parse: parseConverse, events: converseEvents, closing: 2, failure: bedrockFailure, frame: eventStream, contentType: "application/vnd.amazon.eventstream"}

func bedrockFailure(kind, message string) object {
	kind = map[string]string{"overloaded": "serviceUnavailableException", "limited": "throttlingException", "invalid": "validationException"}[kind]
	return object{kind: object{"message": message}}
}

// eventStream frames an event whose only key is its type.
func eventStream(event object) []byte {
	var out bytes.Buffer
	for name, payload := range event {
		kind := map[bool]string{false: "event", true: "exception"}[strings.HasSuffix(name, "Exception")]
		message := eventstream.Message{Payload: wire.JSON(payload)}
		message.Headers.Set(":message-type", eventstream.StringValue(kind))
		message.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
		_ = eventstream.NewEncoder().Encode(&out, message)
	}
	return out.Bytes()
}

var documentName = regexp.MustCompile(`^[a-zA-Z0-9-]+$`)

func parseConverse(s seen) (seen, error) {
	errs := []error{only(s.body, "messages", "system", "toolConfig", "inferenceConfig", "additionalModelRequestFields")}
	s.system, s.tools = s.body.Get("system.0.text").Str, stringsAt(s.body, "toolConfig.tools.#.toolSpec.name")
	s.forbids = len(s.tools) == 0
	for _, spec := range s.body.Get("toolConfig.tools.#.toolSpec").Array() {
		errs = append(errs, checkSchema(spec.Get("inputSchema.json")), refuseIf(spec.Get("description").Str == "", "an empty description"))
	}
	documents := map[string]bool{}
	for n, message := range s.body.Get("messages").Array() {
		errs = append(errs, refuseIf(message.Get("role").Str != []string{"user", "assistant"}[n%2], "roles must alternate"))
		for _, block := range message.Get("content").Array() {
			errs = append(errs, refuseIf(len(block.Map()) != 1, "a block of several kinds"))
			switch call, result, thought := block.Get("toolUse"), block.Get("toolResult"), block.Get("reasoningContent.reasoningText"); {
			case call.Exists():
				s.items = append(s.items, item{kind: "call", id: call.Get("toolUseId").Str, name: call.Get("name").Str, text: call.Get("input").Raw})
			case result.Exists():
				s.items = append(s.items, item{kind: "result", id: result.Get("toolUseId").Str, text: result.Get("content.0.text").Str})
			case thought.Exists():
				s.items = append(s.items, item{kind: "thought", text: thought.Get("text").Str, signature: thought.Get("signature").Str})
			case block.Get("image").Exists():
				s.items = append(s.items, item{kind: "image", text: block.Get("image.source.bytes").Str})
			case block.Get("document").Exists():
				name := block.Get("document.name").Str
				errs = append(errs, refuseIf(documents[name] || !documentName.MatchString(name), "a document's name is repeated or not plain"))
				s.items, documents[name] = append(s.items, item{kind: "pdf", text: block.Get("document.source.bytes").Str}), true
			case !block.Get("cachePoint").Exists():
				s.items = append(s.items, item{kind: []string{"user", "text"}[n%2], text: strings.TrimSpace(block.Get("text").Str)})
			}
		}
	}
	return s, errors.Join(errs...)
}

func converseEvents(a answer) []object {
	events := []object{{"messageStart": object{"role": "assistant"}}}
	for n, i := range a.items {
		add := func(delta object) {
			events = append(events, object{"contentBlockDelta": object{"contentBlockIndex": n, "delta": delta}})
		}
		if i.kind == "call" {
			events = append(events, object{"contentBlockStart": object{"contentBlockIndex": n, "start": object{"toolUse": object{"toolUseId": i.id, "name": i.name}}}})
		}
		for _, piece := range halves(i.text) {
			add(map[string]object{"text": {"text": piece}, "thought": {"reasoningContent": object{"text": piece}}, "call": {"toolUse": object{"input": piece}}}[i.kind])
		}
		if i.kind == "thought" {
			add(object{"reasoningContent": object{"signature": i.signature}})
		}
		events = append(events, object{"contentBlockStop": object{"contentBlockIndex": n}})
	}
	return append(events,
		object{"messageStop": object{"stopReason": map[bool]string{false: "end_turn", true: "max_tokens"}[a.long]}},
		object{"metadata": object{"usage": object{"inputTokens": 100, "outputTokens": 20, "cacheReadInputTokens": 40, "totalTokens": 160}}})
}

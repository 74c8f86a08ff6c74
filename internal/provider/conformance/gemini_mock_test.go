package conformance

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
)

func gemini(vertex bool) dialect {
	return dialect{
		parse: func(s seen) (seen, error) { return parseGemini(s, vertex) }, events: geminiEvents, closing: 1, frame: sse, idle: "\n", contentType: "text/event-stream",
		failure: func(kind, message string) object {
			return object{"error": object{"code": map[string]int{"overloaded": 503, "limited": 429, "invalid": 400}[kind], "message": message}}
		},
	}
}

func parseGemini(s seen, vertex bool) (seen, error) {
	thinking := s.body.Get("generationConfig.thinkingConfig")
	errs := []error{
		only(s.body, "contents", "systemInstruction", "tools", "toolConfig", "generationConfig"),
		refuseIf(thinking.Get("thinkingLevel").Exists() && thinking.Get("thinkingBudget").Exists(), "a level and a budget"),
	}
	s.system, s.tools = s.body.Get("systemInstruction.parts.0.text").Str, stringsAt(s.body, "tools.0.functionDeclarations.#.name")
	s.forbids = s.body.Get("toolConfig.functionCallingConfig.mode").Str == "NONE"
	for _, schema := range s.body.Get("tools.0.functionDeclarations.#.parameters").Array() {
		errs = append(errs, checkOpenAPI(schema), refuseIf(len(schema.Get("properties").Map()) == 0, "parameters without properties"))
	}
	for n, content := range s.body.Get("contents").Array() {
		errs = append(errs, refuseIf(content.Get("role").Str != []string{"user", "model"}[n%2], "roles must alternate"))
		first := content.Get("parts.#(functionCall)")
		errs = append(errs, refuseIf(first.Exists() && first.Get("thoughtSignature").Str == "", "a step's first call is unsigned"))
		for _, part := range content.Get("parts").Array() {
			i := item{kind: []string{"user", "text"}[n%2], text: part.Get("text").Str}
			switch call, result, file := part.Get("functionCall"), part.Get("functionResponse"), part.Get("inlineData"); {
			case call.Exists():
				i = item{kind: "call", id: call.Get("id").Str, name: call.Get("name").Str, text: call.Get("args").Raw}
			case result.Exists():
				i = item{kind: "result", id: result.Get("id").Str, text: result.Get("response.@values.0").Str}
				errs = append(errs, refuseIf(result.Get("name").Str == "", "a result without a name"))
			case file.Exists():
				i = item{kind: map[bool]string{true: "image", false: "pdf"}[strings.HasPrefix(file.Get("mimeType").Str, "image/")], text: file.Get("data").Str}
			case part.Get("thought").Bool():
				i.kind = "thought"
			}
			i.signature = part.Get("thoughtSignature").Str
			s.items, errs = append(s.items, i), append(errs, refuseIf(vertex && i.id != "", "an id on Vertex"))
		}
	}
	return s, errors.Join(errs...)
}

func checkOpenAPI(schema gjson.Result) error {
	if schema.Get("anyOf").Exists() {
		errs := []error{only(schema, "anyOf")}
		for _, branch := range schema.Get("anyOf").Array() {
			errs = append(errs, checkOpenAPI(branch))
		}
		return errors.Join(errs...)
	}
	kind := schema.Get("type").Str
	errs := []error{
		only(schema, "type", "description", "nullable", "enum", "items", "properties", "required", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
		refuseIf(kind == "" || kind == "null", "a type that is not one name"),
		refuseIf(kind != "object" && schema.Get("properties").Exists(), "properties of something else than an object"),
	}
	for _, value := range schema.Get("enum").Array() {
		errs = append(errs, refuseIf(kind != "string" || value.Str == "", "an enum that is not of words"))
	}
	properties := schema.Get("properties").Map()
	for _, name := range stringsAt(schema, "required") {
		errs = append(errs, refuseIf(!properties[name].Exists(), "an unknown property is required"))
	}
	for _, property := range properties {
		errs = append(errs, checkOpenAPI(property))
	}
	if kind == "array" {
		errs = append(errs, checkOpenAPI(schema.Get("items")))
	}
	return errors.Join(errs...)
}

func geminiEvents(a answer) (events []object) {
	add := func(part object, signature string) {
		if signature != "" {
			part["thoughtSignature"] = signature
		}
		events = append(events, object{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}}}})
	}
	for _, i := range a.items {
		if i.kind == "call" {
			call := object{"name": i.name, "id": i.id}
			if json.Valid([]byte(i.text)) {
				call["args"] = json.RawMessage(i.text)
			}
			add(object{"functionCall": call}, i.signature)
			continue
		}
		for half, piece := range halves(i.text) {
			add(object{"text": piece, "thought": i.kind == "thought"}, []string{"", i.signature}[half])
		}
	}
	return append(events, object{
		"candidates":    []object{{"finishReason": map[bool]string{false: "STOP", true: "MAX_TOKENS"}[a.long]}},
		"usageMetadata": object{"promptTokenCount": 140, "cachedContentTokenCount": 40, "candidatesTokenCount": 15, "thoughtsTokenCount": 5},
	})
}

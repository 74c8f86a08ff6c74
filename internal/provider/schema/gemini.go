package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Gemini returns a schema in the subset of OpenAPI that Gemini accepts, or nil for a tool without
// parameters. What the subset cannot say is loosened, or moves to the description.
func Gemini(raw json.RawMessage) (json.RawMessage, error) { return remembered(gemini, "gemini", raw) }

func gemini(raw json.RawMessage) (json.RawMessage, error) {
	_, plain, err := simplify(raw)
	if err != nil || len(plain["properties"].(node)) == 0 {
		return nil, err
	}
	return json.Marshal(openAPI(plain))
}

func openAPI(in node) node {
	kinds := types(in)
	nullable := in["nullable"] == true || slices.Contains(kinds, "null")
	kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == "null" })

	var choices []node
	anyOf, _ := in["anyOf"].([]any)
	oneOf, _ := in["oneOf"].([]any)
	rest := maps.Clone(in)
	delete(rest, "anyOf")
	delete(rest, "oneOf")
	for _, branch := range slices.Concat(anyOf, oneOf) {
		if choice := maps.Clone(branch.(node)); choice["type"] == "null" {
			nullable = true
		} else if in["properties"] == nil {
			merge(choice, rest)
			choices = append(choices, choice)
		}
	}
	if len(choices) == 0 && len(kinds) > 1 {
		for _, kind := range kinds {
			choice := maps.Clone(rest)
			choice["type"] = kind
			choices = append(choices, choice)
		}
	}

	var out node
	switch len(choices) {
	case 0:
		out = ofOneType(in, strings.Join(kinds, ""))
	case 1:
		out = openAPI(choices[0])
	default: // anyOf must stand alone.
		branches := make([]any, len(choices))
		for i, choice := range choices {
			choice["nullable"] = nullable
			branches[i] = openAPI(choice)
		}
		return node{"anyOf": branches}
	}
	if nullable && out["anyOf"] == nil {
		out["nullable"] = true
	}
	return out
}

func ofOneType(in node, kind string) node {
	values, _ := in["enum"].([]any)
	if constant, ok := in["const"]; ok {
		values = []any{constant}
	}
	values = slices.DeleteFunc(slices.Clone(values), func(value any) bool { return value == nil })
	if !slices.Contains([]string{"string", "number", "integer", "boolean", "array", "object"}, kind) {
		kind = guessType(in, values)
	}
	out := node{"type": kind}
	description, _ := in["description"].(string)
	isWord := func(value any) bool { text, _ := value.(string); return text != "" }
	if len(values) > 0 && kind == "string" && !slices.ContainsFunc(values, func(v any) bool { return !isWord(v) }) {
		out["enum"] = values
	} else if len(values) > 0 {
		listed, _ := json.Marshal(values)
		description = strings.TrimSpace(fmt.Sprintf("%s One of %s.", description, listed))
	}
	if description != "" {
		out["description"] = description
	}
	bounds := map[string][]string{
		"string": {"minLength", "maxLength"}, "array": {"minItems", "maxItems"},
		"number": {"minimum", "maximum"}, "integer": {"minimum", "maximum"},
	}
	for _, keyword := range bounds[kind] {
		if bound, ok := in[keyword].(json.Number); ok {
			out[keyword] = bound
		}
	}
	if kind == "array" {
		items, _ := in["items"].(node)
		out["items"] = openAPI(items)
	}
	if members, _ := in["properties"].(node); kind == "object" && len(members) > 0 {
		properties := node{}
		for name, member := range members {
			properties[name] = openAPI(member.(node))
		}
		out["properties"] = properties
		required, _ := in["required"].([]any)
		required = slices.DeleteFunc(slices.Clone(required), func(name any) bool { return !isWord(name) || members[name.(string)] == nil })
		if len(required) > 0 {
			out["required"] = required
		}
	}
	return out
}

func guessType(in node, values []any) string {
	switch {
	case in["properties"] != nil:
		return "object"
	case in["items"] != nil:
		return "array"
	case len(values) > 0:
		switch values[0].(type) {
		case json.Number:
			return "number"
		case bool:
			return "boolean"
		}
	}
	return "string"
}

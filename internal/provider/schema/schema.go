// Package schema adapts tools' JSON Schemas to what providers accept.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// The limits bound a schema once its references are written out.
const (
	maxDepth = 32
	maxNodes = 5000
)

type node = map[string]any

// Portable returns a schema that OpenAI, Anthropic and their imitators accept: an object at the
// top, no references, and items on every array. A recursive reference becomes "any object".
// A schema that needs no change keeps its bytes, and so the order of its properties.
func Portable(raw json.RawMessage) (json.RawMessage, error) {
	return remembered(portable, "portable", raw)
}

func portable(raw json.RawMessage) (json.RawMessage, error) {
	original, plain, err := simplify(raw)
	if err != nil {
		return nil, err
	}
	if reflect.DeepEqual(original, plain) {
		return raw, nil
	}
	return json.Marshal(plain)
}

func simplify(raw json.RawMessage) (original, plain node, err error) {
	if len(raw) > 0 {
		if !json.Valid(raw) {
			return nil, nil, errors.New("its schema is not JSON")
		}
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		if decoder.Decode(&original) != nil {
			return nil, nil, errors.New("its schema is not a JSON object")
		}
	}
	w := walker{root: original, open: []string{"#"}}
	plain = w.walk(original, 0)
	if w.err != nil {
		return nil, nil, w.err
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		branches, _ := plain[keyword].([]any)
		delete(plain, keyword)
		for _, branch := range branches {
			merge(plain, node{"properties": branch.(node)["properties"]})
		}
	}
	if kinds := types(plain); len(kinds) > 0 && !slices.Contains(kinds, "object") {
		return nil, nil, errors.New("its arguments are not an object")
	}
	delete(plain, "enum")
	delete(plain, "not")
	plain["type"] = "object"
	if plain["properties"] == nil {
		plain["properties"] = node{}
	}
	return original, plain, nil
}

type walker struct {
	root node
	// open holds the references that are being written out.
	open  []string
	nodes int
	err   error
}

// walk returns a copy of a schema without references, allOf or tuples.
func (w *walker) walk(value any, depth int) node {
	if w.nodes++; w.err == nil && (depth > maxDepth || w.nodes > maxNodes) {
		w.err = fmt.Errorf("its schema nests deeper than %d or has more than %d parts", maxDepth, maxNodes)
	}
	in, _ := value.(node)
	out := node{}
	if w.err != nil {
		return out
	}
	for keyword, value := range in {
		list, isList := value.([]any)
		switch keyword {
		case "$ref", "allOf", "$defs", "definitions", "$schema", "$id", "prefixItems", "additionalItems":
		case "properties", "patternProperties", "dependentSchemas":
			members, _ := value.(node)
			copied := node{}
			for name, member := range members {
				copied[name] = w.walk(member, depth+1)
			}
			out[keyword] = copied
		case "anyOf", "oneOf":
			if len(list) > 0 {
				out[keyword] = w.walkAll(list, depth+1)
			}
		case "items":
			if !isList {
				out[keyword] = w.walk(value, depth+1)
			} else if len(list) > 0 {
				out[keyword] = node{"anyOf": w.walkAll(list, depth+1)}
			}
		case "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else":
			out[keyword] = value
			if _, isSchema := value.(node); isSchema {
				out[keyword] = w.walk(value, depth+1)
			}
		case "required":
			if isList {
				out[keyword] = value
			}
		case "exclusiveMinimum", "exclusiveMaximum":
			if _, isDraft4 := value.(bool); !isDraft4 {
				out[keyword] = value
			}
		default:
			out[keyword] = value
		}
	}
	if ref, ok := in["$ref"].(string); ok {
		merge(out, w.follow(ref, depth))
	}
	all, _ := in["allOf"].([]any)
	for _, part := range w.walkAll(all, depth+1) {
		merge(out, part.(node))
	}
	if tuple, _ := in["prefixItems"].([]any); len(tuple) > 0 {
		out["items"] = node{"anyOf": w.walkAll(tuple, depth+1)}
	}
	if slices.Contains(types(out), "array") && out["items"] == nil {
		out["items"] = node{}
	}
	return out
}

func (w *walker) walkAll(list []any, depth int) []any {
	out := make([]any, len(list))
	for i, member := range list {
		out[i] = w.walk(member, depth)
	}
	return out
}

func (w *walker) follow(ref string, depth int) node {
	if slices.Contains(w.open, ref) {
		return node{"type": "object", "description": "Has the same shape as the object that holds it."}
	}
	pointer, _ := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	var target any = w.root
	for _, step := range steps[1:] {
		members, _ := target.(node)
		list, _ := target.([]any)
		target = members[strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			target = list[i]
		}
	}
	if steps[0] != "#" || target == nil {
		w.err = fmt.Errorf("its schema refers to %q, which it does not hold", ref)
	}
	w.open = append(w.open, ref)
	defer func() { w.open = w.open[:len(w.open)-1] }()
	return w.walk(target, depth+1)
}

// merge adds to a schema what another says and it does not.
func merge(into, from node) {
	for keyword, value := range from {
		switch have := into[keyword].(type) {
		case nil:
			into[keyword] = value
		case node:
			if more, _ := value.(node); keyword == "properties" && more != nil {
				all := maps.Clone(more)
				maps.Copy(all, have)
				into[keyword] = all
			}
		case []any:
			if more, _ := value.([]any); keyword == "required" {
				for _, name := range more {
					if _, ok := name.(string); ok && !slices.Contains(have, name) {
						have = append(slices.Clip(have), name)
					}
				}
				into[keyword] = have
			}
		}
	}
}

func types(schema node) []string {
	list, ok := schema["type"].([]any)
	if !ok {
		list = []any{schema["type"]}
	}
	var names []string
	for _, member := range list {
		if name, ok := member.(string); ok {
			names = append(names, name)
		}
	}
	return names
}

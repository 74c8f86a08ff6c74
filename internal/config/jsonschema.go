package config

import (
	"encoding/json"
	"reflect"
	"strings"
)

type schema = map[string]any

// JSONSchema describes a configuration file, for editors. It comes from the types that Load fills.
func JSONSchema() map[string]any {
	root := schemaOf(reflect.TypeFor[written](), "")
	root["$schema"], root["title"] = "https://json-schema.org/draft/2020-12/schema", "Covey's configuration"
	return root
}

// otherSpellings gives, by the path of an object, the keys that normalize rewrites.
func otherSpellings(path string) []string {
	return strings.Fields(map[string]string{
		"":                    "$schema mode agents providers snapshots plugins commands mcpServers permissions",
		"compaction":          "buffer keep",
		"provider.*":          "package settings",
		"provider.*.models.*": "settings",
		"command.*":           "subagent",
		"mcp.*":               "env args disabled",
		"mcp.*.oauth":         "client_id client_secret callback_port redirect_uri",
	}[path])
}

func anyOf(forms ...any) schema { return schema{"anyOf": forms} }

func schemaOf(t reflect.Type, path string) schema {
	plain, text := typeSchema(t, path), schema{"type": "string"}
	action := schema{"enum": []Action{Allow, Ask, Deny}}
	switch path {
	case "permission", "agent.*.permission":
		patterns := schema{"type": "object", "additionalProperties": action}
		return anyOf(action, schema{"type": "object", "additionalProperties": anyOf(action, patterns)})
	case "agent.*":
		delete(plain, "additionalProperties") // any other key is an option for the provider
	case "agent.*.mode":
		return schema{"enum": []string{"primary", "subagent", "all"}}
	case "plugin.*":
		return anyOf(text, schema{"type": "array", "prefixItems": []any{text}, "minItems": 2, "maxItems": 2})
	case "skills":
		return anyOf(plain, schema{"type": "array", "items": text})
	case "hooks":
		plain["propertyNames"] = schema{"enum": HookNames()}
	case "mcp":
		plain["properties"] = schema{"servers": schema{"type": "object"}, "timeout": schema{}}
	case "mcp.*.type":
		return schema{"enum": []string{MCPLocal, MCPRemote, "stdio", "http", "streamable-http", "sse"}}
	case "mcp.*.command":
		return anyOf(plain, text)
	case "mcp.*.oauth":
		return anyOf(plain, schema{"type": "boolean"})
	case "mcp.*.timeout":
		return anyOf(plain, schema{"type": "object"})
	}
	return plain
}

func typeSchema(t reflect.Type, path string) schema {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	orReference := func(s schema) schema { return anyOf(s, schema{"type": "string", "pattern": `\{(env|file):`}) }
	switch zero := reflect.Zero(t); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) && t.Kind() == reflect.Map:
		return anyOf(schema{"type": "boolean"}, schema{"type": "object", "additionalProperties": schemaOf(t.Elem(), joinKey(path, "*"))})
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case zero.CanInt() || zero.CanUint():
		return orReference(schema{"type": "integer", "minimum": 0})
	case zero.CanFloat():
		return orReference(schema{"type": "number"})
	case t.Kind() == reflect.Bool:
		return orReference(schema{"type": "boolean"})
	case t.Kind() == reflect.String:
		return schema{"type": "string"}
	case t.Kind() == reflect.Slice:
		return schema{"type": "array", "items": schemaOf(t.Elem(), joinKey(path, "*"))}
	case t.Kind() == reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(t.Elem(), joinKey(path, "*"))}
	case t.Kind() == reflect.Struct:
		return structSchema(t, path)
	}
	return schema{}
}

func structSchema(t reflect.Type, path string) schema {
	properties, unused := schema{}, strings.Fields(openCodeOnly)
	for key := range strings.FieldsSeq(openCodeModelKeys) {
		unused = append(unused, "provider.*.models.*."+key)
		if strings.Contains(path, ".models.*.") {
			unused = append(unused, joinKey(path, key))
		}
	}
	for _, full := range unused {
		if key := full[strings.LastIndex(full, ".")+1:]; full == joinKey(path, key) {
			properties[key] = schema{"description": "OpenCode's; it has no effect in Covey"}
		}
	}
	for _, key := range otherSpellings(path) {
		properties[key] = schema{}
	}
	for key, field := range fieldsOf(t) {
		properties[key] = schemaOf(field, joinKey(path, key))
	}
	return schema{"type": "object", "properties": properties, "additionalProperties": false}
}

package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEachFieldIsSentToAClusterOrKeptBackOnPurpose(t *testing.T) {
	keptBack := []string{
		"Webhook", "WebSearch", "Sourcegraph", "Commands", "HookTimeout", "Pinned", "KeyVariables",
	}
	for field := range reflect.TypeFor[Config]().Fields() {
		if !field.IsExported() || field.Tag.Get("json") == "-" {
			continue
		}
		var c Config
		fill(reflect.ValueOf(&c).Elem().FieldByIndex(field.Index))
		sent := !reflect.DeepEqual(c.Portable(), new(Config).Portable())
		if sent == slices.Contains(keptBack, field.Name) {
			t.Errorf("Config.%s must be either in Portable or in this test's list", field.Name)
		}
	}
}

// fill makes a value differ from zero.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value)
			}
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		item := reflect.New(v.Type().Elem()).Elem()
		fill(item)
		v.SetMapIndex(reflect.Zero(v.Type().Key()), item)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Interface:
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestAClusterIsSentNoSecretOfAnExtension(t *testing.T) {
	secret := map[string]string{"key": "canary"}
	c := Config{
		MCP: map[string]MCPServer{"docs": {URL: "https://canary", Headers: secret, Environment: secret, Command: []string{"canary"}}},
		LSP: Programs[LanguageServer]{"go": {Env: secret}}, Formatter: Programs[Formatter]{"go": {Environment: secret}},
		Plugins:   []Plugin{{Module: "notify", Options: secret}},
		Hooks:     map[string][]Hook{"event": {{Command: []string{"canary"}}}},
		Sandbox:   Sandbox{Backend: "canary", PassEnv: []string{"canary"}, Writable: []string{"canary"}},
		Providers: map[string]Provider{"p": {API: "canary", Env: []string{"canary"}, Options: map[string]any{"apiKey": "canary"}, Blacklist: []string{"m"}}},
	}
	sent, err := json.Marshal(c.Portable())
	if err != nil || strings.Contains(string(sent), "canary") || !strings.Contains(string(sent), "docs") {
		t.Errorf("sent %s, %v", sent, err)
	}
}

package conformance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
)

func TestOneOddSchemaDoesNotBreakTheRequest(t *testing.T) {
	property := func(schema string) string { return `{"type":"object","properties":{"x":` + schema + `}}` }
	usable := []string{
		property(`{"type":"integer","enum":[1,2]}`), property(`{"type":["string","number","null"],"description":"d"}`), property(`{"type":"array"}`),
		property(`{"const":"a"}`), property(`{"enum":["","a",null]}`), property(`true`), property(`{"type":"string","properties":{"a":{}},"format":"uri"}`),
		property(`{"anyOf":[{"type":"string"},{"type":"null"}],"default":null}`), property(`{"type":"array","items":[{"type":"string"},{"type":"number"}]}`),
		property(`{"$ref":"#"}`), `{"properties":{"$ref":{"type":"string"}},"required":["ghost"],"additionalProperties":false,"$schema":"x"}`,
		`{"$ref":"#/$defs/n","$defs":{"n":{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#/$defs/n"}}}}}}`,
		`{"oneOf":[{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"type":"string"}}}]}`, `{}`,
	}
	hopeless := []string{property(`{"$ref":"other.json#/a"}`), `{"type":"string"}`, `{"type":`}
	onEveryRoute(t, func(t *testing.T, m *mock) {
		c := converseAbout(t)
		c.Tools = []provider.Tool{{Name: "bad name"}}
		for i, schema := range slices.Concat(hopeless, usable) {
			c.Tools = append(c.Tools, provider.Tool{Name: fmt.Sprint("tool", i), Schema: json.RawMessage(schema)})
		}
		m.then(m.reply(text("Hi.")))
		equal(t, "warnings", len(c.step(m.client()).Warnings), len(hopeless)+1)
		equal(t, "tools", len(m.last().tools), len(usable))
	})
}

func TestVariantsSetEffortInEachProtocolsTerms(t *testing.T) {
	for _, test := range []struct {
		route, variant string
		efforts        []string
		path, want     string
	}{
		{"chat", "high", nil, "reasoning_effort", "high"},
		{"chat", "mine", nil, "reasoning_effort", "own"},
		{"openrouter", "low", []string{"low", "high"}, "reasoning.effort", "low"},
		{"responses", "max", []string{"low", "xhigh"}, "reasoning.effort", "xhigh"},
		{"responses", "", nil, "include.0", "reasoning.encrypted_content"},
		{"messages", "high", nil, "thinking.budget_tokens", "16000"},
		{"messages", "max", nil, "thinking.budget_tokens", "28000"},
		{"messages", "mine", nil, "thinking.budget_tokens", "2048"},
		{"messages", "max", []string{"low", "max"}, "[thinking.type,output_config.effort]", `["adaptive","max"]`},
		{"messages", "", nil, "[temperature,top_p,thinking]", "[0.5]"},
		{"gemini", "low", nil, "generationConfig.thinkingConfig.thinkingLevel", "LOW"},
		{"converse", "low", nil, "additionalModelRequestFields.reasoningConfig.maxReasoningEffort", "low"},
	} {
		m, c := newMock(t, routeNamed(test.route)), converseAbout(t)
		mine := map[string]object{"chat": {"reasoningEffort": "own"}, "messages": {"thinking": object{"type": "enabled", "budgetTokens": 2048.0}}}
		m.change(func(model *config.Model) {
			model.Efforts, model.Variants = test.efforts, map[string]object{"mine": mine[test.route]}
		})
		m.then(m.reply(text("Hi.")))
		c.Variant, c.Temperature, c.TopP = test.variant, new(0.5), new(0.9)
		c.step(m.client())
		equal(t, test.route+" "+test.variant, m.last().body.Get(test.path).String(), test.want)

		c.Variant = "hihg"
		equal(t, "an unknown variant names the others", strings.Contains(c.fail(m.client()).Message, "mine]"), true)
	}
}

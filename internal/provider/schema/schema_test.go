package schema

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestAPlainSchemaKeepsItsBytes(t *testing.T) {
	const plain = `{"type":"object", "properties":{"z":{"type":"integer","maximum":9007199254740993},"a":{"type":"string"}}}`
	if got, err := Portable(json.RawMessage(plain)); string(got) != plain {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestGeminiKeepsWhatASchemaMeans(t *testing.T) {
	for given, want := range map[string]string{
		`{"type":"integer","enum":[1,2],"description":"Size."}`:                                             `{"description":"Size. One of [1,2].","type":"integer"}`,
		`{"anyOf":[{"type":"string"},{"type":"null"}],"description":"d"}`:                                   `{"description":"d","nullable":true,"type":"string"}`,
		`{"type":["string","number"]}`:                                                                      `{"anyOf":[{"type":"string"},{"type":"number"}]}`,
		`{"$ref":"#/$defs/a~1b","description":"d"}`:                                                         `{"description":"d","enum":["k"],"type":"string"}`,
		`{"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b","c"]}]}`: `{"properties":{"a":{"type":"string"},"b":{"type":"string"}},"required":["a","b"],"type":"object"}`,
	} {
		got, err := Gemini(json.RawMessage(`{"properties":{"x":` + given + `},"$defs":{"a/b":{"const":"k"}}}`))
		if string(got) != `{"properties":{"x":`+want+`},"type":"object"}` {
			t.Errorf("%s: got %s, %v", given, got, err)
		}
	}
}

func TestReferencesThatMultiplyAreRefused(t *testing.T) {
	defs := `"d14":{}`
	for i := range 14 {
		defs += fmt.Sprintf(`,"d%d":{"properties":{"a":{"$ref":"#/$defs/d%[2]d"},"b":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1)
	}
	if _, err := Portable(json.RawMessage(`{"$ref":"#/$defs/d0","$defs":{` + defs + `}}`)); err == nil {
		t.Error("no error")
	}
}

func anySchema(depth int) *rapid.Generator[any] {
	leaf := rapid.SampledFrom([]any{nil, true, 1, "object", "array", "string", "null", "#", "#/$defs/items", []any{"string", "null", "array"}, []any{}})
	if depth == 0 {
		return leaf
	}
	keywords := rapid.SampledFrom(strings.Fields("type properties items prefixItems anyOf oneOf allOf $ref $defs enum const required not"))
	inner := anySchema(depth - 1)
	return rapid.OneOf(leaf, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(keywords, inner, 0, 4).AsAny(), rapid.MapOfN(keywords, inner, 1, 4).AsAny())
}

func TestAnySchemaGivesOneStableObjectOrAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			schema := anySchema(4).Draw(t, "schema")
			for _, whole := range []any{schema, node{"properties": node{"x": schema}}} {
				raw, _ := json.Marshal(whole)
				for _, adapt := range []func(json.RawMessage) (json.RawMessage, error){portable, gemini} {
					first, err := adapt(raw)
					second, _ := adapt(raw)
					var top struct{ Type string }
					if string(first) != string(second) || err == nil && first != nil && (json.Unmarshal(first, &top) != nil || top.Type != "object") {
						t.Fatalf("%s gives %s and then %s", raw, first, second)
					}
				}
			}
		}
	})
}

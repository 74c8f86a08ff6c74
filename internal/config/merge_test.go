package config

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func someObject(t *rapid.T, keys []string, depth int) *node {
	object := newObject(position{})
	for _, key := range rapid.SliceOfN(rapid.SampledFrom(keys), 0, 4).Draw(t, "keys") {
		value := &node{scalar: rapid.SampledFrom([]any{nil, true, "deny", "x", "{env:X}", `"/*`, json.Number("1")}).Draw(t, "scalar")}
		switch shape := rapid.IntRange(0, 4).Draw(t, "shape"); {
		case shape == 0:
			value = &node{kind: listKind, items: []*node{value}}
		case shape > 1 && depth > 0:
			value = someObject(t, keys, depth-1)
		}
		object.set(key, value)
	}
	return object
}

func checkMerged(t *rapid.T, base, over, merged *node) {
	if !base.is(objectKind) || !over.is(objectKind) {
		if merged != over && (over != nil || merged != base) {
			t.Fatalf("got %v, which is neither side's value", merged.plain())
		}
		return
	}
	added := slices.DeleteFunc(slices.Clone(over.keys), func(key string) bool { return base.get(key) != nil })
	if want := slices.Concat(base.keys, added); !slices.Equal(merged.keys, want) {
		t.Fatalf("keys %v, want %v", merged.keys, want)
	}
	for key, value := range merged.members() {
		checkMerged(t, base.get(key), over.get(key), value)
	}
}

func TestMergeKeepsOrderLetsTheLaterWinAndChangesNeitherSide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base, over := someObject(t, []string{"a", "b", "c"}, 3), someObject(t, []string{"a", "b", "d"}, 3)
		before := []any{base.plain(), over.plain()}
		merged := merge(base, over)
		checkMerged(t, base, over, merged)
		if !reflect.DeepEqual(before, []any{base.plain(), over.plain()}) || !reflect.DeepEqual(merge(merged, over).plain(), merged.plain()) {
			t.Fatal("an input changed, or a repeated merge changed the result")
		}
	})
}

func TestAnyShapeOfCheckoutFileLoadsOrNamesItsLine(t *testing.T) {
	s := newSetup(t)
	keys := []string{"agent", "mode", "permission", "permissions", "tools", "options", "model", "provider", "models", "compaction", "keep", "tokens", "sandbox", "hidden", "instructions", "max_subagents"}
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			text, _ := json.Marshal(someObject(t, keys, 3).plain())
			s.write("covey.json", string(text))
			c, err := Load(s.dir, s.env)
			if want := s.project + "/covey.json:1: "; err != nil && !strings.HasPrefix(err.Error(), want) {
				t.Fatalf("%s: %v", text, err)
			}
			if err == nil && (len(c.Providers) > 0 || slices.ContainsFunc(c.Permission, func(r Rule) bool { return !r.Untrusted })) {
				t.Fatalf("%s gave %+v", text, c)
			}
		}
	})
}

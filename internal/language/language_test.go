package language

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestEveryLanguageHasAServerAndEveryEntryIsSound(t *testing.T) {
	served, ids := map[string]bool{}, map[string]bool{}
	known := func(id, languages string) {
		for name := range strings.FieldsSeq(languages) {
			if len(Files(name)) == 0 {
				t.Errorf("%s names the unknown language %s", id, name)
			}
		}
	}
	for _, s := range Servers {
		if known(s.ID, s.Languages); ids[s.ID] || s.Options != "" && !json.Valid([]byte(s.Options)) {
			t.Errorf("%s comes twice, or its options are not JSON", s.ID)
		}
		ids[s.ID] = true
		for name := range strings.FieldsSeq(s.Languages) {
			served[name] = true
		}
	}
	for _, f := range Formatters {
		known(f.ID, f.Languages)
	}
	for _, l := range Languages {
		if !served[l.ID] || slices.ContainsFunc(strings.Fields(l.Files), func(file string) bool { return Of("a/"+file) != l.ID }) {
			t.Errorf("%s has no server, or another language takes its files", l.ID)
		}
	}
	if len(served) < 100 {
		t.Errorf("the manual promises 100 languages, and there are %d", len(served))
	}
}

package fuzzy

import (
	"slices"
	"testing"
)

func TestTheBestNameComesFirstWhateverWasSearchedBefore(t *testing.T) {
	names := []string{"docs/my_api_notes.md", "main/other.go", "cmd/domain.go", "cmd/Main.go", "cmd/main_test.go"}
	index := New(names)
	for _, c := range []struct {
		query string
		want  []int
	}{{"ma", []int{3, 4, 2}}, {"main", []int{3, 4, 2}}, {"mainz", nil}, {"MT.go", []int{4, 1}}, {"api notes", []int{0}}, {"", []int{0, 1, 2}}} {
		if got := index.Find(c.query, 3); !slices.Equal(got, c.want) {
			t.Errorf("%q found %v, want %v", c.query, got, c.want)
		}
	}
}

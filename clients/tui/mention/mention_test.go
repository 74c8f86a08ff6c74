package mention

import (
	"slices"
	"strings"
	"testing"
)

func TestMentionsAreFoundAsPeopleWriteThem(t *testing.T) {
	got := Find("@a.go, mail me@example.com (@b/c.ts#L37-42)\n@\"d e#.md\"#7 @f#L9-L3 @a.go. @ @.env?")
	want := []Mention{{"a.go", 0, 0}, {"b/c.ts", 37, 42}, {"d e#.md", 7, 7}, {"f", 3, 9}, {".env", 0, 0}}
	if !slices.Equal(got, want) {
		t.Errorf("found %v", got)
	}
}

func TestWhatCannotBeAttachedIsRefusedWithItsCause(t *testing.T) {
	big := strings.Repeat("line\n", maxTextBytes)
	for _, c := range []struct {
		m             Mention
		content, want string
	}{{Mention{"f", 3, 4}, "one\r\ntwo", "ends at line 2"}, {Mention{Path: "f"}, big, "over 256 KB"}, {Mention{Path: "f"}, "\x00\x01", "not text"}} {
		if _, err := c.m.attachment([]byte(c.content)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.m, err, c.want)
		}
	}
	if part, err := (Mention{"f", 5, 6}).attachment([]byte(big)); err != nil || string(part.GetData()) != "line\nline\n" {
		t.Errorf("got %v, %v", part, err)
	}
}

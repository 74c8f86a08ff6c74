package archive

import (
	"bufio"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func readAll(text string) (events []*coveyv1.Event, err error) {
	for event, err := range Read(strings.NewReader(text)) {
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

func TestEventsComeBackWholeOrNotAtAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var events []*coveyv1.Event
		for i, text := range rapid.SliceOf(rapid.String()).Draw(t, "texts") {
			result := &coveyv1.ToolResult{Output: text, Changes: []*coveyv1.FileChange{{Path: rapid.SliceOf(rapid.Byte()).Draw(t, "path")}}}
			events = append(events, &coveyv1.Event{Seq: int64(i + 1), Kind: &coveyv1.Event_CallFinished{CallFinished: result}})
		}
		var out strings.Builder
		if err := Write(&out, func(yield func(*coveyv1.Event, error) bool) {
			for _, event := range events {
				if !yield(event, nil) {
					return
				}
			}
		}); err != nil {
			t.Fatal(err)
		}
		text := out.String()
		if !Recognise(bufio.NewReader(strings.NewReader(text))) {
			t.Fatal("not recognised")
		}
		for _, saved := range []string{text, strings.ReplaceAll(text, "\n", "\r\n\r\n")} {
			got, err := readAll(saved)
			if err != nil || !slices.EqualFunc(got, events, func(a, b *coveyv1.Event) bool { return proto.Equal(a, b) }) {
				t.Fatal(got, err)
			}
		}
		if _, err := readAll(text[:rapid.IntRange(0, len(text)-2).Draw(t, "cut")]); err == nil {
			t.Fatal("a file that was cut short was read")
		}
	})
}

func TestADamagedArchiveIsRefusedWithTheCause(t *testing.T) {
	const head = `{"format":"covey-session","version":1}` + "\n"
	for text, want := range map[string]string{
		`{"format":"covey-session","version":2}`: "version 2",
		head + `{"seq":"1"}`:                     "cut short after 1",
		head + `{"seq":"1"} {"events":2}`:        "1 events, not the 2",
		head + `{"seq":"1"} {"novelty":{}}`:      "event 2",
		head + `{"events":0}` + head:             "more follows",
	} {
		if _, err := readAll(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

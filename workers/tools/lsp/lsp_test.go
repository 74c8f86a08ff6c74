package lsp

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func TestOnlyAddedErrorsAreNewHoweverTheOldOnesMove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		messages := rapid.SliceOf(rapid.SampledFrom([]string{"undefined", "unused"}))
		var old, added []problem
		for i, message := range messages.Draw(t, "old") {
			old = append(old, problem{message: message, line: fmt.Sprint("old ", i)})
		}
		for i, message := range messages.Draw(t, "added") {
			added = append(added, problem{message: message, line: fmt.Sprint("new ", i)})
		}
		now := rapid.Permutation(slices.Concat(old, added)).Draw(t, "now")
		for i := range now {
			now[i].at.Line = i + 1
		}
		got := newProblems(old, now)
		if len(got) != len(added) || slices.ContainsFunc(got, func(p problem) bool { return p.line[0] != 'n' }) {
			t.Fatalf("got %v, want %v", got, added)
		}
	})
}

func TestColumnsAndPathsSurviveTheProtocol(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.String().Draw(t, "line")
		column := rapid.IntRange(0, len([]rune(line))).Draw(t, "column")
		if got := charactersBefore(line, unitsBefore(line, column)); got != column {
			t.Fatalf("column %d came back as %d", column, got)
		}
		if got := pathOf(uriOf("/a" + line)); got != "/a"+line {
			t.Fatalf("the path came back as %q", got)
		}
	})
}

func TestAMessageIsReadWholeOrRefused(t *testing.T) {
	for input, want := range map[string]string{
		"Content-Length: 14\r\n\r\n{\"method\":\"a\"}":                                "a",
		"hello\n\ncontent-length:14\r\nContent-Type: x\r\n\r\n{\"method\":\"b\"}rest": "b",
		"Content-Length: 15\r\n\r\n{\"method\":\"a\"}":                                "",
		"Content-Length: -1\r\n\r\n":                                                  "",
		"Content-Length: 99999999999\r\n\r\n":                                         "",
	} {
		m, err := readMessage(bufio.NewReader(bytes.NewBufferString(input)))
		if (err != nil) != (want == "") || err == nil && m.Method != want {
			t.Errorf("%q: %v, %v", input, m, err)
		}
	}
}

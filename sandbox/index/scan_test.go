package index

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

func TestEachWayOfSeekingAShapeFindsWhatAPlainLoopDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s shape
		for _, members := range rapid.SliceOfN(rapid.SampledFrom([]string{"et", "etQ", "etQ", "Q", "e", "tQ"}), 1, maxWidth).Draw(t, "shape") {
			s = append(s, positionOf(func(b byte) bool { return strings.IndexByte(members, b) >= 0 }))
		}
		content := []byte(joined([]string{"e", "t", "Q", "x"}, 0, 40, "").Draw(t, "before"))
		for _, at := range s[:len(s)-rapid.IntRange(0, 1).Draw(t, "missing")] {
			content = append(content, rapid.SampledFrom(at.members).Draw(t, "member"))
		}
		content = append(content, joined([]string{"e", "t", "Q", "x"}, 0, 3, "").Draw(t, "after")...)
		want := false
		for start := 0; start+len(s) <= len(content) && !want; start++ {
			want = true
			for i, at := range s {
				want = want && slices.Contains(at.members, content[start+i])
			}
		}
		if got := newShape(s).in(content); got != want {
			t.Fatalf("got %v in %q", got, content)
		}
	})
}

func TestNarrowedContentHasAByteForEachCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := joined([]string{strings.Repeat("a", 29), "b", "é", "😀", "\x80", "\xe2\x82"}, 0, 20, "").Draw(t, "text")
		want := []byte{'\n'}
		for _, r := range text {
			want = append(want, narrow(r))
		}
		if got := narrowAll(nil, []byte(text)); string(got) != string(want)+"\n" {
			t.Fatalf("got %q", got)
		}
	})
}

func TestALateScanCatchesUpAndSharesTheRestOfTheReads(t *testing.T) {
	const files, lead = 3000, 300
	c := newCheckout(t)
	c.writeNumbered(files)
	c.open(0)
	c.build()
	join := func(pattern string) *rider {
		r := &rider{search: &search{pattern: parsePattern(pattern)}, pageSize: 100, done: make(chan struct{})}
		c.index.refill(r)
		c.index.scans.riders = append(c.index.scans.riders, r)
		return r
	}
	riders, reads := []*rider{join(`\d{9}`)}, 0
	for aboard := c.index.board(nil); len(aboard) > 0; aboard = c.index.board(nil) {
		for _, r := range aboard {
			r.tell(r.last, false)
		}
		if reads++; reads == lead {
			for i := range 16 {
				riders = append(riders, join(fmt.Sprintf(`\d{%d}`, 10+i)))
			}
		}
	}
	if slices.ContainsFunc(riders, func(r *rider) bool { return r.read != files }) || reads > files+2*lead {
		t.Errorf("%d reads for 17 searches of %d files", reads, files)
	}
}

func TestScansAtOnceEachGetTheirOwnFilesThoughOthersLeave(t *testing.T) {
	c := newCheckout(t)
	c.writeNumbered(2500)
	c.open(never)
	var searches sync.WaitGroup
	for i := range 24 {
		searches.Go(func() {
			n := 200 + i%8*100
			if got, want := c.candidates(call{Tool: "grep", Pattern: fmt.Sprintf(`_[%d]0[0]_`, n/100)}), fmt.Sprintf("%d/%d", n/100, n); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
		searches.Go(func() {
			ctx, cancel := context.WithCancel(t.Context())
			go cancel()
			_, _ = c.index.Candidates(ctx, "grep", `{"pattern":"\\d{9}"}`, c.root, nil)
		})
	}
	c.expect(`\d_e`, "the first")
	searches.Wait()
}

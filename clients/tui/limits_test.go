package tui

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// capAllocation fails a test that goes on to allocate more than this in all, which bounds its work too.
func capAllocation(t *testing.T, megabytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	t.Cleanup(func() {
		if runtime.ReadMemStats(&after); (after.TotalAlloc-before.TotalAlloc)>>20 > megabytes {
			t.Errorf("%d MB were allocated", (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	})
}

func TestAReplyPastTheLimitIsPlainText(t *testing.T) {
	u := newUser(t)
	u.log("root", says(strings.Repeat("> *a [b ", 1<<20)+"\n\n**stays as typed**"))
	capAllocation(t, 1000)
	u.start(u.put(&coveyv1.Session{Id: "root"}))
	u.shows("**stays as typed**")
	u.sound()
}

func TestAPatchPastTheLimitIsCut(t *testing.T) {
	u := newUser(t)
	u.patch = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -0,0 +1,4000000 @@\n" + strings.Repeat("+one more line\n", 4_000_000)
	capAllocation(t, 1000)
	u.start(u.put(&coveyv1.Session{Id: "root"}))
	u.enter("/diff")
	u.shows("one more line")
	u.press("end")
	u.shows("This is the first megabyte")
	u.sound()
}

func TestSessionsPastTheLimitAreLeftOut(t *testing.T) {
	u := newUser(t)
	for i := range 2001 {
		u.put(&coveyv1.Session{Id: fmt.Sprint(i), RootId: fmt.Sprint(i), Title: fmt.Sprint("job-", i)})
	}
	capAllocation(t, 1000)
	u.start(nil)
	u.enter("/sessions")
	u.shows("job-0", "1 of 2000")
}

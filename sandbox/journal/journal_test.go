package journal

import (
	"fmt"
	"os"
	"testing"
	"time"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func TestTornRecordIsDroppedAndLaterOnesCount(t *testing.T) {
	entry := Journal{t.TempDir()}.Entry("agent", "call")
	must(t, entry.Begin(&hostv1.JournalEntry{}))
	must(t, entry.Append(&hostv1.JournalEntry{Output: []string{"torn"}}))
	must(t, os.Truncate(entry.path, 4))
	if got, err := entry.Read(); got == nil || len(got.Output) > 0 {
		t.Fatalf("got %v, %v; want the bare intent", got, err)
	}
	must(t, entry.Append(&hostv1.JournalEntry{Done: true}))
	if got, err := entry.Read(); !got.GetDone() {
		t.Fatalf("got %v, %v; want it done", got, err)
	}
}

func TestTrimKeepsTheNewestAndTheUnfinished(t *testing.T) {
	j := Journal{t.TempDir()}
	for i := range 30 {
		entry, written := j.Entry("agent", fmt.Sprint(i)), time.Now().Add(time.Duration(i-30)*time.Second)
		must(t, entry.Begin(&hostv1.JournalEntry{Done: i > 0}))
		must(t, os.Chtimes(entry.path, written, written))
	}
	j.Trim("agent", 20, time.Time{})
	for i := range 30 {
		if got, _ := j.Entry("agent", fmt.Sprint(i)).Read(); (got != nil) != (i == 0 || i >= 10) {
			t.Errorf("entry %d: got %v", i, got)
		}
	}
}

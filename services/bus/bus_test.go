package bus

import (
	"testing"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestASubscriberThatNeverReadsHoldsLittleAndGetsTheLatestState(t *testing.T) {
	b := New()
	s := b.Subscribe("root", Interest{Job: "root", Deltas: true})
	defer s.Close()
	for i := range int64(100_000) {
		b.Emit(&coveyv1.Delta{SessionId: "root", Text: "word "})
		b.Publish(&coveyv1.Session{Id: "child", RootId: "root", LastSeq: i + 1}, true)
	}
	b.Publish(&coveyv1.Session{Id: "stranger", RootId: "other", LastSeq: 1}, false)
	<-s.Ready
	sessions, deltas := s.Take()
	if len(sessions) != 1 || sessions[0].GetLastSeq() != 100_000 || len(deltas) == 0 || len(deltas) > maxDeltaBytes/deltaOverhead {
		t.Errorf("got %v and %d deltas", sessions, len(deltas))
	}
}

func TestAReplyReplacesItsDeltas(t *testing.T) {
	b := New()
	s := b.Subscribe("a", Interest{Deltas: true})
	b.Emit(&coveyv1.Delta{SessionId: "a", Text: "old"})
	b.Publish(&coveyv1.Session{Id: "a", LastSeq: 1}, true)
	b.Emit(&coveyv1.Delta{SessionId: "a", Text: "new"})
	if _, deltas := s.Take(); len(deltas) != 1 || deltas[0].GetText() != "new" {
		t.Errorf("got %v", deltas)
	}
	if s.Close(); len(b.topics) > 0 {
		t.Error("a closed subscription is still held")
	}
}

package transcript

import (
	"fmt"
	"slices"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const listedFailures = 20

// Batch is how far a map or a best has got. It holds only the targets in hand, so a step costs the
// same however many there are.
type Batch struct {
	*coveyv1.Batch
	CallID string
	// Next is the first target that has not started.
	Next           int
	Running        []Target
	Passed, Failed int
	// Merges counts those that have changed the parent's files.
	Merges int
	// Failures describes the first few.
	Failures []string
}

// Target is one in hand.
type Target struct {
	Index   int
	ChildID string
	Stage   coveyv1.TargetStage
	Reason  string
	// Started is the event that began its stage, when the batch had made this many Merges.
	Started int64
	Merges  int
	Redos   int
}

// Size is how many targets are to be run.
func (b *Batch) Size() int {
	if trial := int(b.GetTrial()); trial > 0 {
		return min(trial, len(b.GetTargets()))
	}
	return len(b.GetTargets())
}

// Head returns the target that holds the merge queue, if one does.
func (b *Batch) Head() (Target, bool) {
	i := slices.IndexFunc(b.Running, func(t Target) bool { return t.Stage != coveyv1.TargetStage_TARGET_STAGE_WORK })
	if i < 0 {
		return Target{}, false
	}
	return b.Running[i], true
}

func (b *Batch) clone() *Batch {
	if b == nil {
		return nil
	}
	next := *b
	next.Running, next.Failures = slices.Clone(b.Running), slices.Clip(b.Failures)
	return &next
}

func (b *Batch) find(index int32) int {
	return slices.IndexFunc(b.Running, func(t Target) bool { return t.Index == int(index) })
}

func (b *Batch) start(seq int64, started *coveyv1.TargetStarted) {
	index := int(started.GetIndex())
	if b == nil || index < 0 || index >= len(b.GetTargets()) {
		return
	}
	target := Target{Index: index, ChildID: started.GetChildId(), Stage: started.GetStage(), Reason: started.GetReason(), Started: seq, Merges: b.Merges}
	i := b.find(started.GetIndex())
	if i < 0 {
		b.Running, b.Next = append(b.Running, target), max(b.Next, index+1)
		return
	}
	if target.Redos = b.Running[i].Redos; target.Stage == coveyv1.TargetStage_TARGET_STAGE_REDO {
		target.Redos++
	}
	b.Running[i] = target
}

func (b *Batch) end(ended *coveyv1.TargetEnded) {
	if b == nil || b.find(ended.GetIndex()) < 0 {
		return
	}
	i := b.find(ended.GetIndex())
	if merge := ended.GetMerge(); len(merge.GetChanges())+len(merge.GetUnsavedPaths()) > 0 {
		b.Merges++
	}
	if ended.GetOutcome() != coveyv1.TargetOutcome_TARGET_OUTCOME_FAILED {
		b.Passed++
	} else if b.Failed++; b.Failed <= listedFailures {
		b.Failures = append(b.Failures, fmt.Sprintf("%q (task_id %s): %s", b.GetTargets()[ended.GetIndex()], b.Running[i].ChildID, Line(ended.GetDetail(), 300)))
	}
	b.Running = slices.Delete(b.Running, i, i+1)
}

func (b *Batch) progress() *coveyv1.BatchProgress {
	if b == nil {
		return nil
	}
	return &coveyv1.BatchProgress{Total: int32(b.Size()), Running: int32(len(b.Running)), Passed: int32(b.Passed), Failed: int32(b.Failed), Best: b.GetBest()}
}

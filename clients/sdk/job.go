package sdk

import (
	"cmp"
	"slices"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Job is the state of one turn of a session and of its subagents, folded from the batches of a watch.
type Job struct {
	// ID is the watched session.
	ID       string
	Sessions map[string]*coveyv1.Session

	seq         int64
	undelivered int64
	ended       *coveyv1.Ended
	over        bool
}

// NewJob begins a fold. The watch must start after the event afterSeq. If that event is a prompt, the
// turn that counts is the one that takes it up.
func NewJob(session *coveyv1.Session, afterSeq int64, isPrompt bool) *Job {
	job := &Job{ID: session.GetId(), Sessions: map[string]*coveyv1.Session{session.GetId(): session}, seq: afterSeq}
	if isPrompt {
		job.undelivered = afterSeq
	}
	return job
}

// Apply folds a batch in, and returns those of its events that belong to the turn.
func (j *Job) Apply(batch *coveyv1.WatchResponse) []*coveyv1.Event {
	for _, session := range batch.GetSessions() {
		j.Sessions[session.GetId()] = session
	}
	for i, event := range batch.GetEvents() {
		j.seq = event.GetSeq()
		if slices.Contains(event.GetDelivered().GetSeqs(), j.undelivered) {
			j.undelivered = 0
		}
		if ended := event.GetEnded(); ended != nil {
			j.ended = ended
			if j.undelivered == 0 || ended.GetOutcome() != coveyv1.Outcome_OUTCOME_FINISHED {
				j.over = true
				return batch.GetEvents()[:i+1]
			}
		}
	}
	return batch.GetEvents()
}

// Ended returns how the turn ended, or nil while it runs.
func (j *Job) Ended() *coveyv1.Ended {
	if j.over {
		return j.ended
	}
	if session := j.Sessions[j.ID]; !Open(session) && j.seq == session.GetLastSeq() {
		return cmp.Or(j.ended, session.GetEnded())
	}
	return nil
}

// Asks returns what the job's agents are waiting to be told, the oldest first.
func (j *Job) Asks() []*coveyv1.Ask {
	var asks []*coveyv1.Ask
	for _, session := range j.Sessions {
		asks = append(asks, session.GetAsks()...)
	}
	slices.SortFunc(asks, func(a, b *coveyv1.Ask) int {
		return cmp.Or(a.GetTime().AsTime().Compare(b.GetTime().AsTime()), cmp.Compare(a.GetId(), b.GetId()))
	})
	return asks
}

// Seq is the number of the last event that the fold includes.
func (j *Job) Seq() int64 { return j.seq }

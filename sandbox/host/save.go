package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/piece"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/checkpoint"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/view"
)

const (
	// A record holds all of a view's files again when it would otherwise build on this many, and on
	// one more for each filesPerRecord that it would hold.
	minChain, filesPerRecord = 128, 50
	// Of finished work, the log keeps this much for each agent, and this much in all.
	keptPerAgent, keptPerView = 8, 256
	// saveWithin bounds the writing of a record that goes on when its caller, or the host, has stopped.
	saveWithin = 30 * time.Minute
)

// saving says what goes into a record.
type saving struct {
	entry *hostv1.Journalled
	// changes are those whose snapshots undo will need.
	changes []*coveyv1.FileChange
	// files adds those that have changed. With ifChanged, there is no record unless some have.
	files, ifChanged bool
}

var errUnchanged = errors.New("no file has changed")

// save adds a record, and returns the files that it had to leave out. What it was to record has
// happened, so each of its errors asks the caller to try again.
func (h *hold) save(ctx context.Context, what saving) (skipped []string, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	recent, body := h.recent, &checkpoint.Body{}
	if what.entry != nil {
		recent = remember(slices.Clone(recent), what.entry)
	}
	var survey view.Survey
	err = h.append(ctx, func(next *hostv1.Checkpoint) (_ *checkpoint.Body, err error) {
		*body = checkpoint.Body{Contents: piece.Hashes(what.changes), Store: h.from.store, View: h.view}
		if what.entry != nil {
			next.Journal = []*hostv1.Journalled{what.entry}
		}
		if survey = h.saved; !what.files {
			return body, nil
		}
		if survey, err = h.view.Survey(); err != nil {
			return nil, err
		}
		before := h.saved
		if before == nil || next.Number-next.First > int64(minChain+len(survey)/filesPerRecord) {
			before, next.First, next.LastFiles, next.Journal = nil, next.Number, 0, recent
		}
		if body.Paths = checkpoint.Changed(before, survey); len(body.Paths) > 0 {
			next.LastFiles = next.Number
		} else if what.ifChanged {
			return nil, errUnchanged
		}
		return body, nil
	})
	if err == nil {
		h.saved, h.recent = survey, recent
	} else if status.Code(err) != codes.Aborted {
		err = status.Error(codes.Unavailable, valid("saving a checkpoint: "+status.Convert(err).Message()))
	}
	return body.Skipped, err
}

// remember adds a journal entry to the latest ones, and drops finished ones that no job asks for again.
func remember(recent []*hostv1.Journalled, entry *hostv1.Journalled) []*hostv1.Journalled {
	recent = append(slices.DeleteFunc(recent, func(old *hostv1.Journalled) bool { return old.Owner == entry.Owner && old.Name == entry.Name }), entry)
	later, all := map[string]int{}, 0
	for i, old := range slices.Backward(recent) {
		later[old.Owner]++
		if all++; old.Entry.GetDone() && (later[old.Owner] > keptPerAgent || all > keptPerView) {
			recent = slices.Delete(recent, i, i+1)
		}
	}
	return recent
}

// settle records finished work with the view's files, unless the log has it already.
func (h *hold) settle(what saving) (skipped []string, err error) {
	h.mu.Lock()
	has := slices.ContainsFunc(h.recent, func(old *hostv1.Journalled) bool {
		return old.Owner == what.entry.Owner && old.Name == what.entry.Name && old.Entry.GetDone()
	})
	h.mu.Unlock()
	if has {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(h.host.life), saveWithin)
	defer cancel()
	return h.save(ctx, what)
}

func (r *run) asJournalled(entry *hostv1.JournalEntry) *hostv1.Journalled {
	return &hostv1.Journalled{Owner: r.agent.name, Name: fileName(r.request.Call.Id), Entry: entry}
}

// begin lets a call start. A command's intent goes into the bucket first. An edit's need not: one
// record holds its files and its outcome, and without that record it never happened.
func (h *hold) begin(r *run, intent *hostv1.JournalEntry) (err error) {
	if intent.PlannedResult == nil {
		_, err = h.save(r.ctx, saving{entry: r.asJournalled(intent)})
	} else if len(r.sandbox.Writable) > 0 {
		err = r.checkWritable(intent)
	}
	if err != nil {
		_ = r.entry.Remove() // If it stays, the call is reported as interrupted, which is safe.
	}
	return err
}

func (r *run) checkWritable(intent *hostv1.JournalEntry) error {
	for _, write := range intent.Writes {
		name := strings.TrimPrefix(strings.TrimPrefix(string(write.Path), r.view.Top()), r.root)
		if !slices.ContainsFunc(r.sandbox.Writable, func(folder string) bool { return layer.Within(r.sandbox.Project+name, folder) }) {
			return fmt.Errorf("this agent may write only in %s", strings.Join(r.sandbox.Writable, ", "))
		}
	}
	return nil
}

// finish records a call that was journalled here.
func (h *hold) finish(r *run, result *coveyv1.ToolResult) error {
	if r.request.Effect == hostv1.Effect_EFFECT_READ {
		return nil
	}
	if begun, err := r.entry.Read(); begun == nil && err == nil {
		return nil
	}
	skipped, err := h.settle(saving{
		entry: r.asJournalled(&hostv1.JournalEntry{Done: true, Result: result}), changes: result.Changes, files: r.agent.name == h.name,
	})
	if len(skipped) > 0 {
		result.Output += fmt.Sprintf("\n\nThese files are unreadable or over %d GB. They are not checkpointed, so they may be lost, and no other agent sees them: %s",
			checkpoint.MaxFile>>30, strings.Join(some(quoted(skipped)), ", "))
	}
	return err
}

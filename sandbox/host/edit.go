package host

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/fileset"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// edit has the worker plan writes, journals them, and has the worker make them, so that the kernel
// still decides where they may go.
func (r *run) edit() (*coveyv1.ToolResult, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	intent := &hostv1.JournalEntry{}
	err := r.host.withWorker(r.ctx, r.agent, r.need(), func(w *worker) error {
		response, err := r.call(w, nil, r.say)
		r.servers = response.GetServers()
		if intent.Writes, intent.PlannedResult = response.GetWrites(), response.GetResult(); len(intent.Writes) > 0 {
			r.snapshotWrites(w.move, intent.Writes, intent.PlannedResult)
		}
		return err
	})
	if err != nil || len(intent.Writes) == 0 {
		return intent.PlannedResult, err
	}
	if err := r.begin(intent); err != nil {
		return nil, err
	}
	return r.completeEdit(intent, false)
}

// snapshotWrites stores both sides of the writes inside the project, and lists them in result.
func (r *run) snapshotWrites(m move, writes []*workerv1.Write, result *coveyv1.ToolResult) {
	_, _ = r.checkout.Tree.Sync(r.ctx) // In a folder too large to list, nothing counts as ignored.
	top := r.root
	if m.to != "" {
		top = m.to
	}
	for _, write := range writes {
		name, inside := strings.CutPrefix(string(write.Path), top+"/")
		if inside && r.snapshotWrite(name, write) {
			result.Changes = append(result.Changes, &coveyv1.FileChange{Path: []byte(name), Before: write.Before, After: write.After})
		} else {
			result.UnsavedPaths = append(result.UnsavedPaths, snapshot.Quote(name))
		}
	}
}

func (r *run) snapshotWrite(name string, write *workerv1.Write) bool {
	old, _ := r.files().Find(name)
	if r.sandbox.NoSnapshots || !r.checkout.Covers(name, max(old.Stat.Size, int64(len(write.Content)))) {
		return false
	}
	if write.Before != nil {
		if before, err := r.store.PutFile(old.Path); err != nil || !fileset.Same(before, write.Before) {
			return false
		}
	}
	if write.After == nil {
		return true
	}
	_, err := r.store.Put(write.Content)
	return err == nil
}

// completeEdit makes journalled writes. Nothing but the loss of the host stops it halfway.
func (r *run) completeEdit(intent *hostv1.JournalEntry, recovering bool) (*coveyv1.ToolResult, error) {
	result := intent.PlannedResult
	if r.view == nil {
		r.checkout.Expect(result.Changes)
	}
	err := r.host.applyInSandbox(r.agent, r.need(), func(move) []*workerv1.Write { return intent.Writes },
		func(write *workerv1.Write) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(write.Content)), nil
		})
	refused, ok := errors.AsType[*refusedWrite](err)
	switch {
	case err == nil:
		r.checkEdit(result)
		return r.finish(result)
	case ok && !recovering:
		return r.finish(failure("Error: " + refused.Error() + ". Nothing was written."))
	}
	// The writes may have been made. If they were not, undoing them changes nothing.
	unsure := failure("The edit was interrupted and could not be completed: " + err.Error() + ". Read the files to see what they hold.")
	unsure.Changes, unsure.UnsavedPaths = result.Changes, result.UnsavedPaths
	return r.finish(unsure)
}

// A refusedWrite is why a worker made none of some writes.
type refusedWrite struct {
	reason string
	// outdated says that a file was changed by someone else.
	outdated bool
}

func (e *refusedWrite) Error() string { return e.reason }

func (h *Host) applyInSandbox(a *agent, n need, writes func(move) []*workerv1.Write, open func(*workerv1.Write) (io.ReadCloser, error)) error {
	ctx := context.WithoutCancel(h.life)
	return h.withWorker(ctx, a, n, func(w *worker) error {
		err := w.apply(ctx, writes(w.move), open)
		switch answer, fromWorker := status.FromError(err); {
		case !fromWorker || err == nil:
			return err
		case answer.Code() == codes.FailedPrecondition, answer.Code() == codes.Aborted:
			return &refusedWrite{w.out(answer.Message()), answer.Code() == codes.FailedPrecondition}
		}
		return lost(err)
	})
}

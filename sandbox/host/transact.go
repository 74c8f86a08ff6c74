package host

import (
	"errors"
	"io"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/fileset"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/journal"
)

// maxPlans is how often a merge or a revert is planned while its files keep changing.
const maxPlans = 4

// transact journals and applies the changes that plan gives, and returns the intent that was
// applied. It completes an intent that was begun before a crash. If the files change under an intent
// it plans again, telling plan what a crashed host had already applied.
func (h *Host) transact(at *place, entry journal.Entry, begun *hostv1.JournalEntry,
	plan func(applied []*coveyv1.FileChange) (*hostv1.JournalEntry, error),
) (intent *hostv1.JournalEntry, err error) {
	at.writing.Lock()
	defer at.writing.Unlock()
	defer h.boundSnapshots(at.project)
	var applied []*coveyv1.FileChange
	if begun != nil {
		if err := h.apply(at, begun.PlannedChanges); !outdated(err) {
			return begun, err
		}
		applied = slices.DeleteFunc(begun.PlannedChanges, func(change *coveyv1.FileChange) bool {
			now, err := at.files().Save(at.store, string(change.Path))
			return err != nil || !fileset.Same(now, change.After)
		})
	}
	for range maxPlans {
		if intent, err = plan(applied); err != nil {
			return nil, err
		}
		if err = entry.Begin(intent); err != nil {
			return nil, err
		}
		if err = h.apply(at, intent.PlannedChanges); !outdated(err) {
			return intent, err
		}
	}
	return nil, errors.Join(err, entry.Remove())
}

func outdated(err error) bool {
	refused, byWorker := errors.AsType[*refusedWrite](err)
	_, byHost := errors.AsType[*fileset.ConflictError](err)
	return byHost || byWorker && refused.outdated
}

// apply makes changes whose contents are in the store. A view takes them through its own worker,
// since the folders under a mounted overlay must not change.
func (h *Host) apply(at *place, changes []*coveyv1.FileChange) error {
	if len(changes) == 0 {
		return nil
	}
	writes := func(m move) []*workerv1.Write {
		top := at.root
		if m.to != "" {
			top = m.to
		}
		writes := make([]*workerv1.Write, len(changes))
		for i, change := range changes {
			writes[i] = &workerv1.Write{Path: []byte(filepath.Join(top, string(change.Path))), Before: change.Before, After: change.After}
		}
		return writes
	}
	open := func(write *workerv1.Write) (io.ReadCloser, error) { return at.store.Open(write.After.Hash) }
	if at.view == nil {
		if c := at.opened(); c != nil {
			c.Expect(changes)
		}
		return fileset.ApplyFrom(writes(move{}), open, at.root, at.sandbox.GetDirectory())
	}
	if err := at.view.SetMerged(false); err != nil {
		return err
	}
	owner := *at
	owner.sandbox = proto.CloneOf(at.sandbox)
	owner.sandbox.Id, owner.sandbox.ReadOnly = at.sandbox.ViewId, false
	v, leave := h.visit(owner.sandbox.Id)
	defer leave()
	err := h.applyInSandbox(v.agent, need{place: &owner, anyRules: true}, writes, open)
	at.view.Flush(changes)
	return err
}

package workspace

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/fileset"
	"github.com/covey-dev/covey/internal/piece"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/merge"
	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// remembered is how long a later Apply of a session builds on an earlier one.
const remembered = 30 * 24 * time.Hour

// Applied is the outcome of Apply.
type Applied struct {
	// Changes were made to the checkout.
	Changes []*coveyv1.FileChange
	// Conflicts each name a path and a reason. If there are any, nothing was changed.
	Conflicts []string
	// Refused are the paths that were left out because they decide what git runs.
	Refused []string
}

// Apply merges a session's changes three-way into the checkout: all of them or none.
func (c Checkout) Apply(ctx context.Context, server coveyv1.WorkspaceServiceClient, session string) (Applied, error) {
	return c.merge(ctx, server, session, true)
}

// Preview says what Apply would do, and leaves the checkout alone.
func (c Checkout) Preview(ctx context.Context, server coveyv1.WorkspaceServiceClient, session string) (Applied, error) {
	return c.merge(ctx, server, session, false)
}

func (c Checkout) merge(ctx context.Context, server coveyv1.WorkspaceServiceClient, session string, write bool) (applied Applied, err error) {
	dir := filepath.Join(c.Env.DataDir(), "applied")
	store, record := snapshot.NewStore(filepath.Join(dir, "contents"), dir), filepath.Join(dir, "contents", "sessions", fileset.Hash([]byte(session+c.Root)))
	changes, err := receive(ctx, server, session, store)
	if err != nil {
		return applied, err
	}
	defer store.Prune(time.Now().Add(-remembered), time.Now().Add(-time.Hour), 2<<30)
	files, guarded := layer.Stack{c.Root}, policy.Policy{Env: c.Env, Project: c.Root}.Git(ctx).Guards(c.Root)
	changes = slices.DeleteFunc(changes, func(change *coveyv1.FileChange) bool {
		if !guarded(string(change.Path)) {
			return false
		}
		applied.Refused = append(applied.Refused, snapshot.Quote(string(change.Path)))
		return true
	})
	wanted := snapshot.Net(append(takenBack(record, files, store), changes...))
	for i, change := range wanted {
		wanted[i] = inLocalModes(change, files)
	}
	plan, err := merge.Merge(store, merge.Target{Files: files}, wanted)
	if applied.Conflicts = plan.Conflicts; err != nil || len(plan.Conflicts) > 0 {
		return applied, err
	} else if !write {
		applied.Changes = plan.Changes
		return applied, nil
	}
	var writes []*workerv1.Write
	for _, change := range plan.Changes {
		writes = append(writes, &workerv1.Write{Path: []byte(filepath.Join(c.Root, string(change.Path))), Before: change.Before, After: change.After})
	}
	here, _ := os.Getwd()
	err = fileset.ApplyFrom(writes, func(write *workerv1.Write) (io.ReadCloser, error) { return store.Open(write.After.Hash) }, c.Root, here)
	if err != nil {
		return applied, err
	}
	applied.Changes = plan.Changes
	encoded, _ := proto.Marshal(&coveyv1.ChangesResponse{Changes: changes})
	_ = layer.WriteState(record, encoded) // Without it, the next Apply starts from the job's first files.
	return applied, nil
}

func receive(ctx context.Context, server coveyv1.WorkspaceServiceClient, session string, store *snapshot.Store) (changes []*coveyv1.FileChange, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stream, err := server.Changes(ctx, &coveyv1.ChangesRequest{SessionId: session})
	if err != nil {
		return nil, err
	}
	err = piece.Receive(func() (*coveyv1.Piece, error) {
		response, err := stream.Recv()
		changes = append(changes, response.GetChanges()...)
		return response.GetPiece(), err
	}, func(hash string, content io.Reader) error {
		stored, err := store.PutReader(content, math.MaxInt64)
		if err == nil && stored != hash {
			return fmt.Errorf("the content %s came damaged", hash)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return changes, snapshot.CheckPaths(changes)
}

// takenBack returns the reverse of what the last Apply brought, where the checkout may still have
// it. Followed by the job's changes, that gives just what the job has done since.
func takenBack(record string, files layer.Stack, store *snapshot.Store) (reverse []*coveyv1.FileChange) {
	var encoded []byte
	last := &coveyv1.ChangesResponse{}
	if layer.ReadState(record, &encoded) != nil || proto.Unmarshal(encoded, last) != nil {
		return nil
	}
	for _, change := range last.Changes {
		now, err := files.Save(store, string(change.Path))
		kept := !slices.ContainsFunc(piece.Hashes([]*coveyv1.FileChange{change}), func(hash string) bool { return !store.Keep(hash) })
		if err == nil && kept && now.GetHash() != change.Before.GetHash() {
			reverse = append(reverse, &coveyv1.FileChange{Path: change.Path, Before: change.After, After: change.Before})
		}
	}
	return reverse
}

// inLocalModes keeps a file's own permissions, since git carries only whether it is executable.
func inLocalModes(change *coveyv1.FileChange, files layer.Stack) *coveyv1.FileChange {
	const carried = unix.S_IFMT | 0o100
	node, _ := files.Find(string(change.Path))
	mode := uint32(node.Stat.Mode) //nolint:unconvert // 16 bits on macOS
	if change.Before == nil || change.Before.Mode&carried != mode&carried {
		return change
	}
	change = proto.CloneOf(change)
	if change.After.GetMode() == change.Before.Mode {
		change.After.Mode = mode
	}
	change.Before.Mode = mode
	return change
}

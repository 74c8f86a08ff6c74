package host

import (
	"errors"
	"os"
	"testing"
	"time"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/tree"
)

func TestADeletedCheckoutIsNoLongerWatchedOnceAnotherIsOpened(t *testing.T) {
	w := newWorld(t, "unconfined")
	open := func(name string) *tree.Tree {
		w.must(os.MkdirAll(w.top+"/"+name, 0o755))
		at, err := w.host.place(&hostv1.Sandbox{Project: w.top + "/" + name})
		w.must(err)
		return at.checkout.Tree
	}
	kept, deleted := open("kept"), open("deleted")
	w.must(os.Remove(deleted.Root()))
	open("next")
	if _, err := deleted.Sync(t.Context()); !errors.Is(err, tree.ErrClosed) {
		t.Errorf("the deleted checkout is still listed: %v", err)
	}
	for _, listing := range []*tree.Tree{kept, open("deleted")} {
		_, err := listing.Sync(t.Context())
		w.must(err)
	}
}

func TestAnIdleCheckoutIsClosedAndItsViewsStillMerge(t *testing.T) {
	w := newWorld(t, "unconfined")
	w.commit("echo 1 > f")
	c := w.fork(w.root, "c")
	w.step(c, "echo 2 > f")
	listing := w.project().opened().Tree
	closedAfter := func(wait time.Duration) bool {
		w.host.closeUnused(time.Now().Add(wait))
		_, err := listing.Sync(t.Context())
		return errors.Is(err, tree.ErrClosed)
	}
	w.equal(closedAfter(2*closeAfter), false) // The subagent's sandbox is running.
	w.host.release("c")
	w.equal(closedAfter(2*closeAfter), false)
	w.waitFor("the checkout to close", func() bool { return closedAfter(4 * closeAfter) })
	w.merge(w.root, c)
	w.equal(w.user("cat f"), "2")
}

package host

import (
	"errors"
	"os"
	"testing"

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

package tree

import (
	"os"
	"testing"
)

func TestLostEventsAndWatchesFallBackToWalking(t *testing.T) {
	c := newCheckout(t, "touch a b")
	tree := c.open(true)
	func() {
		tree.watcher.mu.Lock() // Keeps the queue from being emptied.
		defer tree.watcher.mu.Unlock()
		for i := range 20_000 {
			c.must(os.Chmod(c.root+"/"+"ab"[i%2:i%2+1], 0o644))
		}
		c.sh("touch late")
	}()
	c.sync(tree)
	c.equal("after an overflow", paths(tree), "a b late")
	tree.watcher.exhausted.Store(true)
	c.sync(tree)
	c.sh("rm a")
	c.sync(tree)
	c.equal("without watches", paths(tree), "b late")
}

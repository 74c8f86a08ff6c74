//go:build !linux

package tree

import "sync/atomic"

// Without inotify there is never a watcher, and each update walks.
type watcher struct{ exhausted atomic.Bool }

func newWatcher(string) *watcher        { return nil }
func (*watcher) add(*folder, string)    {}
func (*watcher) remove(*folder)         {}
func (*watcher) take() (suspects, bool) { return suspects{}, false }
func (*watcher) close()                 {}

package tree

import (
	"encoding/binary"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	watchedEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE |
		unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK
	// maxPendingNames bounds what gathers between updates; past it the next update walks.
	maxPendingNames = 1 << 18
)

// A watcher gathers inotify's events. The kernel queues an event before the call that caused it
// returns, so emptying the queue finds every finished change.
type watcher struct {
	file      *os.File
	exhausted atomic.Bool // Some folder could not be watched.

	mu      sync.Mutex
	fd      int // Negative once closed.
	folders map[int32]*folder
	pending suspects
	names   int
	lost    bool
	buffer  []byte
}

// newWatcher returns nil where inotify cannot be had.
func newWatcher(root string) *watcher {
	if changesUnseen(root) {
		return nil
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil
	}
	w := &watcher{
		file: os.NewFile(uintptr(fd), "inotify"), fd: fd,
		folders: map[int32]*folder{}, pending: suspects{}, buffer: make([]byte, 16<<10),
	}
	go w.keepQueueShort()
	return w
}

// changesUnseen reports whether another machine may change the file system without our kernel knowing.
func changesUnseen(path string) bool {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return true
	}
	switch uint32(fs.Type) {
	case unix.NFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC, unix.CIFS_SUPER_MAGIC,
		unix.SMB2_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC:
		return true
	}
	return false
}

// keepQueueShort empties the queue between updates, so that it seldom overflows. It sleeps in the
// runtime's poller while nothing happens.
func (w *watcher) keepQueueShort() {
	conn, err := w.file.SyscallConn()
	for err == nil {
		err = conn.Read(func(uintptr) bool {
			w.mu.Lock()
			defer w.mu.Unlock()
			return w.drain()
		})
		time.Sleep(20 * time.Millisecond) // Lets the kernel merge a run of writes into one event.
	}
}

// add watches the folder that is now at path. A folder that was renamed takes over its old watch.
func (w *watcher) add(f *folder, path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wd, err := unix.InotifyAddWatch(w.fd, path, watchedEvents)
	if err != nil && !absent(err) {
		w.exhausted.Store(true)
	}
	if int32(wd) != f.watch {
		w.release(f)
	}
	if err == nil {
		f.watch, w.folders[int32(wd)] = int32(wd), f
	}
}

func (w *watcher) remove(f *folder) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.release(f)
}

func (w *watcher) release(f *folder) {
	if w.folders[f.watch] == f {
		delete(w.folders, f.watch)
		_, _ = unix.InotifyRmWatch(w.fd, uint32(f.watch)) // A deleted folder's watch is already gone.
	}
}

// take returns where something has happened since the last call; complete is false if events were lost.
func (w *watcher) take() (found suspects, complete bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	found, complete = w.pending, !w.lost
	w.pending, w.names, w.lost = suspects{}, 0, false
	return found, complete
}

// drain reads what the queue holds now, and no more: a busy writer could keep it from ever emptying.
func (w *watcher) drain() bool {
	if w.fd < 0 {
		return false
	}
	queued, err := unix.IoctlGetUint32(w.fd, unix.TIOCINQ)
	for left := int(queued); left > 0 && err == nil; {
		var n int
		n, err = unix.Read(w.fd, w.buffer)
		left -= n
		for events := w.buffer[:max(n, 0)]; len(events) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
			wd, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
			w.note(w.folders[wd], mask, unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end]))
			events = events[end:]
		}
	}
	w.lost = w.lost || err != nil
	return queued > 0
}

func (w *watcher) note(f *folder, mask uint32, name string) {
	switch {
	case mask&unix.IN_Q_OVERFLOW != 0 || w.names > maxPendingNames:
		w.lost = true
	case f == nil:
	case name == "": // The folder itself was moved, deleted, unmounted or given other permissions.
		if f.parent == nil || mask&unix.IN_UNMOUNT != 0 {
			w.pending.of(f).deep = true
		}
	default:
		names := w.pending.of(f).names
		w.names -= len(names)
		names[name] = true
		w.names += len(names)
	}
}

func (w *watcher) close() {
	w.mu.Lock()
	w.fd = -1
	w.mu.Unlock()
	_ = w.file.Close()
}

package layer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/fnv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/tree"
)

// Stamp stands for a file's status. Equal stamps mean equal content, unless they are zero: that is
// the stamp of a file so new that it could change again and keep its times.
type Stamp uint64

// StampOf returns the stamp for a status that has just been read.
func StampOf(stat *unix.Stat_t) Stamp { return StampOfStatus(tree.StatusOf(stat, time.Now())) }

// Proves reports whether a file that had stamp s is unchanged, now that it has the later one.
func (s Stamp) Proves(later Stamp) bool { return s != 0 && s == later }

// StampOfStatus returns the stamp of a listed file.
func StampOfStatus(status tree.Status) Stamp {
	if status.Racy {
		return 0
	}
	fields := make([]byte, 0, 40)
	for _, field := range [...]int64{status.Size, status.Mtime, status.Ctime, int64(status.Inode), int64(status.Mode)} {
		fields = binary.LittleEndian.AppendUint64(fields, uint64(field))
	}
	digest := fnv.New64a()
	digest.Write(fields)
	return Stamp(digest.Sum64() | 1)
}

// Namer names a layer after the files that go into it, so that an unchanged one is made only once.
type Namer struct{ sum [sha256.Size]byte }

// Add takes in a path and its status. For a file that may be shared, linking must not count as a change.
func (n *Namer) Add(name string, stat unix.Stat_t, mayShare bool) {
	if mayShare && stat.Size >= linkFrom || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		stat.Ctim = unix.Timespec{Nsec: 1}
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		stat.Mtim, stat.Size = unix.Timespec{}, 0
	}
	stamp := uint64(StampOf(&stat))
	if stamp == 0 {
		stamp = uint64(time.Now().UnixNano())
	}
	n.sum = sha256.Sum256(append(binary.LittleEndian.AppendUint64(n.sum[:], stamp), name...))
}

// Name returns the layer's name, which begins with kind.
func (n *Namer) Name(kind string) string { return kind + "-" + hex.EncodeToString(n.sum[:10]) }

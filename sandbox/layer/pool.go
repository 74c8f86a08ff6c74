package layer

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/tree"
)

// Pool is a folder of immutable layers. A layer is there whole or not at all.
type Pool struct {
	Dir string
	// Temp is a folder on the same file system, for layers being made or deleted.
	Temp string
}

// Stack returns the folders of named layers.
func (p Pool) Stack(names ...string) Stack {
	stack := make(Stack, len(names))
	for i, name := range names {
		stack[i] = filepath.Join(p.Dir, name)
	}
	return stack
}

// Make fills and adds a layer, unless the pool has one of that name.
func (p Pool) Make(name string, fill func(folder string) error) error {
	target := filepath.Join(p.Dir, name)
	if _, err := os.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(os.MkdirAll(p.Dir, 0o700), os.MkdirAll(p.Temp, 0o700)); err != nil {
		return err
	}
	folder, err := os.MkdirTemp(p.Temp, "layer")
	if err != nil {
		return err
	}
	if err = errors.Join(os.Chmod(folder, 0o755), fill(folder)); err == nil {
		err = os.Rename(folder, target)
	}
	if err != nil {
		_ = Remove(folder)
	}
	if errors.Is(err, fs.ErrExist) {
		if _, madeMeanwhile := os.Lstat(target); madeMeanwhile == nil {
			return nil
		}
	}
	return err
}

// Trash moves a folder into Temp at once, and returns the function that then deletes it.
func (p Pool) Trash(folder string) (remove func()) {
	_ = os.MkdirAll(p.Temp, 0o700)
	bin, err := os.MkdirTemp(p.Temp, "trash")
	if err != nil { // The disk is full.
		_ = Remove(folder)
		return func() {}
	}
	_ = os.Rename(folder, filepath.Join(bin, "folder"))
	return func() { _ = Remove(bin) }
}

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

// WriteState replaces a small file of state, whole or not at all.
func WriteState(path string, value any) error {
	var content bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&content).Encode(value), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// ReadState reads what WriteState wrote.
func ReadState(path string, value any) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(content)).Decode(value)
}

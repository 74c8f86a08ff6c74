// Package snapshot keeps versions of files, as the bytes that were on disk, under their hashes.
package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	// MaxUntracked is the size of the largest untracked file that undo covers.
	MaxUntracked = 2 << 20
	// inMemory is the size up to which content is hashed before anything is written.
	inMemory = 1 << 20
)

// ErrMissing says that a version was pruned, deleted or damaged.
var ErrMissing = errors.New("its snapshot is missing")

// Store is a folder of contents. It is safe for concurrent use.
type Store struct {
	// Sources, if set before any use, is the only folder whose files PutFile reads, even if a folder
	// on the way to one is swapped for a link.
	Sources string

	dir, temp string
	added     atomic.Int64
}

// NewStore uses dir for contents, and temp, on the same file system, for those being written.
func NewStore(dir, temp string) *Store { return &Store{dir: dir, temp: temp} }

// Path is the plain file that holds a content.
func (s *Store) Path(hash string) string {
	if len(hash) != 40 || filepath.Base(hash) != hash || hash[0] == '.' {
		return filepath.Join(s.dir, "invalid")
	}
	return filepath.Join(s.dir, hash[:2], hash[2:])
}

// Aside is the path for a file that is no content, but is pruned like one.
func (s *Store) Aside(name string) string { return filepath.Join(s.dir, "aside", filepath.Base(name)) }

// Flush returns once both sides of changes would outlast a power cut.
func (s *Store) Flush(changes []*coveyv1.FileChange) error {
	files, folders := map[string]bool{}, map[string]bool{}
	for _, change := range changes {
		for _, version := range []*coveyv1.FileVersion{change.Before, change.After} {
			if path := s.Path(version.GetHash()); version != nil {
				files[path], folders[filepath.Dir(path)], folders[s.dir] = true, true, true
			}
		}
	}
	return fileset.Flush(slices.AppendSeq(slices.Collect(maps.Keys(files)), maps.Keys(folders)))
}

// Keep reports whether the store has a content, and makes it the last to be pruned.
func (s *Store) Keep(hash string) bool {
	now := time.Now()
	return os.Chtimes(s.Path(hash), now, now) == nil
}

// Put stores content and returns its hash.
func (s *Store) Put(content []byte) (string, error) {
	hash := fileset.Hash(content)
	if info, err := os.Stat(s.Path(hash)); err == nil && info.Size() == int64(len(content)) && s.Keep(hash) {
		return hash, nil
	}
	return s.write(bytes.NewReader(content), hash)
}

// PutReader stores at most size bytes of r and returns their hash.
func (s *Store) PutReader(r io.Reader, size int64) (string, error) {
	if size > inMemory {
		return s.write(io.LimitReader(r, size), "")
	}
	content := make([]byte, size)
	n, err := io.ReadFull(r, content)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return "", err
	}
	return s.Put(content[:n])
}

// PutFile stores a file, or the target of a link.
func (s *Store) PutFile(path string) (*coveyv1.FileVersion, error) {
	folder, name := unix.AT_FDCWD, path
	if s.Sources != "" {
		parent, err := s.openSource(filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		defer parent.Close()
		folder, name = int(parent.Fd()), filepath.Base(path)
	}
	fd, err := unix.Openat(folder, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ELOOP) {
		return s.putLink(folder, name)
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fileset.ErrSpecial}
	}
	hash, err := s.PutReader(file, stat.Size)
	return &coveyv1.FileVersion{Hash: hash, Mode: uint32(stat.Mode)}, err //nolint:unconvert // 16 bits on macOS
}

func (s *Store) openSource(folder string) (*os.File, error) {
	sources, err := os.OpenRoot(s.Sources)
	if err != nil {
		return nil, err
	}
	defer sources.Close()
	return sources.OpenFile(strings.TrimPrefix(folder, s.Sources+"/"), os.O_RDONLY|unix.O_DIRECTORY, 0)
}

func (s *Store) putLink(folder int, name string) (*coveyv1.FileVersion, error) {
	var stat unix.Stat_t
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(folder, name, target)
	if err == nil {
		err = unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "readlink", Path: name, Err: err}
	}
	hash, err := s.Put(target[:n])
	return &coveyv1.FileVersion{Hash: hash, Mode: uint32(stat.Mode)}, err //nolint:unconvert // 16 bits on macOS
}

// write hashes the copy rather than the source, which may be changing, unless hash is given.
func (s *Store) write(r io.Reader, hash string) (string, error) {
	if err := os.MkdirAll(s.temp, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(s.temp, "content")
	if err != nil {
		return "", err
	}
	size, err := io.Copy(file, r)
	if err == nil && hash == "" {
		hash, err = fileset.HashReader(io.NewSectionReader(file, 0, size), size)
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = errors.Join(os.MkdirAll(filepath.Dir(s.Path(hash)), 0o700), os.Rename(file.Name(), s.Path(hash)))
	}
	if err != nil {
		os.Remove(file.Name())
		return "", err
	}
	s.added.Add(size)
	return hash, nil
}

// Size returns the length of a content.
func (s *Store) Size(hash string) (int64, error) {
	info, err := os.Stat(s.Path(hash))
	if err != nil {
		return 0, missing(err)
	}
	return info.Size(), nil
}

// Open returns a content as it is stored, unchecked.
func (s *Store) Open(hash string) (*os.File, error) {
	file, err := os.Open(s.Path(hash))
	return file, missing(err)
}

// Read returns a content, checked against its hash. No version has no content.
func (s *Store) Read(version *coveyv1.FileVersion) ([]byte, error) {
	if version == nil {
		return nil, nil
	}
	content, err := os.ReadFile(s.Path(version.Hash))
	if err == nil && fileset.Hash(content) != version.Hash {
		return nil, fmt.Errorf("%w or damaged", ErrMissing)
	}
	return content, missing(err)
}

// Restore makes a new file or link that holds a version.
func (s *Store) Restore(version *coveyv1.FileVersion, path string) error {
	content, err := s.Read(version)
	if err != nil {
		return err
	}
	if IsLink(version) {
		return os.Symlink(string(content), path)
	}
	return errors.Join(os.WriteFile(path, content, 0o600), unix.Chmod(path, version.Mode&0o7777))
}

func missing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	}
	return err
}

// Added is how many bytes have been stored since the last Prune.
func (s *Store) Added() int64 { return s.added.Load() }

// Prune deletes the contents last used before cutoff, then the oldest until maxBytes are left.
// Those used since spared stay in any case, since a merge or an undo may be about to read them.
func (s *Store) Prune(cutoff, spared time.Time, maxBytes int64) {
	s.added.Store(0)
	type content struct {
		path string
		used time.Time
		size int64
	}
	var contents []content
	_ = filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				contents = append(contents, content{path, info.ModTime(), info.Size()})
			}
		}
		return nil
	})
	slices.SortFunc(contents, func(a, b content) int { return b.used.Compare(a.used) })
	for _, c := range contents {
		maxBytes -= c.size
		if c.used.Before(spared) && (maxBytes < 0 || c.used.Before(cutoff)) {
			if info, err := os.Stat(c.path); err == nil && info.ModTime().Equal(c.used) {
				os.Remove(c.path)
			}
		}
	}
}

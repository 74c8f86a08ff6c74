package tree

import (
	"encoding/binary"
	"encoding/hex"
	"io/fs"
	"slices"
	"sort"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// trackedFiles is git's index by folder, "" for the top. Each folder above a tracked file is there,
// and so is each submodule.
type trackedFiles map[string]*trackedFolder

// A trackedFolder packs its files' records, sorted by name, into two allocations.
type trackedFolder struct {
	data   []byte // For each file: a stamp of 8 bytes, the object id, the name.
	ends   []uint32
	idSize int
}

type trackedFile struct {
	stamp    uint64 // Zero if the file's stat says nothing about its content.
	id, name []byte
}

// stamp sums up the part of a status that git keeps.
func stamp(s Status) uint64 {
	var b [25]byte
	binary.BigEndian.PutUint64(b[0:], uint64(s.Mtime))
	binary.BigEndian.PutUint64(b[8:], uint64(s.Ctime))
	binary.BigEndian.PutUint32(b[16:], uint32(s.Inode))
	binary.BigEndian.PutUint32(b[20:], uint32(s.Size))
	if s.Mode&fs.ModeSymlink != 0 {
		b[24] = 1
	}
	return xxhash.Sum64(b[:]) | 1
}

func (f trackedFile) blobIfClean(s Status) string {
	if f.stamp != stamp(s) {
		return ""
	}
	return hex.EncodeToString(f.id)
}

func (f *trackedFolder) at(i int) trackedFile {
	start := uint32(0)
	if i > 0 {
		start = f.ends[i-1]
	}
	record := f.data[start:f.ends[i]]
	return trackedFile{binary.LittleEndian.Uint64(record), record[8 : 8+f.idSize], record[8+f.idSize:]}
}

func (f *trackedFolder) add(file trackedFile) {
	f.idSize = len(file.id)
	f.data = append(append(binary.LittleEndian.AppendUint64(f.data, file.stamp), file.id...), file.name...)
	f.ends = append(f.ends, uint32(len(f.data)))
}

func split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

func (t trackedFiles) folder(path string) *trackedFolder {
	for dir := path; t[dir] == nil; dir, _ = split(dir) {
		t[dir] = &trackedFolder{}
	}
	return t[path]
}

func (t trackedFiles) find(path string) (trackedFile, bool) {
	dir, name := split(path)
	f := t[dir]
	if f == nil {
		return trackedFile{}, false
	}
	i := sort.Search(len(f.ends), func(i int) bool { return string(f.at(i).name) >= name })
	if i == len(f.ends) || string(f.at(i).name) != name {
		return trackedFile{}, false
	}
	return f.at(i), true
}

func (t trackedFiles) has(path string, isFolder bool) bool {
	if isFolder {
		return t[path] != nil
	}
	_, ok := t.find(path)
	return ok
}

// differences returns the folders that hold other names in old.
func (t trackedFiles) differences(old trackedFiles) []string {
	var folders []string
	for dir, f := range t {
		was := old[dir]
		same := was != nil && len(was.ends) == len(f.ends)
		for i := 0; same && i < len(f.ends); i++ {
			same = slices.Equal(was.at(i).name, f.at(i).name)
		}
		if !same {
			folders = append(folders, dir)
		}
	}
	for dir := range old {
		if t[dir] == nil {
			folders = append(folders, dir)
		}
	}
	return folders
}

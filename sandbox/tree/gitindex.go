package tree

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// This file reads the format of gitformat-index(5), versions 2 to 4, split and sparse. No git
// command prints the stat data in a form that git promises to keep.

var errBadIndex = errors.New("not a git index of version 2, 3 or 4, or a damaged one")

const (
	statSize     = 40
	flagExtended = 0x4000
	flagsStage   = 0x3000
	flagToAdd    = 0x2000 // Among the extended flags.
	typeLink     = 0o12
	typeFolder   = 0o04
	typeGitlink  = 0o16
)

type indexEntry struct {
	stat, id, path []byte
	hasBlob        bool // It is neither in conflict nor merely intended to be added.
}

// readIndex parses an index that was written at the given time.
func readIndex(content []byte, gitDir string, idSize int, written int64) (trackedFiles, error) {
	tracked := trackedFiles{}
	if len(content) == 0 {
		return tracked, nil
	}
	add := func(e indexEntry) { tracked.add(e, written) }
	extensions, err := eachEntry(content, idSize, add)
	if err != nil {
		return nil, err
	}
	if link := extension(extensions, "link"); len(link) >= idSize && len(bytes.Trim(link[:idSize], "\x00")) > 0 {
		shared, err := os.ReadFile(filepath.Join(gitDir, "sharedindex."+hex.EncodeToString(link[:idSize])))
		if err != nil {
			return nil, err
		}
		clear(tracked)
		if err := eachSplitEntry(content, shared, link[idSize:], idSize, add); err != nil {
			return nil, err
		}
	}
	for _, f := range tracked {
		f.data, f.ends = slices.Clone(f.data), slices.Clone(f.ends) // Drops the spare capacity.
	}
	return tracked, nil
}

func (t trackedFiles) add(e indexEntry, written int64) {
	word := func(i int) int64 { return int64(binary.BigEndian.Uint32(e.stat[4*i:])) }
	status := Status{Ctime: word(0)*1e9 + word(1), Mtime: word(2)*1e9 + word(3), Inode: uint64(word(5)), Size: word(9)}
	switch word(6) >> 12 {
	case typeFolder: // Lies outside a sparse checkout.
		return
	case typeGitlink:
		t.folder(string(e.path))
		return
	case typeLink:
		status.Mode = fs.ModeSymlink
	}
	slash := bytes.LastIndexByte(e.path, '/')
	file := trackedFile{id: e.id, name: e.path[slash+1:]}
	// A file written in the same tick as the index may have changed since, with the same times. Git
	// marks those that it finds so with a size of zero.
	if e.hasBlob && status.Mtime < written && status.Size > 0 {
		file.stamp = stamp(status)
	}
	dir := e.path[:max(slash, 0)]
	f := t[string(dir)]
	if f == nil {
		f = t.folder(string(dir))
	}
	f.add(file)
}

// eachEntry visits an index's entries, whose paths last only for the call, and returns its extensions.
func eachEntry(content []byte, idSize int, visit func(indexEntry)) (extensions []byte, err error) {
	if len(content) < 12+idSize || string(content[:4]) != "DIRC" {
		return nil, errBadIndex
	}
	version, count := binary.BigEndian.Uint32(content[4:]), binary.BigEndian.Uint32(content[8:])
	if version < 2 || version > 4 {
		return nil, errBadIndex
	}
	rest := content[12 : len(content)-idSize]
	var path []byte
	for range count {
		at := statSize + idSize + 2
		if len(rest) < at+2 {
			return nil, errBadIndex
		}
		flags := binary.BigEndian.Uint16(rest[at-2:])
		e := indexEntry{stat: rest[:statSize], id: rest[statSize : at-2], hasBlob: flags&flagsStage == 0}
		if flags&flagExtended != 0 {
			e.hasBlob = e.hasBlob && binary.BigEndian.Uint16(rest[at:])&flagToAdd == 0
			at += 2
		}
		drop := len(path)
		if version == 4 { // The path begins as the previous one does.
			drop = -1
			for more := true; more && at < len(rest) && drop < len(path); at++ {
				drop, more = (drop+1)<<7|int(rest[at]&0x7f), rest[at]&0x80 != 0
			}
		}
		length := bytes.IndexByte(rest[at:], 0)
		if length < 0 || drop < 0 || drop > len(path) {
			return nil, errBadIndex
		}
		path = append(path[:len(path)-drop], rest[at:at+length]...)
		if at += length + 1; version < 4 {
			at = (at + 7) &^ 7
		}
		e.path, rest = path, rest[min(at, len(rest)):]
		visit(e)
	}
	return rest, nil
}

func extension(extensions []byte, name string) []byte {
	for len(extensions) >= 8 {
		end := min(8+int(binary.BigEndian.Uint32(extensions[4:])), len(extensions))
		if string(extensions[:4]) == name {
			return extensions[8:end]
		}
		extensions = extensions[end:]
	}
	return nil
}

// eachSplitEntry visits the entries of a shared index as its own entries and bitmaps amend them.
func eachSplitEntry(content, shared, bitmaps []byte, idSize int, visit func(indexEntry)) error {
	var lists [2][]indexEntry
	for i, index := range [][]byte{content, shared} {
		if _, err := eachEntry(index, idSize, func(e indexEntry) {
			e.path = slices.Clone(e.path)
			lists[i] = append(lists[i], e)
		}); err != nil {
			return err
		}
	}
	own, base := lists[0], lists[1]
	deleted, bitmaps := readBitmap(bitmaps, len(base))
	replaced, _ := readBitmap(bitmaps, len(base))
	var merged []indexEntry
	for i, e := range base {
		if replaced[i] {
			if len(own) == 0 {
				return errBadIndex
			}
			e.stat, e.id, e.hasBlob, own = own[0].stat, own[0].id, own[0].hasBlob, own[1:]
		}
		if !deleted[i] {
			merged = append(merged, e)
		}
	}
	merged = append(own, merged...) // A lookup finds the first of equal names.
	slices.SortStableFunc(merged, func(a, b indexEntry) int { return bytes.Compare(a.path, b.path) })
	for _, e := range merged {
		visit(e)
	}
	return nil
}

// readBitmap expands the first n bits of an EWAH bitmap, and returns what follows it.
func readBitmap(data []byte, n int) (bits []bool, rest []byte) {
	bits = make([]bool, n)
	if len(data) < 12 {
		return bits, nil
	}
	end := min(8+8*int(binary.BigEndian.Uint32(data[4:])), len(data)-4)
	at, literals := 0, uint64(0)
	for words := data[8:end]; len(words) >= 8 && at < n; words = words[8:] {
		word := binary.BigEndian.Uint64(words)
		if literals > 0 {
			for i := 0; i < 64 && at < n; i, at = i+1, at+1 {
				bits[at] = word>>i&1 != 0
			}
			literals--
			continue
		}
		for run := 64 * (word >> 1 & 0xffffffff); run > 0 && at < n; run, at = run-1, at+1 {
			bits[at] = word&1 != 0
		}
		literals = word >> 33
	}
	return bits, data[end+4:]
}

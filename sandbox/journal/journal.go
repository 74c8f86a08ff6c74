// Package journal keeps the intent and the outcome of each piece of work that must not run twice.
// Entries are grouped by owner, and only an owner's latest are kept. Names must be plain file names.
package journal

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

const epochFile = ".epoch"

// Journal is a folder of entries. One entry must not be used by two goroutines at once.
type Journal struct{ Dir string }

// Entry names one piece of work.
type Entry struct{ path string }

// Entry returns the handle for a piece of work, begun or not.
func (j Journal) Entry(owner, id string) Entry { return Entry{filepath.Join(j.Dir, owner, id)} }

// Read returns all the records merged, or nil if the work never began. A torn last record is cut off.
func (e Entry) Read() (*hostv1.JournalEntry, error) {
	content, err := os.ReadFile(e.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var merged *hostv1.JournalEntry
	for reader := bytes.NewReader(content); reader.Len() > 0; {
		record, whole := &hostv1.JournalEntry{}, len(content)-reader.Len()
		if (protodelim.UnmarshalOptions{MaxSize: int64(len(content))}).UnmarshalFrom(reader, record) != nil {
			return merged, os.Truncate(e.path, int64(whole))
		}
		if merged == nil {
			merged = record
		} else {
			proto.Merge(merged, record)
		}
	}
	return merged, nil
}

// Begin writes the first record, in place of any others, and returns once it is on disk.
func (e Entry) Begin(intent *hostv1.JournalEntry) error {
	folder := filepath.Dir(e.path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := e.write(intent, os.O_CREATE|os.O_TRUNC); err != nil {
		return errors.Join(err, e.Remove())
	}
	parent, err := os.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// Append adds a record. It outlasts a killed process; after a power cut the intent alone may be left.
func (e Entry) Append(record *hostv1.JournalEntry) error { return e.write(record, os.O_APPEND) }

func (e Entry) write(record *hostv1.JournalEntry, flags int) error {
	var content bytes.Buffer
	if _, err := protodelim.MarshalTo(&content, record); err != nil {
		return err
	}
	file, err := os.OpenFile(e.path, os.O_WRONLY|flags, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(content.Bytes()); err == nil && flags&os.O_CREATE != 0 {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Written returns when the last record was added.
func (e Entry) Written() time.Time {
	if info, err := os.Stat(e.path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// Remove forgets work that had no effect.
func (e Entry) Remove() error { return os.RemoveAll(e.path) }

// Epoch returns the highest epoch recorded for an owner.
func (j Journal) Epoch(owner string) int64 {
	text, _ := os.ReadFile(filepath.Join(j.Dir, owner, epochFile))
	epoch, _ := strconv.ParseInt(string(text), 10, 64)
	return epoch
}

// SetEpoch records an owner's epoch.
func (j Journal) SetEpoch(owner string, epoch int64) error {
	if err := os.MkdirAll(filepath.Join(j.Dir, owner), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(j.Dir, owner, epochFile), strconv.AppendInt(nil, epoch, 10), 0o600)
}

// Trim deletes an owner's entries that were last written before cutoff, or have keep newer ones.
// It spares the newest few and all that are unfinished, since a resumed job asks for exactly those.
func (j Journal) Trim(owner string, keep int, cutoff time.Time) {
	const spared = 16
	files, _ := os.ReadDir(filepath.Join(j.Dir, owner))
	var infos []fs.FileInfo
	for _, file := range files {
		if info, err := file.Info(); err == nil && file.Name() != epochFile {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, info := range infos {
		if i < spared || i < keep && info.ModTime().After(cutoff) {
			continue
		}
		if entry := j.Entry(owner, info.Name()); entry.done() {
			_ = entry.Remove() // The next Trim tries again.
		}
	}
}

// done is safe beside a writer, as Read is not.
func (e Entry) done() bool {
	content, _ := os.ReadFile(e.path)
	for reader := bytes.NewReader(content); ; {
		record := &hostv1.JournalEntry{}
		if err := (protodelim.UnmarshalOptions{MaxSize: int64(len(content))}).UnmarshalFrom(reader, record); err != nil || record.Done {
			return err == nil
		}
	}
}

// Owners lists those who have entries.
func (j Journal) Owners() (owners []string) {
	folders, _ := os.ReadDir(j.Dir)
	for _, folder := range folders {
		owners = append(owners, folder.Name())
	}
	return owners
}

// Discard deletes all that is kept for an owner.
func (j Journal) Discard(owner string) error { return os.RemoveAll(filepath.Join(j.Dir, owner)) }

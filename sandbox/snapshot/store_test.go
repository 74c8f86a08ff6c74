package snapshot

import (
	"errors"
	"os"
	"testing"
	"time"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestPruneDropsTheOldestPastTheBound(t *testing.T) {
	store, now := NewStore(t.TempDir(), t.TempDir()), time.Now()
	var hashes []string
	for age, content := range []string{"spared", "newer", "older"} {
		hash, err := store.Put([]byte(content))
		used := now.Add(-time.Duration(age) * time.Hour)
		if err = errors.Join(err, os.Chtimes(store.Path(hash), used, used)); err != nil {
			t.Fatal(err)
		}
		hashes = append(hashes, hash)
	}
	for _, bound := range []struct{ bytes, kept int }{{16, 3}, {15, 2}, {0, 1}} {
		store.Prune(time.Time{}, now.Add(-time.Minute), int64(bound.bytes))
		for i, hash := range hashes {
			if _, err := store.Size(hash); (err == nil) != (i < bound.kept) {
				t.Errorf("with room for %d bytes, content %d: %v", bound.bytes, i, err)
			}
		}
	}
}

func TestDamagedContentCountsAsMissingUntilStoredAgain(t *testing.T) {
	store := NewStore(t.TempDir(), t.TempDir())
	hash, err := store.Put([]byte("whole"))
	if err = errors.Join(err, os.Truncate(store.Path(hash), 0)); err != nil {
		t.Fatal(err)
	}
	version := &coveyv1.FileVersion{Hash: hash}
	if _, err := store.Read(version); !errors.Is(err, ErrMissing) {
		t.Fatal("got", err)
	}
	_, _ = store.Put([]byte("whole"))
	if content, err := store.Read(version); string(content) != "whole" {
		t.Fatal("got", content, err)
	}
}

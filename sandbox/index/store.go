package index

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

const (
	formatVersion = 1
	shardSuffix   = ".shard"
)

// A store is a folder of shards. Each is named for the format's version and its own checksum, so
// nothing need be synced: what a crash tore, or another version wrote, is dropped and made again.
type store string

func nameOf(data []byte) string {
	return fmt.Sprintf("v%d-%016x%s", formatVersion, xxhash.Sum64(data), shardSuffix)
}

func (dir store) path(name string) string { return filepath.Join(string(dir), name) }

func (dir store) load() []*shard {
	var shards []*shard
	entries, _ := os.ReadDir(string(dir)) // No folder is an empty store.
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasSuffix(name, shardSuffix) {
			continue
		}
		data, err := mapFile(dir.path(name))
		if err == nil && nameOf(data) == name {
			shards = append(shards, shardOf(data, name))
			continue
		}
		_, _ = unix.Munmap(data), os.Remove(dir.path(name))
	}
	return shards
}

// save returns a shard that does not refer to data.
func (dir store) save(data []byte) *shard {
	name := nameOf(data)
	if dir.write(name, data) == nil {
		if mapped, err := mapFile(dir.path(name)); err == nil {
			return shardOf(mapped, name)
		}
	}
	return shardOf(slices.Clone(data), "")
}

// write goes by way of a rename, since a file of the same name may be mapped.
func (dir store) write(name string, data []byte) error {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(string(dir), "new-*"+shardSuffix)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), dir.path(name))
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

func (dir store) remove(s *shard) {
	if s.name != "" {
		_ = os.Remove(dir.path(s.name)) // One that stays is dropped again after the next load.
	}
	s.unmap()
}

func (s *shard) unmap() {
	if s.name != "" {
		_ = unix.Munmap(s.data)
	}
}

func mapFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
}

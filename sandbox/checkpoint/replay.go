package checkpoint

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// Replay puts the files of some records into a layer, and returns their journal entries in order.
func (l Log) Replay(ctx context.Context, first, last int64, into layer.Editor) (journal []*hostv1.Journalled, err error) {
	for number := first; number <= last && err == nil; number++ {
		err = l.read(ctx, number, func(head *hostv1.Checkpoint, body *bufio.Reader) error {
			journal = append(journal, head.Journal...)
			return entries(body, func(header *tar.Header, content io.Reader) error {
				if name, isFile := strings.CutPrefix(header.Name, filesFolder); isFile {
					return restore(into, name, header, content)
				}
				return nil
			})
		})
	}
	return journal, err
}

func restore(into layer.Editor, name string, header *tar.Header, content io.Reader) error {
	mode := fs.FileMode(header.Mode).Perm() //nolint:gosec // Only the permissions are kept.
	switch header.Typeflag {
	case tar.TypeChar:
		return into.Delete(name)
	case tar.TypeDir:
		return into.Folder(name, mode)
	case tar.TypeSymlink:
		return into.Put(name, func(path string) error { return os.Symlink(header.Linkname, path) })
	}
	return into.Put(name, func(path string) error {
		if err := layer.WriteFile(path, content, mode); err != nil {
			return err
		}
		return os.Chtimes(path, header.ModTime, header.ModTime) // Git and build tools go by it.
	})
}

// Recover brings snapshots back into a store, looking from a record backwards until it has them all.
func (l Log) Recover(ctx context.Context, last int64, store *snapshot.Store, hashes []string) (err error) {
	wanted := map[string]bool{}
	for _, hash := range slices.DeleteFunc(hashes, store.Keep) {
		wanted[hash] = true
	}
	for number := last; number > 0 && len(wanted) > 0 && err == nil; number-- {
		err = l.read(ctx, number, func(_ *hostv1.Checkpoint, body *bufio.Reader) error {
			return entries(body, func(header *tar.Header, content io.Reader) error {
				hash, isContent := strings.CutPrefix(header.Name, contentsFolder)
				if !isContent {
					return io.EOF
				} else if !wanted[hash] {
					return nil
				}
				delete(wanted, hash)
				stored, err := store.PutReader(content, header.Size)
				if err == nil && stored != hash {
					return errors.New("a snapshot in the bucket is damaged")
				}
				return err
			})
		})
	}
	return err
}

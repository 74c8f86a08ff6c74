package checkpoint

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/sandbox/snapshot"
	"github.com/covey-dev/covey/sandbox/view"
)

const (
	// MaxFile is the size of the largest file that a checkpoint holds.
	MaxFile = 1 << 30

	contentsFolder, filesFolder = "contents/", "files/"
)

// Body is what a record holds besides its head.
type Body struct {
	// Contents are the hashes of snapshots in Store.
	Contents []string
	Store    *snapshot.Store
	// Paths, sorted, are stored as View shows them: as a file, a link, a folder or nothing.
	Paths []string
	View  *view.View

	// Skipped is set to the files that were too large or could not be read.
	Skipped []string
}

// Changed returns, sorted, the paths that differ between two surveys of a view.
func Changed(before, now view.Survey) (paths []string) {
	for name, stamp := range now {
		if !before[name].Proves(stamp) {
			paths = append(paths, name)
		}
	}
	for name := range before {
		if _, still := now[name]; !still {
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	return paths
}

func (b *Body) write(archive *tar.Writer) error {
	for _, hash := range b.Contents {
		file, err := b.Store.Open(hash)
		if errors.Is(err, snapshot.ErrMissing) {
			continue // Undo says so, if it is ever needed.
		} else if err != nil {
			return err
		}
		if err := writeFile(archive, contentsFolder+hash, file); err != nil {
			return err
		}
	}
	if len(b.Paths) == 0 {
		return nil
	}
	top, err := os.OpenRoot(b.View.Top()) // A background job may swap a folder for a link at any moment.
	if err != nil {
		return err
	}
	defer top.Close()
	for _, name := range b.Paths {
		if err := b.writePath(archive, top, name); err != nil {
			return err
		}
	}
	return nil
}

func (b *Body) writePath(archive *tar.Writer, top *os.Root, name string) error {
	header := &tar.Header{Name: filesFolder + name}
	node, err := b.View.Files().Find(name)
	switch {
	case err != nil:
	case node.Path == "":
		header.Typeflag = tar.TypeChar // A whiteout.
	case node.IsFolder():
		header.Typeflag, header.Mode = tar.TypeDir, int64(node.Stat.Mode&0o777)
	case node.Stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = top.Readlink(name)
	default:
		var file *os.File
		if file, err = top.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
			if err = writeFile(archive, header.Name, file); !errors.Is(err, errUnfit) {
				return err
			}
		}
	}
	if err == nil {
		return archive.WriteHeader(header)
	}
	if !errors.Is(err, fs.ErrNotExist) { // The next survey sees that it has gone.
		b.Skipped = append(b.Skipped, name)
	}
	return nil
}

var errUnfit = errors.New("not a plain file of a size that a checkpoint holds")

// writeFile closes the file. One that shrinks meanwhile is padded, and the next survey sees the change.
func writeFile(archive *tar.Writer, name string, file *os.File) error {
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > MaxFile {
		return errUnfit
	}
	header := &tar.Header{Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(archive, io.MultiReader(file, zeros{}), info.Size())
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Within keeps the paths that are among, or lie within, some top-most ones.
func Within(paths, tops []string) []string {
	isTop := map[string]bool{}
	for _, top := range tops {
		isTop[top] = true
	}
	return slices.DeleteFunc(paths, func(name string) bool {
		return !slices.ContainsFunc(append(layer.Parents(name), name), func(path string) bool { return isTop[path] })
	})
}

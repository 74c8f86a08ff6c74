// Package layer reads and makes folders that stack as the layers of an overlay mount do, without
// mounting anything. Paths are relative to the top of a layer, and no link on them is followed.
package layer

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

// Stack is a list of folders, the topmost first. Anything in one that is not a file, a link or a
// folder is a whiteout: it hides what lies below. A plain folder is a stack of one.
type Stack []string

// Node is what a stack shows at one path. The zero Node is nothing.
type Node struct {
	// Path is where the topmost layer that has it keeps it.
	Path string
	Stat unix.Stat_t
	// Folders holds, for a folder, the stack of its contents.
	Folders Stack
}

// IsFile reports whether the node is a file or a link.
func (n Node) IsFile() bool { return n.Path != "" && !n.IsFolder() }

// IsFolder reports whether the node is a folder.
func (n Node) IsFolder() bool { return len(n.Folders) > 0 }

// Find returns what the stack shows at a path.
func (s Stack) Find(name string) (Node, error) {
	for _, parent := range Parents(name) {
		node, err := s.child(path.Base(parent))
		if !node.IsFolder() {
			return Node{}, err
		}
		s = node.Folders
	}
	return s.child(path.Base(name))
}

// Finder returns a Find that remembers folders, for many paths in a stack that does not change.
func (s Stack) Finder() (find func(name string) (Node, error)) {
	folders := map[string]Stack{".": s}
	return func(name string) (Node, error) {
		parent := path.Dir(name)
		if _, known := folders[parent]; !known {
			node, err := find(parent)
			if err != nil {
				return Node{}, err
			}
			folders[parent] = node.Folders
		}
		return folders[parent].child(path.Base(name))
	}
}

func (s Stack) child(name string) (Node, error) {
	var node Node
	for i, folder := range s {
		found := Node{Path: folder + "/" + name}
		if err := unix.Lstat(found.Path, &found.Stat); errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return Node{}, &fs.PathError{Op: "lstat", Path: found.Path, Err: err}
		}
		kind := found.Stat.Mode & unix.S_IFMT
		if node.Path == "" && (kind == unix.S_IFDIR || kind == unix.S_IFREG || kind == unix.S_IFLNK) {
			node = found
		}
		if kind != unix.S_IFDIR {
			break
		}
		node.Folders = append(node.Folders, found.Path)
		if i < len(s)-1 && isOpaque(found.Path) {
			break
		}
	}
	return node, nil
}

// isOpaque reports whether the kernel marked a folder as made anew, so that it hides those below.
func isOpaque(folder string) bool {
	var value [1]byte
	n, err := unix.Lgetxattr(folder, "user.overlay.opaque", value[:])
	return err == nil && n == 1 && value[0] == 'y'
}

// names returns, sorted, the names in the top folder of any layer, whiteouts included.
func (s Stack) names() ([]string, error) {
	var all []string
	for _, folder := range s {
		entries, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			all = append(all, entry.Name())
		}
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// Walk visits all that the stack shows, each folder before its contents, which it enters only if
// visit returns true.
func (s Stack) Walk(visit func(name string, node Node) bool) error { return s.walk("", visit) }

func (s Stack) walk(prefix string, visit func(string, Node) bool) error {
	names, err := s.names()
	if err != nil {
		return err
	}
	for _, name := range names {
		node, err := s.child(name)
		if node.Path != "" && visit(prefix+name, node) && node.IsFolder() {
			err = node.Folders.walk(prefix+name+"/", visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// FilesIn returns the files and links below a path; none unless it is a folder.
func (s Stack) FilesIn(folder string) (files []string, err error) {
	node, err := s.Find(folder)
	if err != nil {
		return nil, err
	}
	err = node.Folders.walk(folder+"/", func(name string, node Node) bool {
		if node.IsFile() {
			files = append(files, name)
		}
		return true
	})
	return files, err
}

// Save stores the file or link at a path, and returns nil if there is none.
func (s Stack) Save(store *snapshot.Store, name string) (*coveyv1.FileVersion, error) {
	node, err := s.Find(name)
	if !node.IsFile() {
		return nil, err
	}
	return store.PutFile(node.Path)
}

// Parents returns the folders on the way to a path, the outermost first.
func Parents(name string) (parents []string) {
	for i := range len(name) {
		if name[i] == '/' {
			parents = append(parents, name[:i])
		}
	}
	return parents
}

// Within reports whether name is folder or lies below it.
func Within(name, folder string) bool {
	n := len(folder)
	return len(name) >= n && name[:n] == folder && (len(name) == n || name[n] == '/')
}

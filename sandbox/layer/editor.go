package layer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// An Editor changes what a layer shows, whatever each path holds now. The layer must not be mounted.
// No link in it is followed.
type Editor struct {
	Top string
	// Below is what Top is laid over: nothing, if it is a whole tree.
	Below Stack
}

// Put has create make a file or link at a real path that is free.
func (e Editor) Put(name string, create func(path string) error) error {
	if err := e.free(name); err != nil {
		return err
	}
	return create(filepath.Join(e.Top, name))
}

// Folder makes a path a folder, which is empty unless it was one already. Its owner keeps all rights.
func (e Editor) Folder(name string, mode fs.FileMode) error {
	if err := e.folders(name + "/"); err != nil {
		return err
	}
	return os.Chmod(filepath.Join(e.Top, name), mode|0o700)
}

// Delete makes a path show nothing.
func (e Editor) Delete(name string) error {
	if node, err := append(Stack{e.Top}, e.Below...).Find(name); node.Path == "" {
		return err
	}
	if err := e.free(name); err != nil {
		return err
	}
	if node, err := e.Below.Find(name); node.Path == "" {
		return err
	}
	return Hide(e.Top, name)
}

func (e Editor) free(name string) error {
	if err := e.folders(name); err != nil {
		return err
	}
	return Remove(filepath.Join(e.Top, name))
}

// folders makes each folder on the way to a path.
func (e Editor) folders(name string) error {
	if plain := strings.TrimSuffix(name, "/"); !filepath.IsLocal(plain) || plain == "." || path.Clean(plain) != plain {
		return fmt.Errorf("%q is not a path within the project", name)
	}
	for _, parent := range Parents(name) {
		folder := filepath.Join(e.Top, parent)
		info, err := os.Lstat(folder)
		if err == nil && info.IsDir() {
			continue
		}
		covered := os.Remove(folder) == nil // A file or a whiteout.
		if err := os.Mkdir(folder, 0o755); err != nil {
			return err
		}
		if covered {
			below, findErr := e.Below.Find(parent)
			hidden, listErr := below.Folders.names()
			if err := errors.Join(findErr, listErr, Hide(folder, hidden...)); err != nil {
				return err
			}
		}
	}
	return nil
}

// WriteFile makes a new file with exactly these permissions.
func WriteFile(path string, content io.Reader, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

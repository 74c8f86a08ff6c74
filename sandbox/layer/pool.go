package layer

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Pool is a folder of immutable layers. A layer is there whole or not at all.
type Pool struct {
	Dir string
	// Temp is a folder on the same file system, for layers being made or deleted.
	Temp string
}

// Stack returns the folders of named layers.
func (p Pool) Stack(names ...string) Stack {
	stack := make(Stack, len(names))
	for i, name := range names {
		stack[i] = filepath.Join(p.Dir, name)
	}
	return stack
}

// Make fills and adds a layer, unless the pool has one of that name.
func (p Pool) Make(name string, fill func(folder string) error) error {
	target := filepath.Join(p.Dir, name)
	if _, err := os.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(os.MkdirAll(p.Dir, 0o700), os.MkdirAll(p.Temp, 0o700)); err != nil {
		return err
	}
	folder, err := os.MkdirTemp(p.Temp, "layer")
	if err != nil {
		return err
	}
	if err = errors.Join(os.Chmod(folder, 0o755), fill(folder)); err == nil {
		err = os.Rename(folder, target)
	}
	if err != nil {
		_ = Remove(folder)
	}
	if errors.Is(err, fs.ErrExist) {
		if _, madeMeanwhile := os.Lstat(target); madeMeanwhile == nil {
			return nil
		}
	}
	return err
}

// Trash moves a folder into Temp at once, and returns the function that then deletes it.
func (p Pool) Trash(folder string) (remove func()) {
	_ = os.MkdirAll(p.Temp, 0o700)
	bin, err := os.MkdirTemp(p.Temp, "trash")
	if err != nil { // The disk is full.
		_ = Remove(folder)
		return func() {}
	}
	_ = os.Rename(folder, filepath.Join(bin, "folder"))
	return func() { _ = Remove(bin) }
}

package layer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// linkFrom is the size from which a file that may be shared is linked rather than copied.
	linkFrom = 16 << 10
	// writeBehindFrom is the number of files from which a copy goes to disk while it is made.
	writeBehindFrom = 20_000
)

// Copy copies files from one folder to another, with their modes and times, on every core.
type Copy struct {
	From, To string
	// MayShare says which files may be hard links to their source, and so show its later edits.
	MayShare func(name string) bool
	// Copied is called, concurrently, with the status that paths[i] had just before it was read.
	Copied func(i int, stat *unix.Stat_t)

	noClones atomic.Bool
}

// Run copies files and links and makes folders, without their contents. It skips what has vanished,
// is special or cannot be read. It is fastest when the files of a folder are adjacent.
func (c *Copy) Run(ctx context.Context, paths []string) error {
	source, err := os.OpenRoot(c.From) // Even a folder swapped for a link cannot lead outside.
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(c.To, 0o755); err != nil {
		return err
	}
	if len(paths) >= writeBehindFrom {
		defer writeBehind(c.To)()
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for next := 0; next < len(paths) && groupCtx.Err() == nil; {
		first, folder := next, path.Dir(paths[next])
		for next < len(paths) && next-first < 1024 && path.Dir(paths[next]) == folder {
			next++
		}
		batch := paths[first:next]
		group.Go(func() error { return c.copyBatch(source, folder, first, batch) })
	}
	return errors.Join(group.Wait(), ctx.Err())
}

func skippable(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ELOOP)
}

func (c *Copy) copyBatch(source *os.Root, folder string, first int, batch []string) error {
	from, err := source.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if _, fromKernel := errors.AsType[unix.Errno](err); skippable(err) || err != nil && !fromKernel {
		return nil // The folder is gone, is closed to us, or is a link that leads outside.
	} else if err != nil {
		return err
	}
	defer from.Close()
	if err := c.makeFolder(folder); err != nil {
		return err
	}
	to, err := os.Open(filepath.Join(c.To, folder))
	if err != nil {
		return err
	}
	defer to.Close()
	fromFD, toFD := int(from.Fd()), int(to.Fd())
	for i, name := range batch {
		var stat unix.Stat_t
		err := unix.Fstatat(fromFD, path.Base(name), &stat, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil {
			err = c.copyOne(fromFD, toFD, name, &stat)
		}
		if err != nil && !skippable(err) {
			return &fs.PathError{Op: "copy", Path: filepath.Join(c.From, name), Err: err}
		}
		if err == nil && c.Copied != nil {
			c.Copied(first+i, &stat)
		}
	}
	return nil
}

func (c *Copy) copyOne(from, to int, name string, stat *unix.Stat_t) error {
	base := path.Base(name)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return c.makeFolder(name)
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(from, base, target)
		if err == nil {
			err = unix.Symlinkat(string(target[:n]), to, base)
		}
		if err != nil {
			return err
		}
	case unix.S_IFREG:
		if c.MayShare != nil && stat.Size >= linkFrom && c.MayShare(name) && unix.Linkat(from, base, to, base, 0) == nil {
			return nil
		}
		if err := c.copyFile(from, to, base, stat); err != nil {
			return err
		}
	default:
		return unix.ENOENT
	}
	// Git and build tools tell by the time that a file is the one they know.
	return unix.UtimesNanoAt(to, base, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

func (c *Copy) makeFolder(name string) error {
	if name == "." {
		return nil
	}
	target := filepath.Join(c.To, name)
	err := unix.Mkdir(target, 0o755)
	if errors.Is(err, unix.ENOENT) {
		if err = c.makeFolder(path.Dir(name)); err == nil {
			err = unix.Mkdir(target, 0o755)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	if info, statErr := os.Lstat(filepath.Join(c.From, name)); err == nil && statErr == nil {
		return os.Chmod(target, info.Mode().Perm()|0o700)
	}
	return err
}

// withFiles opens a file, makes its empty copy, and calls fill with the two.
func withFiles(from, to int, name string, stat *unix.Stat_t, fill func(in, out int) error) error {
	in, err := unix.Openat(from, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(in)
	out, err := unix.Openat(to, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(in, out), unix.Fchmod(out, uint32(stat.Mode&0o7777)), unix.Close(out)) //nolint:unconvert // 16 bits on macOS
}

// Hide puts whiteouts in a layer, but none where it already has a file at or above the path. A pipe
// stands in where the device that the kernel wants cannot be made; see CanMount.
func Hide(layer string, names ...string) error {
	for _, name := range names {
		if err := hide(layer, name); err != nil {
			return err
		}
	}
	return nil
}

func hide(layer, name string) error {
	for _, parent := range Parents(name) {
		if node, err := (Stack{layer}).Find(parent); err != nil || node.IsFile() {
			return err
		}
	}
	target := filepath.Join(layer, name)
	err := os.MkdirAll(filepath.Dir(target), 0o755)
	if err == nil && unix.Mknod(target, unix.S_IFCHR, 0) != nil {
		err = unix.Mkfifo(target, 0o600)
	}
	if errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	return err
}

// Flatten makes a plain folder of what a stack shows.
func (s Stack) Flatten(ctx context.Context, to string) error {
	byLayer := map[string][]string{}
	err := s.Walk(func(name string, node Node) bool {
		layer := node.Path[:len(node.Path)-len(name)]
		byLayer[layer] = append(byLayer[layer], name)
		return true
	})
	for layer, paths := range byLayer {
		if err == nil {
			err = (&Copy{From: layer, To: to}).Run(ctx, paths)
		}
	}
	return errors.Join(err, os.MkdirAll(to, 0o755))
}

// Remove deletes a tree, folders that were made read-only included.
func Remove(folder string) error {
	if os.RemoveAll(folder) == nil {
		return nil
	}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(folder)
}

// Size returns the disk space that a tree takes.
func Size(folder string) (bytes int64) {
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) == nil {
			bytes += stat.Blocks * 512
		}
		return nil
	})
	return bytes
}

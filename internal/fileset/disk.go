package fileset

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// linkError says that a folder of a path is a link.
type linkError struct{ link string }

func (e *linkError) Error() string { return e.link + " is a link, not a folder" }

// at calls do with the open folder that holds path, and path's last name. It opens one folder at
// a time and follows no link, so a process that swaps a folder for a link cannot lead it astray.
func at(path string, do func(folder int, name string) error) error {
	const flags = passThrough | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	folder, err := unix.Open("/", flags, 0)
	if err != nil {
		return err
	}
	defer func() { unix.Close(folder) }()
	names := strings.Split(path, "/")
	for i := 1; i < len(names)-1; i++ {
		next, err := unix.Openat(folder, names[i], flags, 0)
		if err != nil {
			if _, notLink := readLink(folder, names[i]); notLink == nil {
				return &linkError{strings.Join(names[:i+1], "/")}
			}
			return err
		}
		unix.Close(folder)
		folder = next
	}
	return do(folder, names[len(names)-1])
}

func rename(from, to string) error {
	return at(from, func(fromFolder int, fromName string) error {
		return at(to, func(toFolder int, toName string) error {
			return unix.Renameat(fromFolder, fromName, toFolder, toName)
		})
	})
}

func removeFile(path string) error {
	return at(path, func(folder int, name string) error { return unix.Unlinkat(folder, name, 0) })
}

func removeFolder(path string) error {
	return at(path, func(folder int, name string) error { return unix.Unlinkat(folder, name, unix.AT_REMOVEDIR) })
}

func makeFolder(path string, mode uint32) error {
	return at(path, func(folder int, name string) error { return unix.Mkdirat(folder, name, mode) })
}

func lstat(path string) (stat unix.Stat_t, err error) {
	err = at(path, func(folder int, name string) error {
		return unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	})
	return stat, err
}

func versionOf(path string) (version *coveyv1.FileVersion, err error) {
	err = at(path, func(folder int, name string) error {
		version, err = versionAt(folder, name)
		return err
	})
	return version, err
}

// list returns the paths of a folder's entries.
func list(path string) (entries []string, err error) {
	err = at(path, func(folder int, name string) error {
		file, err := openFile(folder, name, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer file.Close()
		entries, err = file.Readdirnames(0)
		return err
	})
	for i, name := range entries {
		entries[i] = filepath.Join(path, name)
	}
	return entries, err
}

// load returns the content of a file, or the target of a link.
func load(path string, version *coveyv1.FileVersion) (content []byte, err error) {
	err = at(path, func(folder int, name string) error {
		if isLink(version) {
			content, err = readLink(folder, name)
			return err
		}
		file, err := openFile(folder, name, unix.O_RDONLY|unix.O_NONBLOCK)
		if err != nil {
			return err
		}
		defer file.Close()
		content, err = io.ReadAll(file)
		return err
	})
	return content, err
}

// create makes a file or link at temp that is ready to be renamed over path once flushes have ended.
func create(temp, path string, version *coveyv1.FileVersion, content io.Reader, flushes *errgroup.Group) error {
	old, err := lstat(path)
	replaces := err == nil && old.Mode&unix.S_IFMT == unix.S_IFREG
	return at(temp, func(folder int, name string) error {
		if isLink(version) {
			target, err := io.ReadAll(content)
			if err != nil {
				return err
			}
			if Hash(target) != version.GetHash() {
				return errWrongContent
			}
			return unix.Symlinkat(string(target), folder, name)
		}
		file, err := openFile(folder, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		if replaces {
			// Only root can give a file away, but anyone can keep a group that they are in.
			_ = file.Chown(-1, int(old.Gid))
			_ = file.Chown(int(old.Uid), -1)
		}
		if err == nil {
			err = checkHash(file, version)
		}
		if err = errors.Join(err, unix.Fchmod(int(file.Fd()), version.GetMode()&^unix.S_IFMT)); err != nil || !replaces {
			return errors.Join(err, file.Close())
		}
		flushes.Go(func() error { // Without this, a power cut could leave neither version.
			if err := errors.Join(unix.Fsync(int(file.Fd())), file.Close()); err != nil {
				return &os.PathError{Op: "write", Path: path, Err: err}
			}
			return nil
		})
		return nil
	})
}

var errWrongContent = errors.New("the content does not match its hash")

func checkHash(written *os.File, version *coveyv1.FileVersion) error {
	size, err := written.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	hash, err := HashReader(io.NewSectionReader(written, 0, size), size)
	if err == nil && hash != version.GetHash() {
		return errWrongContent
	}
	return err
}

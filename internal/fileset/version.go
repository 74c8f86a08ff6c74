// Package fileset names versions of files by hash, and changes a set of files all at once.
package fileset

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ErrSpecial says that a path is a pipe, a socket or a device.
var ErrSpecial = errors.New("not a regular file")

// Hash returns git's blob id of content.
func Hash(content []byte) string {
	digest := newDigest(int64(len(content)))
	digest.Write(content)
	return hex.EncodeToString(digest.Sum(nil))
}

// HashReader returns git's blob id of the first size bytes of r.
func HashReader(r io.Reader, size int64) (string, error) {
	digest := newDigest(size)
	if _, err := io.Copy(digest, io.LimitReader(r, size)); err != nil {
		return "", err
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

func newDigest(size int64) hash.Hash {
	digest := sha1.New()
	fmt.Fprintf(digest, "blob %d\x00", size)
	return digest
}

// Version describes the file or link at path, without following that link. It is nil if there is
// nothing there, or a folder.
func Version(path string) (*coveyv1.FileVersion, error) {
	version, err := versionAt(unix.AT_FDCWD, path)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return version, nil
}

// Same reports whether two versions agree in content and mode. Nil is the same as nil only.
func Same(a, b *coveyv1.FileVersion) bool {
	return a.GetHash() == b.GetHash() && a.GetMode() == b.GetMode()
}

func versionAt(folder int, name string) (*coveyv1.FileVersion, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW); isMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	version := &coveyv1.FileVersion{Mode: uint32(stat.Mode)} //nolint:unconvert // 16 bits on macOS
	switch version.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return nil, nil
	case unix.S_IFLNK:
		target, err := readLink(folder, name)
		version.Hash = Hash(target)
		return version, err
	case unix.S_IFREG:
		file, err := openFile(folder, name, unix.O_RDONLY|unix.O_NONBLOCK)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		version.Hash, err = HashReader(file, stat.Size)
		return version, err
	default:
		return nil, ErrSpecial
	}
}

func isLink(version *coveyv1.FileVersion) bool { return version.GetMode()&unix.S_IFMT == unix.S_IFLNK }

func isMissing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

func readLink(folder int, name string) ([]byte, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(folder, name, target)
	return target[:max(n, 0)], err
}

func openFile(folder int, name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(folder, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

package tree

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// An Entry is one listed file.
type Entry struct {
	Path string
	Status
	// Tracked says that the file is in its repository's index.
	Tracked bool
	// Blob is the file's object id in that index, in hex, if git would take the file for unchanged
	// without reading it. Filters and line-end conversion make a blob differ from the bytes on disk.
	Blob string
	// Repository is the path of the submodule or nested clone that holds the file, or "".
	Repository string
}

// Status is what lstat says of a file.
type Status struct {
	Size         int64
	Mtime, Ctime int64 // Nanoseconds since 1970.
	Inode        uint64
	Mode         fs.FileMode // The type and the permissions.
	// Racy says that the file had changed so recently when this was read that it could change again
	// and keep the same times. An equal Status proves equal content only if it is not Racy.
	Racy   bool
	linked bool // The file has other names.
}

// StatusOf converts the result of a stat call that was made no earlier than now.
func StatusOf(st *unix.Stat_t, now time.Time) Status {
	s := Status{
		Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), Inode: st.Ino,
		Mode: fs.FileMode(st.Mode) & fs.ModePerm, linked: st.Nlink > 1,
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFLNK:
		s.Mode |= fs.ModeSymlink
	case unix.S_IFDIR:
		s.Mode |= fs.ModeDir
	default:
		s.Mode |= fs.ModeIrregular
	}
	// File times advance by the kernel's tick, or by up to two seconds where they have no fraction.
	tick := 20 * time.Millisecond
	if st.Ctim.Nsec == 0 {
		tick += 2 * time.Second
	}
	s.Racy = now.Sub(time.Unix(0, s.Ctime)).Abs() < tick
	return s
}

// proves reports whether a file that had status s and now has status later is unchanged.
func (s Status) proves(later Status) bool {
	later.Racy = false
	return s == later
}

package index

import (
	"bytes"
	"encoding/binary"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/sandbox/tree"
)

const (
	// maxFileSize is the size past which a file is not read, and is a candidate for every search.
	maxFileSize = 256 << 20
	chunkSize   = 64 << 10
	// maxLiteral is the longest text that is looked for in one piece; chunks overlap by as much.
	maxLiteral = 128
	// caseBit, once set in every byte, makes ASCII letters equal in either case.
	caseBit = 0x20
)

var chunks = sync.Pool{New: func() any { return new([maxLiteral + chunkSize]byte) }}

// keyOf identifies one version of a file. It is never zero.
func keyOf(path string, s tree.Status) uint64 {
	b := make([]byte, 0, 256)
	for _, n := range [...]uint64{uint64(s.Size), uint64(s.Mtime), uint64(s.Ctime), s.Inode} {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return xxhash.Sum64(append(b, path...)) | 1
}

// readText passes what ripgrep would search of a file, which is all before the first NUL, to visit
// in overlapping chunks until it returns false. ok is false if the chunks may not be that text.
func readText(path string, visit func(chunk []byte) bool) (status tree.Status, ok bool) {
	now := time.Now()
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return status, false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return status, false
	}
	if status = tree.StatusOf(&st, now); !status.Mode.IsRegular() || status.Size > maxFileSize {
		return status, false
	}
	buffer := chunks.Get().(*[maxLiteral + chunkSize]byte)
	defer chunks.Put(buffer)
	for kept, done := 0, int64(0); done < status.Size; {
		n, err := unix.Read(fd, buffer[kept:kept+chunkSize])
		chunk := buffer[:kept+max(n, 0)]
		if err != nil || n == 0 || done == 0 && isUTF16(chunk) {
			return status, false
		}
		chunk, _, isBinary := bytes.Cut(chunk, []byte{0})
		if !visit(chunk) || isBinary {
			break
		}
		kept, done = copy(buffer[:], chunk[max(len(chunk)-maxLiteral, 0):]), done+int64(n)
	}
	return status, true
}

// isUTF16 reports whether ripgrep would convert the text before searching it.
func isUTF16(start []byte) bool {
	return bytes.HasPrefix(start, []byte{0xff, 0xfe}) || bytes.HasPrefix(start, []byte{0xfe, 0xff})
}

// foldsOddly reports whether text holds the Kelvin sign or the long s, the only characters beyond
// ASCII that match an ASCII letter when case is ignored.
func foldsOddly(text []byte) bool {
	return bytes.Contains(text, []byte("\u212a")) || bytes.Contains(text, []byte("\u017f"))
}

// fold writes text into out with caseBit set.
func fold(out, text []byte) []byte {
	out = append(out[:0], text...)
	rest := out
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, binary.LittleEndian.Uint64(rest)|caseBit*0x0101010101010101)
	}
	for i := range rest {
		rest[i] |= caseBit
	}
	return out
}

package snapshot

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Quote returns a path as it is if it is plain text, and otherwise quoted as git does.
func Quote(path string) string {
	if utf8.ValidString(path) && !strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) || r == '"' || r == '\\' }) {
		return path
	}
	quoted := []byte{'"'}
	for _, b := range []byte(path) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + `"`
}

// writeBinary writes a version whole, as the body of a binary patch.
func (s *Store) writeBinary(w io.Writer, version *coveyv1.FileVersion) error {
	content, size := io.Reader(strings.NewReader("")), int64(0)
	if version != nil {
		file, err := s.Open(version.Hash)
		if err != nil {
			return err
		}
		defer file.Close()
		if size, err = s.Size(version.Hash); err != nil {
			return err
		}
		content = file
	}
	lines := &base85Lines{out: bufio.NewWriter(w)}
	fmt.Fprintf(lines.out, "GIT binary patch\nliteral %d\n", size)
	deflate, _ := zlib.NewWriterLevel(lines, zlib.BestSpeed)
	_, err := io.Copy(deflate, content)
	err = errors.Join(err, deflate.Close())
	if len(lines.line) > 0 {
		lines.endLine()
	}
	fmt.Fprintln(lines.out)
	return errors.Join(err, lines.out.Flush())
}

const (
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	lineLengths  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// base85Lines encodes bytes in git's lines, each of which begins with a letter for its length.
type base85Lines struct {
	out  *bufio.Writer // Keeps the first error for Flush.
	line []byte
}

func (l *base85Lines) Write(p []byte) (int, error) {
	for _, b := range p {
		if l.line = append(l.line, b); len(l.line) == len(lineLengths) {
			l.endLine()
		}
	}
	return len(p), nil
}

func (l *base85Lines) endLine() {
	text := append(l.out.AvailableBuffer(), lineLengths[len(l.line)-1])
	for rest := append(l.line, 0, 0, 0); len(rest) >= 4; rest = rest[4:] {
		word := binary.BigEndian.Uint32(rest)
		for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
			text = append(text, base85Digits[word/unit%85])
		}
	}
	_, _ = l.out.Write(append(text, '\n'))
	l.line = l.line[:0]
}

package snapshot

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"golang.org/x/sys/unix"

	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// MaxText is the size of the largest file that is compared and merged line by line.
const MaxText = 16 << 20

// Net folds changes, oldest first, into one for each path that ends up different, sorted by path.
func Net(changes []*coveyv1.FileChange) []*coveyv1.FileChange {
	byPath := map[string]*coveyv1.FileChange{}
	for _, c := range changes {
		if byPath[string(c.Path)] == nil {
			byPath[string(c.Path)] = &coveyv1.FileChange{Path: c.Path, Before: c.Before}
		}
		byPath[string(c.Path)].After = c.After
	}
	maps.DeleteFunc(byPath, func(_ string, c *coveyv1.FileChange) bool { return fileset.Same(c.Before, c.After) })
	return slices.SortedFunc(maps.Values(byPath), func(a, b *coveyv1.FileChange) int { return bytes.Compare(a.Path, b.Path) })
}

// IsLink reports whether a version is a symbolic link.
func IsLink(version *coveyv1.FileVersion) bool { return version.GetMode()&unix.S_IFMT == unix.S_IFLNK }

// Text returns a version's content, unless it is binary or longer than MaxText.
func (s *Store) Text(version *coveyv1.FileVersion) (text string, ok bool, err error) {
	if version != nil {
		if size, err := s.Size(version.Hash); err != nil || size > MaxText {
			return "", false, err
		}
	}
	content, err := s.Read(version)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return "", false, err
	}
	return string(content), true, nil
}

// Patch writes changes in the form that `git apply` takes.
func (s *Store) Patch(w io.Writer, changes []*coveyv1.FileChange) error {
	return s.diff(w, changes, true)
}

// Summary is a diff for reading: valid UTF-8, without binary content, and cut after limit bytes.
func (s *Store) Summary(changes []*coveyv1.FileChange, limit int) string {
	out := &boundedWriter{room: limit}
	if err := s.diff(out, changes, false); err != nil {
		fmt.Fprintf(&out.text, "\n[%v]\n", err)
	}
	return strings.ToValidUTF8(out.text.String(), "\uFFFD")
}

type boundedWriter struct {
	text strings.Builder
	room int
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	n, _ := w.text.Write(p[:min(len(p), w.room)])
	if w.room -= n; n < len(p) {
		return n, errors.New("the rest of the diff is left out")
	}
	return n, nil
}

func (s *Store) diff(w io.Writer, changes []*coveyv1.FileChange, binary bool) error {
	for _, c := range Net(changes) {
		steps := [][2]*coveyv1.FileVersion{{c.Before, c.After}}
		if c.Before != nil && c.After != nil && IsLink(c.Before) != IsLink(c.After) {
			steps = [][2]*coveyv1.FileVersion{{c.Before, nil}, {nil, c.After}}
		}
		for _, step := range steps {
			err := s.diffFile(w, string(c.Path), step[0], step[1], binary)
			if errors.Is(err, ErrMissing) {
				return fmt.Errorf("%s: %w", Quote(string(c.Path)), err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) diffFile(w io.Writer, path string, before, after *coveyv1.FileVersion, binary bool) error {
	from, to := Quote("a/"+path), Quote("b/"+path)
	head := fmt.Sprintf("diff --git %s %s\n", from, to)
	switch {
	case before == nil:
		head, from = head+"new file mode "+gitMode(after)+"\n", "/dev/null"
	case after == nil:
		head, to = head+"deleted file mode "+gitMode(before)+"\n", "/dev/null"
	case gitMode(before) != gitMode(after):
		head += "old mode " + gitMode(before) + "\nnew mode " + gitMode(after) + "\n"
	case before.Hash == after.Hash:
		return nil // Git cannot express this change of mode.
	}
	if before.GetHash() == after.GetHash() {
		_, err := io.WriteString(w, head)
		return err
	}
	none := strings.Repeat("0", 40)
	head += "index " + cmp.Or(before.GetHash(), none) + ".." + cmp.Or(after.GetHash(), none)
	if before != nil && after != nil && gitMode(before) == gitMode(after) {
		head += " " + gitMode(after)
	}
	if _, err := io.WriteString(w, head+"\n"); err != nil {
		return err
	}
	old, oldIsText, oldErr := s.Text(before)
	text, isText, err := s.Text(after)
	switch {
	case oldErr != nil || err != nil:
		return cmp.Or(oldErr, err)
	case oldIsText && isText:
		_, err = io.WriteString(w, udiff.Unified(label(from), label(to), old, text))
	case binary:
		err = s.writeBinary(w, after)
	default:
		_, err = fmt.Fprintf(w, "Binary files %s and %s differ\n", from, to)
	}
	return err
}

// label ends a name that holds a space with a tab, so that its end can be told.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func gitMode(version *coveyv1.FileVersion) string {
	switch {
	case IsLink(version):
		return "120000"
	case version.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

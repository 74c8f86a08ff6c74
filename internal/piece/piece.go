// Package piece carries contents of any size over a stream of bounded messages.
package piece

import (
	"errors"
	"io"
	"slices"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const size = 1 << 20

// One upload of a workspace holds at most so many bytes, and so many files that differ from its commit.
const MaxUploadBytes, MaxUploadFiles = 16 << 30, 100_000

// Hashes returns, each once, the contents of both sides of some changes.
func Hashes(changes []*coveyv1.FileChange) (hashes []string) {
	for _, change := range changes {
		hashes = append(hashes, change.GetBefore().GetHash(), change.GetAfter().GetHash())
	}
	slices.Sort(hashes)
	return slices.DeleteFunc(slices.Compact(hashes), func(hash string) bool { return hash == "" })
}

// Send sends a content as one piece or more.
func Send(hash string, content io.Reader, send func(*coveyv1.Piece) error) error {
	for {
		data, err := io.ReadAll(io.LimitReader(content, size))
		if err == nil {
			err = send(&coveyv1.Piece{Hash: hash, Data: data})
		}
		if err != nil || len(data) < size {
			return err
		}
	}
}

// Receive joins the pieces that next gives until io.EOF, and has use read each content. It skips
// nil pieces.
func Receive(next func() (*coveyv1.Piece, error), use func(hash string, content io.Reader) error) error {
	r := &reader{next: next}
	for r.advance(); r.err == nil; {
		r.hash = r.piece.Hash
		if err := use(r.hash, r); err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, r) // The error stays in r.
	}
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

type reader struct {
	next  func() (*coveyv1.Piece, error)
	hash  string
	piece *coveyv1.Piece
	err   error
}

func (r *reader) advance() {
	for r.piece = nil; r.piece == nil && r.err == nil; {
		r.piece, r.err = r.next()
	}
}

func (r *reader) Read(p []byte) (int, error) {
	for ; r.err == nil; r.advance() {
		if r.piece.Hash != r.hash {
			return 0, io.EOF
		} else if len(r.piece.Data) > 0 {
			n := copy(p, r.piece.Data)
			r.piece.Data = r.piece.Data[n:]
			return n, nil
		}
	}
	return 0, r.err
}

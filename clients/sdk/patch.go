package sdk

import (
	"io"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// PatchReader joins the pieces of a patch.
func PatchReader(stream coveyv1.CoveyService_DiffClient) io.Reader {
	return &patchReader{stream: stream}
}

type patchReader struct {
	stream coveyv1.CoveyService_DiffClient
	unread []byte
}

func (r *patchReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		piece, err := r.stream.Recv()
		if err != nil {
			return 0, err
		}
		r.unread = piece.GetPatch()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

package httpapi

import (
	"bytes"
	"encoding/binary"
	"io"
	"net/http"

	"connectrpc.com/connect"
)

// envelope is the size of the flags and the length that come before each message of a Connect stream.
const envelope = 5

// serveLines answers a streaming method with one line of JSON for each message, for clients such as
// curl. The last line is Connect's end of stream, which has an "error" if the call failed.
func serveLines(connectHandler http.Handler, w http.ResponseWriter, r *http.Request, maxMessage uint32) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(maxMessage)))
	if err != nil {
		refuse(w, http.StatusBadRequest, connect.CodeInvalidArgument, err.Error())
		return
	}
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))), body...)
	r = r.Clone(r.Context())
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(framed)), int64(len(framed))
	r.Header.Set("Content-Type", "application/connect+json")
	r.Header.Del("Content-Length")
	r.Header.Del("Connect-Accept-Encoding")
	connectHandler.ServeHTTP(&lineWriter{ResponseWriter: w}, r)
}

// lineWriter takes the envelopes off a stream. Anything but a stream passes as it is.
type lineWriter struct {
	http.ResponseWriter
	streaming bool
	pending   []byte
}

func (w *lineWriter) WriteHeader(status int) {
	if w.streaming = status == http.StatusOK; w.streaming {
		w.Header().Set("Content-Type", "application/x-ndjson")
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *lineWriter) Write(data []byte) (int, error) {
	if !w.streaming {
		return w.ResponseWriter.Write(data)
	}
	for w.pending = append(w.pending, data...); len(w.pending) >= envelope; {
		end := envelope + int(binary.BigEndian.Uint32(w.pending[1:]))
		if len(w.pending) < end {
			break
		}
		line := bytes.TrimSpace(w.pending[envelope:end])
		if _, err := w.ResponseWriter.Write(append(line[:len(line):len(line)], '\n')); err != nil {
			return 0, err
		}
		w.pending = w.pending[end:]
	}
	return len(data), nil
}

func (w *lineWriter) Flush() { _ = http.NewResponseController(w.ResponseWriter).Flush() } // the next write reports a failure

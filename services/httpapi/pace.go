package httpapi

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strings"

	"google.golang.org/grpc"
)

// readAhead is how many of a client's messages may wait for their handler.
const readAhead = 2

type pacedKey struct{}

// Paced slows a streaming client to the speed of its handler. Over HTTP, a grpc.Server would read
// all that is sent into memory. The server must have the interceptor Pace.
func Paced(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if kind := r.Header.Get("Content-Type"); strings.HasPrefix(kind, "application/grpc") || strings.HasPrefix(kind, "application/connect+") {
			open, stop := context.WithCancel(r.Context())
			defer stop()
			body := &pacedBody{source: r.Body, rest: http.NoBody, waiting: make(chan struct{}, readAhead), open: open, stop: stop}
			r = r.WithContext(context.WithValue(r.Context(), pacedKey{}, body))
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

// pacedBody reads a stream of enveloped messages.
type pacedBody struct {
	source  io.ReadCloser
	rest    io.Reader     // of the message in hand
	waiting chan struct{} // one for each message that is begun and that the handler has not had
	open    context.Context
	stop    context.CancelFunc
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if n, err := b.rest.Read(p); n > 0 {
		return n, nil
	} else if err != io.EOF {
		return 0, err
	}
	header := make([]byte, envelope)
	if _, err := io.ReadFull(b.source, header); err != nil {
		return 0, err
	}
	select {
	case b.waiting <- struct{}{}:
	case <-b.open.Done():
		return 0, b.open.Err()
	}
	b.rest = io.MultiReader(bytes.NewReader(header), io.LimitReader(b.source, int64(binary.BigEndian.Uint32(header[1:]))))
	return b.rest.Read(p)
}

func (b *pacedBody) Close() error {
	b.stop()
	return b.source.Close()
}

// Pace is a grpc.StreamServerInterceptor that tells Paced of each message that a handler takes.
func Pace(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if body, paced := stream.Context().Value(pacedKey{}).(*pacedBody); paced {
		stream = pacedStream{stream, body}
	}
	return handle(server, stream)
}

type pacedStream struct {
	grpc.ServerStream
	body *pacedBody
}

func (s pacedStream) RecvMsg(message any) error {
	err := s.ServerStream.RecvMsg(message)
	if err == nil {
		<-s.body.waiting
	}
	return err
}

// Package httpapi serves gRPC services to HTTP clients as well: Connect, gRPC-Web, and plain JSON.
package httpapi

import (
	"crypto/subtle"
	"encoding/json"
	"net"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"connectrpc.com/vanguard"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// New returns a handler for the named services of a server, at /SERVICE/METHOD. Requests pass through
// the server's interceptors. Stop such a server with Stop, as GracefulStop cannot drain HTTP's streams.
func New(server *grpc.Server, maxMessage uint32, names ...string) (http.Handler, error) {
	var services []*vanguard.Service
	streams := map[string]bool{}
	for _, name := range names {
		services = append(services, vanguard.NewService(name, server,
			vanguard.WithTargetProtocols(vanguard.ProtocolGRPC), vanguard.WithTargetCodecs(vanguard.CodecProto),
			vanguard.WithNoTargetCompression(), vanguard.WithMaxMessageBufferBytes(maxMessage),
		))
		for _, method := range server.GetServiceInfo()[name].Methods {
			streams["/"+name+"/"+method.Name] = method.IsServerStream && !method.IsClientStream
		}
	}
	transcoder, err := vanguard.NewTranscoder(services, vanguard.WithCodec(func(types vanguard.TypeResolver) vanguard.Codec {
		codec := vanguard.NewJSONCodec(types)
		// A misspelt field is refused, since without it a request may mean something else.
		codec.MarshalOptions.EmitUnpopulated, codec.UnmarshalOptions.DiscardUnknown = false, false
		return blamingCodec{codec}
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); mediaType == "application/json" {
			if streams[r.URL.Path] {
				serveLines(transcoder, w, r, maxMessage)
				return
			}
			r.Header.Set("Connect-Protocol-Version", "1") // without it, the transcoder looks for a REST route
		}
		transcoder.ServeHTTP(w, r)
	}), err
}

// blamingCodec makes JSON that cannot be read the client's fault, and not an unknown error.
type blamingCodec struct{ *vanguard.JSONCodec }

func (c blamingCodec) Unmarshal(data []byte, message proto.Message) error {
	if err := c.JSONCodec.Unmarshal(data, message); err != nil {
		return connect.NewError(connect.CodeInvalidArgument, err)
	}
	return nil
}

// SameOrigin guards a handler on a laptop, where any web page can send requests to 127.0.0.1. It
// refuses a Host or an Origin that is not the listener's own.
func SameOrigin(address net.Addr, next http.Handler) http.Handler {
	_, port, _ := net.SplitHostPort(address.String())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case r.Host != address.String() && r.Host != "localhost:"+port:
			refuse(w, http.StatusForbidden, connect.CodePermissionDenied, "the Host header names another server")
		case origin != "" && origin != "http://"+r.Host:
			refuse(w, http.StatusForbidden, connect.CodePermissionDenied, "requests from other origins are refused")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// Loopback is SameOrigin for requests that must also bear a token.
func Loopback(address net.Addr, token string, next http.Handler) http.Handler {
	return SameOrigin(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			refuse(w, http.StatusUnauthorized, connect.CodeUnauthenticated, "the token is missing or wrong")
			return
		}
		next.ServeHTTP(w, r)
	}))
}

func refuse(w http.ResponseWriter, httpStatus int, code connect.Code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	_ = json.NewEncoder(w).Encode(map[string]string{"code": code.String(), "message": message}) // the client has gone
}

// Package console is the server's side of the web console: its files, its own RPCs, share links and,
// on a laptop, the loopback port.
package console

import (
	"context"
	"io/fs"
	"net/http"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/store"
)

// policy lets the page use its own files and API, and images that it has made from attachments.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

const maxMessage = 64 << 20

// Service implements coveyv1.ConsoleServiceServer.
type Service struct {
	coveyv1.UnimplementedConsoleServiceServer
	Store *store.Store
	// API is what share links read from.
	API coveyv1.CoveyServiceServer
	// Files is the built console.
	Files fs.FS
	// Issuer is nil unless users sign in with OIDC.
	Issuer *auth.Issuer
}

// Front puts the console's files and the share links' API before a handler of the whole API.
func (s *Service) Front(api http.Handler) (http.Handler, error) {
	shared, err := s.sharedAPI()
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(s.Files))
	mux.Handle("POST /shared/", http.StripPrefix("/shared", shared))
	mux.Handle("POST /", api)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		mux.ServeHTTP(w, r)
	}), err
}

// DescribeConsole implements the API.
func (s *Service) DescribeConsole(ctx context.Context, _ *coveyv1.DescribeConsoleRequest) (*coveyv1.DescribeConsoleResponse, error) {
	return &coveyv1.DescribeConsoleResponse{Directory: opener(ctx).GetDirectory()}, nil
}

// ListHosts implements the API.
func (s *Service) ListHosts(ctx context.Context, _ *coveyv1.ListHostsRequest) (*coveyv1.ListHostsResponse, error) {
	hosts, err := s.Store.TenantHosts(ctx, auth.From(ctx).Tenant)
	return &coveyv1.ListHostsResponse{Hosts: hosts}, err
}

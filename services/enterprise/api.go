package enterprise

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/access"
	"github.com/covey-dev/covey/services/admin"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/gateway"
	"github.com/covey-dev/covey/services/httpapi"
)

const maxMessage = 64 << 20

// API is a gateway's public port: gRPC, Connect and JSON together. Register services with GRPC,
// then call Serve.
type API struct {
	GRPC *grpc.Server
	// Front, if set, stands before the handler of everything but gRPC.
	Front func(http.Handler) (http.Handler, error)

	http     *http.Server
	listener net.Listener
}

// Listen opens the port. strip is given every caller in every request. Interceptors among the options
// see only requests that access control has let through.
func (b *Basics) Listen(strip func(*coveyv1.Caller) error, options ...grpc.ServerOption) (*API, error) {
	c := b.settings.Gateway
	authenticator := &auth.Authenticator{Store: b.store, Issuer: c.OIDC, Rosters: map[string]auth.Roster{}}
	for name, tenant := range b.settings.Tenants {
		if _, err := tenant.AdminToken(); err != nil {
			return nil, fmt.Errorf("tenants.%s.admin_token_file: %w", name, err)
		}
		authenticator.Rosters[name] = tenant.Roster
	}
	if len(b.settings.Tenants) == 0 {
		return nil, errors.New(`a gateway needs at least one entry in "tenants", or nobody could use it`)
	}
	guard := &access.Guard{Auth: authenticator, Store: b.store, Meter: b.meter, Strip: strip, Recheck: b.Recheck}
	api := &API{GRPC: grpc.NewServer(append([]grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxSendMsgSize(maxMessage),
		grpc.ChainUnaryInterceptor(b.timeUnary, gateway.UnaryErrors, guard.Unary),
		grpc.ChainStreamInterceptor(httpapi.Pace, b.timeStream, gateway.StreamErrors, guard.Stream),
	}, options...)...)}
	coveyv1.RegisterAdminServiceServer(api.GRPC, &admin.Service{Store: b.store, Meter: b.meter, Issuer: c.OIDC})

	api.http = &http.Server{
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 10 * time.Minute, Protocols: &http.Protocols{},
		HTTP2:    &http.HTTP2Config{MaxConcurrentStreams: 10_000, SendPingTimeout: time.Minute},
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	api.http.Protocols.SetHTTP1(true)
	api.http.Protocols.SetHTTP2(true)
	api.http.Protocols.SetUnencryptedHTTP2(c.TLS == nil)
	var err error
	if api.http.TLSConfig, err = b.tlsConfig(); err != nil {
		return nil, fmt.Errorf("gateway.tls: %w", err)
	}
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("gateway.listen: %w", err)
	} else if c.TLS == nil && !c.Plaintext && !address.IP.IsLoopback() {
		return nil, errors.New(`a gateway that is not on loopback needs "tls", or "plaintext": true behind a proxy that ends TLS`)
	}
	api.listener, err = net.ListenTCP("tcp", address)
	return api, err
}

func (b *Basics) tlsConfig() (*tls.Config, error) {
	files := b.settings.Gateway.TLS
	if files == nil {
		return nil, nil
	} else if files.Cert == "" || files.Key == "" {
		return nil, errors.New(`it needs "cert" and "key"`)
	}
	config, err := files.Mutual()
	if err == nil && files.CA == "" {
		config.ClientAuth = tls.NoClientCert
	}
	return config, err
}

// Addr is where it listens.
func (a *API) Addr() net.Addr { return a.listener.Addr() }

// Serve answers until Shutdown, and then returns nil.
func (a *API) Serve() error {
	web, err := httpapi.New(a.GRPC, maxMessage, slices.Collect(maps.Keys(a.GRPC.GetServiceInfo()))...)
	if err == nil && a.Front != nil {
		web, err = a.Front(web)
	}
	if err != nil {
		return err
	}
	a.http.Handler = httpapi.Paced(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), "+"); kind == "application/grpc" {
			a.GRPC.ServeHTTP(w, r)
		} else {
			web.ServeHTTP(w, r)
		}
	}))
	if a.http.TLSConfig != nil {
		err = a.http.ServeTLS(a.listener, "", "")
	} else {
		err = a.http.Serve(a.listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// Shutdown takes no more requests, and cuts off those that have not finished when ctx ends.
func (a *API) Shutdown(ctx context.Context) {
	if a.http.Shutdown(ctx) != nil {
		_ = a.http.Close() // Shutdown has closed the listener, whose error this would be
	}
	a.GRPC.Stop()
}

func (b *Basics) timeUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	began := time.Now()
	response, err := handle(ctx, request)
	b.metrics.Served(ctx, info.FullMethod, began, err)
	return response, err
}

func (b *Basics) timeStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	began := time.Now()
	err := handle(server, stream)
	b.metrics.Served(stream.Context(), info.FullMethod, began, err)
	return err
}

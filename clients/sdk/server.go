package sdk

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// ParseServer reads a cluster's URL, and fills in its port. Plain HTTP is for loopback only.
func ParseServer(server string) (*url.URL, error) {
	u, err := url.Parse(server)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Path != "" && u.Path != "/" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("the server must be a URL such as https://covey.example.com, not %q", server)
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && u.Hostname() != "localhost" && !ip.IsLoopback() {
		return nil, fmt.Errorf("%s would get your code and token unencrypted: use https://", u.Host)
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return &url.URL{Scheme: u.Scheme, Host: net.JoinHostPort(u.Hostname(), port)}, nil
}

// ServerTLS trusts the system's roots or, if COVEY_SERVER_CA names a PEM file, those in it.
func ServerTLS(env config.Env) (*tls.Config, error) {
	settings, path := &tls.Config{MinVersion: tls.VersionTLS12}, env.Get("COVEY_SERVER_CA")
	if path == "" {
		return settings, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("COVEY_SERVER_CA: %w", err)
	}
	if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("COVEY_SERVER_CA: %s holds no PEM certificate", path)
	}
	return settings, nil
}

// connectServer fails at once if the server cannot be reached now. Later outages are waited out.
func connectServer(ctx context.Context, env config.Env, opts Options) (*Client, error) {
	server, err := ParseServer(opts.Server)
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if server.Scheme == "https" {
		settings, err := ServerTLS(env)
		if err != nil {
			return nil, err
		}
		transport = credentials.NewTLS(settings)
	}
	dial := append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport), grpc.WithDisableServiceConfig(),
		grpc.WithChainUnaryInterceptor(withholdUnary), grpc.WithChainStreamInterceptor(withholdStream),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage), grpc.MaxCallSendMsgSize(MaxMessage)),
	}, opts.Dial...)
	if opts.Token != nil {
		dial = append(dial, grpc.WithPerRPCCredentials(bearer(opts.Token)))
	}
	if tenant := env.Get("COVEY_TENANT"); tenant != "" {
		dial = append(dial, grpc.WithPerRPCCredentials(tenantHeader(tenant)))
	}
	l := &link{connect: func(context.Context) (*connection, error) {
		conn, err := grpc.NewClient("passthrough:///"+server.Host, dial...)
		return &connection{conn, &coveyv1.InfoResponse{}}, err
	}}
	if l.conn, err = l.connect(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	_, err = healthv1.NewHealthClient(l.conn).Check(ctx, &healthv1.HealthCheckRequest{})
	if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
		l.conn.Close()
		return nil, fmt.Errorf("cannot reach %s: %s", opts.Server, cause(status.Convert(err).Message()))
	}
	return newClient(l), nil
}

// cause drops the wrapping that gRPC puts around a failure to connect.
func cause(message string) string {
	if _, inner, wrapped := strings.Cut(message, `desc = "`); wrapped {
		message = strings.TrimSuffix(inner, `"`)
	}
	return strings.TrimPrefix(strings.TrimPrefix(message, "transport: "), "Error while dialing: ")
}

type bearer func(context.Context) (string, error)

func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	token, err := b(ctx)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	} else if token == "" {
		return nil, nil
	}
	return map[string]string{"authorization": "Bearer " + token}, nil
}

// RequireTransportSecurity is false because ParseServer has allowed plain HTTP on loopback alone.
func (bearer) RequireTransportSecurity() bool { return false }

// Package egress is the HTTP proxy through which a sandbox with a network of its own goes outward.
package egress

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/netutil"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox/policy"
)

// Address is where a sandbox finds the proxy. Its port lies above those that the kernel hands out.
const Address = "127.0.0.1:61080"

// maxConnections bounds the descriptors that one sandbox can make the daemon hold. More wait.
const maxConnections = 256

// Proxy serves one sandbox.
type Proxy struct {
	// AllowHosts are lists like the setting of that name. A host must pass each.
	AllowHosts [][]string
	// Upstream gives the caller's own proxy for a URL, or nil.
	Upstream func(*url.URL) (*url.URL, error)
	Resolve  func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
}

// New returns a proxy that uses the host's network, and chains to the proxy that env names.
func New(settings config.Sandbox, env config.Env) *Proxy {
	upstream := env.Proxies()
	upstream.NoProxy += "," + HostAlias
	return &Proxy{
		AllowHosts: append([][]string{settings.AllowHosts}, settings.HostLimits...),
		Upstream:   upstream.ProxyFunc(),
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
	}
}

// Environment returns env with its proxy variables replaced by ones that lead to Address.
func Environment(env config.Env) config.Env {
	options := env.Get("JAVA_TOOL_OPTIONS")
	env = policy.Without(env, append([]string{"no_proxy", "JAVA_TOOL_OPTIONS", "NODE_USE_ENV_PROXY"}, policy.ProxyVariables...)...)
	for _, name := range policy.ProxyVariables {
		env = append(env, name+"=http://"+Address, strings.ToUpper(name)+"=http://"+Address)
	}
	host, port, _ := net.SplitHostPort(Address)
	for _, scheme := range []string{"http", "https"} {
		options += " -D" + scheme + ".proxyHost=" + host + " -D" + scheme + ".proxyPort=" + port
	}
	options += " -Daether.connector.http.useSystemProperties=true" // Else Maven ignores the others.
	const own = "localhost,127.0.0.1,0.0.0.0,::1"
	return append(env, "no_proxy="+own, "NO_PROXY="+own, "NODE_USE_ENV_PROXY=1", "JAVA_TOOL_OPTIONS="+strings.TrimSpace(options))
}

// Serve answers on listener until ctx ends, which closes it and every connection.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) {
	silent := log.New(io.Discard, "", 0)
	direct := &http.Transport{DialContext: p.dialJudged, DisableCompression: true, IdleConnTimeout: time.Minute}
	chained := &http.Transport{
		DialContext: p.Dial, DisableCompression: true, IdleConnTimeout: time.Minute,
		Proxy: func(r *http.Request) (*url.URL, error) { return p.Upstream(r.URL) },
	}
	defer direct.CloseIdleConnections()
	defer chained.CloseIdleConnections()
	forward := func(w http.ResponseWriter, r *http.Request) error {
		upstream, err := p.upstreamFor(r.Context(), r.URL)
		if err != nil {
			return err
		}
		relay := httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
			Transport: direct, FlushInterval: -1, ErrorLog: silent,
			ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
		}
		if upstream != nil {
			relay.Transport = chained
		}
		relay.ServeHTTP(w, r)
		return err
	}
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    silent, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodConnect:
				report(w, p.tunnel(ctx, w, r))
			case r.URL.Scheme == "http" || r.URL.Scheme == "https":
				report(w, forward(w, r))
			default:
				http.Error(w, "covey: this is a proxy, and needs an absolute http or https URL", http.StatusBadRequest)
			}
		}),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	_ = server.Serve(netutil.LimitListener(listener, maxConnections))
}

func report(w http.ResponseWriter, err error) {
	if refused, ok := errors.AsType[refusal](err); ok {
		http.Error(w, "covey: "+refused.Error(), http.StatusForbidden)
	} else if err != nil {
		http.Error(w, "covey: "+err.Error(), http.StatusBadGateway)
	}
}

// upstreamFor returns the proxy to chain to, having judged the target, or nil to dial it directly.
func (p *Proxy) upstreamFor(ctx context.Context, target *url.URL) (*url.URL, error) {
	upstream, err := p.Upstream(target)
	if upstream == nil || err != nil {
		return nil, err
	}
	port := "80"
	if target.Scheme == "https" {
		port = "443"
	}
	_, err = p.judge(ctx, target.Hostname(), cmp.Or(target.Port(), port), true)
	return upstream, err
}

// dialJudged dials the very addresses that it judged, so a name cannot change its answer in between.
func (p *Proxy) dialJudged(ctx context.Context, network, target string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	addresses, err := p.judge(ctx, host, port, false)
	for _, address := range addresses {
		var conn net.Conn
		if conn, err = p.Dial(ctx, network, net.JoinHostPort(address.Unmap().String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, cmp.Or(err, errors.New(host+" has no address"))
}

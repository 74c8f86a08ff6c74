package registry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/covey-dev/covey/internal/config"
)

// network is what a caller's environment says about reaching the outside.
type network struct {
	proxy   httpproxy.Config
	caFiles [3]string
	caDirs  string
}

// Transport returns the pool of connections for callers with these proxies and authorities.
func (r *Registry) Transport(env config.Env) http.RoundTripper {
	n := network{
		proxy:   *env.Proxies(),
		caFiles: [3]string{env.Get("SSL_CERT_FILE"), env.Get("NODE_EXTRA_CA_CERTS"), env.Get("AWS_CA_BUNDLE")},
		caDirs:  env.Get("SSL_CERT_DIR"),
	}
	if found, ok := r.transports.Load(n); ok {
		return found.(http.RoundTripper)
	}
	found, _ := r.transports.LoadOrStore(n, &pools{network: n, plain: n.pool(nil)})
	return found.(http.RoundTripper)
}

func (n network) pool(roots *x509.CertPool) *http.Transport {
	proxy := n.proxy.ProxyFunc()
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots},
		TLSHandshakeTimeout: 15 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, a dead connection would stall every retry that shares it.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     90 * time.Second,
	}
}

// pools reads certificates only when a request needs them, since that is slow.
type pools struct {
	network
	plain *http.Transport

	mu     sync.Mutex
	secure *http.Transport
}

func (p *pools) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme == "http" {
		return p.plain.RoundTrip(r)
	}
	secure, err := p.securePool()
	if err != nil {
		return nil, &tls.CertificateVerificationError{Err: err}
	}
	return secure.RoundTrip(r)
}

func (p *pools) securePool() (*http.Transport, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.secure != nil {
		return p.secure, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, file := range p.caFiles {
		if pem, err := os.ReadFile(file); file != "" && (err != nil || !roots.AppendCertsFromPEM(pem)) {
			return nil, cmp.Or(err, fmt.Errorf("%s holds no PEM certificate", file))
		}
	}
	for _, dir := range filepath.SplitList(p.caDirs) {
		entries, _ := os.ReadDir(dir) // As in OpenSSL, a folder may hold anything, or be missing.
		for _, entry := range entries {
			pem, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
			roots.AppendCertsFromPEM(pem)
		}
	}
	p.secure = p.pool(roots)
	return p.secure, nil
}

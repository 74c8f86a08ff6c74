package workspace

import (
	"net/http"
	"net/url"

	"github.com/covey-dev/covey/internal/config"
)

// Transport goes through the proxy that env names, and keeps no connection open.
func Transport(env config.Env) *http.Transport {
	proxy := env.Proxies().ProxyFunc()
	return &http.Transport{
		Proxy:             func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DisableKeepAlives: true,
	}
}

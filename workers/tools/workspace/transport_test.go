package workspace

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/covey-dev/covey/internal/config"
)

func TestAllProxyServesASchemeThatHasNoProxyOfItsOwn(t *testing.T) {
	transport := Transport(config.Env{"all_proxy=socks5://all.test:1080", "HTTP_PROXY=http://plain.test", "no_proxy=near.test"})
	for address, want := range map[string]string{"https://far.test": "all.test", "http://far.test": "plain.test", "https://near.test": ""} {
		got := ""
		proxy, err := transport.Proxy(httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
		if proxy != nil {
			got = proxy.Hostname()
		}
		if got != want || err != nil {
			t.Errorf("%s goes through %q (%v), not %q", address, got, err, want)
		}
	}
}

package server

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func newSite(t *testing.T) string {
	const page = `<html><head><style>p{}</style><script>code()</script></head><body><h1>Title</h1>` +
		`<p>See <a href="/next">a_b</a><img src="data:image/png;base64,AAAA"></p><table><tr><th>k</th></tr><tr><td>v</td></tr></table>`
	mux := http.NewServeMux()
	for path, content := range map[string][2]string{
		"/page": {"text/html", page}, "/latin": {"text/plain; charset=iso-8859-1", "caf\xe9"}, "/json": {"application/json", `{"a":"<b>"}`},
		"/image": {"image/png", "\x89PNG\r\n\x1a\n"}, "/zip": {"application/zip", "PK\x00"},
		"/long": {"text/plain", strings.Repeat("line\n", 50000)}, "/huge": {"text/plain", strings.Repeat("x", 5<<20+1)},
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", content[0])
			_, _ = io.WriteString(w, content[1])
		})
	}
	mux.Handle("/moved", http.RedirectHandler("/json", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler("http://other.test/json", http.StatusFound))
	mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	return site.URL
}

func TestFetchConvertsWithinLimitsThroughTheProxy(t *testing.T) {
	// The site is its own proxy, so that no name is ever looked up.
	w := newWorker(t, nil, "HTTP_PROXY="+newSite(t))
	at := func(path string) args { return args{"url": "http://site.test" + path} }
	w.gives("webfetch", at("/page"), "# Title\n\nSee [a\\_b](http://site.test/next)\n\n| k |\n|---|\n| v |")
	w.gives("webfetch", args{"url": "http://site.test/page", "format": "text"}, "Title\nSee a_b\nk\nv")
	w.ok("webfetch", args{"url": "http://site.test/page", "format": "html"}, "<h1>Title</h1>")
	w.gives("webfetch", at("/latin"), "café")
	w.gives("webfetch", at("/moved"), `{"a":"<b>"}`)
	w.ok("webfetch", at("/away"), "fetch http://other.test/json")
	w.ok("webfetch", at("/image"), "Attached")
	w.ok("webfetch", at("/long"), "cut: the output has 50000 lines")
	w.fails("webfetch", at("/huge"), "over 5 MiB")
	w.fails("webfetch", at("/zip"), "binary")
	w.fails("webfetch", at("/none"), "404")
	w.fails("webfetch", at("/loop"), "too many redirects")
	w.fails("webfetch", args{"url": "http://site.test/slow", "timeout": 1}, "timed out after 1 s")
	w.fails("webfetch", args{"url": "file://" + w.root}, "must begin with http")
	w.fails("webfetch", args{"url": "http://site.test", "format": "pdf"}, "one of markdown, text, html")
}

package search

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider/registry"
)

func serve(t *testing.T, handler http.HandlerFunc) config.Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return config.Endpoint{URL: server.URL, Headers: map[string]string{"x-api-key": "secret"}}
}

func TestWebSpeaksExa(t *testing.T) {
	endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		want := `{"contents":{"highlights":{"maxCharacters":1500}},"numResults":20,"query":"go \"fuzz\""}`
		if r.Method != http.MethodPost || r.Header.Get("X-Api-Key") != "secret" || string(body) != want {
			t.Errorf("got %s %v %s", r.Method, r.Header, body)
		}
		_, _ = io.WriteString(w, `{"results":[{"title":"T","url":"https://a.test/","publishedDate":"2024-05-06T00:00:00Z","highlights":["x","y"]}]}`)
	})
	got, err := Web(t.Context(), http.DefaultTransport, endpoint, `{"query":"go \"fuzz\"","numResults":"99"}`)
	if want := "1. T\nhttps://a.test/ 2024-05-06\nx\ny"; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWebSpeaksSearXNGThroughTheCallersProxy(t *testing.T) {
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.String() != "http://searx.test/search?format=json&q=a%26b" {
			t.Errorf("got %s %s", r.Method, r.URL)
		}
		_, _ = io.WriteString(w, `{"results":[{"title":"T","url":"u","content":"c","publishedDate":null},{"title":"surplus"}]}`)
	})
	transport := registry.New().Transport(config.Env{"http_proxy=" + proxy.URL})
	got, err := Web(t.Context(), transport, config.Endpoint{URL: "http://searx.test/search?format=json"}, `{"query":"a&b","numResults":1}`)
	if got != "1. T\nu\nc" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestKeysStayOutOfErrorsAndRedirects(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for want, handler := range map[string]http.HandlerFunc{
		"401":    func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "bad key secret", http.StatusUnauthorized) },
		"302":    http.RedirectHandler(elsewhere.URL, http.StatusFound).ServeHTTP,
		"format": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"reach":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		endpoint := serve(t, handler)
		endpoint.URL += "?key=secret"
		if _, err := Web(t.Context(), http.DefaultTransport, endpoint, `{"query":"q"}`); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestSourcegraphReadsTheStream(t *testing.T) {
	const matches = `event: progress
data: {"done":false}

event: matches
data: [{"type":"content","repository":"r","path":"a.go","chunkMatches":[{"content":"x\ny\n","contentStart":{"line":4}}]}]

event: matches
data: [{"type":"symbol","repository":"r","path":"b.go","symbols":[{"name":"F","kind":"FUNCTION"}]},{"type":"repo","repository":"surplus"}]

`
	const done = "event: done\ndata: {}\n\n"
	for stream, want := range map[string]string{
		matches + done: "r a.go\n  5: x\n  6: y\n\nr b.go\n  function F",
		done:           "No results.",
		"event: alert\ndata: {\"title\":\"Bad query\",\"description\":\"Why.\"}\n\n" + done: "Note: Bad query. Why.",
		"event: error\ndata: {\"message\":\"boom\"}\n\n":                                    "the search failed: boom",
		matches: "the answer was cut short, or is not from Sourcegraph",
	} {
		endpoint := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if q := r.URL.Query(); r.URL.Path != "/.api/search/stream" || q.Get("q") != "lang:go a&b" || q.Get("display") != "2" || q.Get("cm") != "true" {
				t.Errorf("got %s", r.URL)
			}
			_, _ = io.WriteString(w, stream)
		})
		got, err := Sourcegraph(t.Context(), http.DefaultTransport, endpoint, `{"query":"lang:go a&b","count":2}`)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

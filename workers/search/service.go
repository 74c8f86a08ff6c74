// Package search implements websearch and sourcegraph. They run in the agent worker, not in a
// sandbox, because their endpoints' headers hold keys.
package search

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/workers/tools/output"
)

const (
	timeout          = 30 * time.Second
	maxResponseBytes = 8 << 20
	maxOutputBytes   = 40 << 10
	maxResults       = 20
)

func parseURL(endpoint config.Endpoint) (*url.URL, error) {
	address, err := url.Parse(endpoint.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the search service's url is not an http(s) URL")
	}
	return address, nil
}

// send returns the body of a good response. Its errors go to the model, so they hold no header, and
// nothing of the URL but its host.
func send(ctx context.Context, transport http.RoundTripper, endpoint config.Endpoint, address *url.URL, accept string, post io.Reader) ([]byte, error) {
	method := http.MethodGet
	if post != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), post)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	request.Header.Set("Accept", accept)
	if post != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range endpoint.Headers {
		request.Header.Set(name, value)
	}
	client := http.Client{
		Transport: transport, Timeout: timeout,
		// A redirect would carry the keys elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", address.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	switch {
	case response.StatusCode == http.StatusBadRequest:
		// This one is about the query. Others may quote the key that they refuse.
		return nil, fmt.Errorf("%s refused the query: %s", address.Host, clip(strings.TrimSpace(string(body)), 300))
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d %s", address.Host, response.StatusCode, http.StatusText(response.StatusCode))
	case err != nil:
		return nil, fmt.Errorf("cannot read the answer of %s: %w", address.Host, err)
	case len(body) > maxResponseBytes:
		return nil, fmt.Errorf("the answer of %s is over %d MiB", address.Host, maxResponseBytes>>20)
	}
	return body, nil
}

func clip(text string, n int) string {
	if text = edit.Shown(text); len(text) > n {
		return output.Clip(text, n) + " [...]"
	}
	return text
}

func report(entries []string) string {
	if len(entries) == 0 {
		return "No results."
	}
	return clip(strings.Join(entries, "\n\n"), maxOutputBytes)
}

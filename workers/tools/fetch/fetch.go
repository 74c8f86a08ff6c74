// Package fetch implements webfetch.
package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	maxBytes       = 5 << 20
	maxRedirects   = 10
	defaultSeconds = 30
	maxSeconds     = 120
)

// Fetch gets a URL, through the proxy that the workspace's environment names.
func Fetch(ctx context.Context, call *workspace.Call, args tools.WebFetchArgs) (workspace.Result, error) {
	seconds := min(cmp.Or(args.Timeout, defaultSeconds), maxSeconds)
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second)
	defer cancel()
	result, err := get(ctx, call.Env, args.URL, cmp.Or(args.Format, "markdown"))
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %d s", seconds)
	}
	if err != nil {
		return result, fmt.Errorf("cannot fetch %s: %w", args.URL, err)
	}
	return result, nil
}

func get(ctx context.Context, env config.Env, address, format string) (result workspace.Result, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return result, err
	}
	if request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return result, errors.New("the URL must begin with http:// or https://")
	}
	request.Header.Set("User-Agent", "Mozilla/5.0 (compatible; Covey)")
	request.Header.Set("Accept", "text/"+strings.Replace(format, "text", "plain", 1)+", text/html;q=0.9, */*;q=0.5")
	response, err := newClient(env).Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if next, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		return workspace.Result{Output: fmt.Sprintf("This redirects to another site. To follow it, fetch %s", next)}, nil
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	if err != nil {
		return result, err
	}
	if len(body) > maxBytes {
		return result, fmt.Errorf("it is over %d MiB", maxBytes>>20)
	}
	if response.StatusCode/100 != 2 {
		detail, _ := render(response, body, "text")
		return result, errors.New(strings.TrimSpace(response.Status + "\n" + output.Clip(detail, 500)))
	}
	if mediaType := workspace.MediaType(body); mediaType != "" {
		return result, result.Attach(response.Request.URL.Path, mediaType, bytes.NewReader(body))
	}
	text, err := render(response, body, format)
	return workspace.Result{Output: cmp.Or(text, "(empty)")}, err
}

func newClient(env config.Env) *http.Client {
	return &http.Client{
		Transport: workspace.Transport(env),
		// The rules judged one URL. Another site must pass them too, as a call of its own.
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			if len(earlier) > maxRedirects {
				return errors.New("too many redirects")
			}
			if site(next.URL) != site(earlier[0].URL) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

func site(address *url.URL) string { return strings.TrimPrefix(strings.ToLower(address.Host), "www.") }

func render(response *http.Response, body []byte, format string) (string, error) {
	mediaType, parameters, _ := mime.ParseMediaType(cmp.Or(response.Header.Get("Content-Type"), http.DetectContentType(body)))
	if bytes.IndexByte(body, 0) >= 0 {
		return "", fmt.Errorf("it is binary (%s, %d bytes)", mediaType, len(body))
	}
	text := toUTF8(body, parameters["charset"])
	if format == "html" || mediaType != "text/html" && mediaType != "application/xhtml+xml" {
		return text, nil
	}
	return convert(text, response.Request.URL, format)
}

package search

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/tools"
)

// WebArgs are the arguments of websearch.
type WebArgs struct {
	Query      string `json:"query"`
	NumResults int    `json:"numResults,omitempty" doc:"Default 8, at most 20"`
}

// WebSpec describes websearch.
var WebSpec = tools.Spec{
	Name: "websearch", Permission: "websearch", Effect: tools.Read, Schema: tools.SchemaOf[WebArgs](),
	Description: "Search the web. Returns titles, URLs and excerpts; use webfetch for a whole page.",
}

const excerptBytes = 1500

// Web searches the web. The endpoint is Exa's /search or, if its URL has format=json, SearXNG's.
func Web(ctx context.Context, transport http.RoundTripper, endpoint config.Endpoint, arguments string) (string, error) {
	args, err := tools.Decode[WebArgs](arguments)
	if err != nil {
		return "", err
	}
	address, err := parseURL(endpoint)
	if err != nil {
		return "", err
	}
	count := min(cmp.Or(args.NumResults, 8), maxResults)
	var post io.Reader
	if query := address.Query(); query.Get("format") == "json" {
		query.Set("q", args.Query)
		address.RawQuery = query.Encode()
	} else {
		request, _ := json.Marshal(map[string]any{ // Strings and numbers always marshal.
			"query": args.Query, "numResults": count,
			"contents": map[string]any{"highlights": map[string]int{"maxCharacters": excerptBytes}},
		})
		post = bytes.NewReader(request)
	}
	body, err := send(ctx, transport, endpoint, address, "application/json", post)
	if err != nil {
		return "", err
	}
	var answer struct {
		Results []struct {
			Title, URL, PublishedDate, Content string
			Highlights                         []string
		}
	}
	if json.Unmarshal(body, &answer) != nil || answer.Results == nil {
		return "", fmt.Errorf("%s did not answer with search results in Exa's or SearXNG's format", address.Host)
	}
	var entries []string
	for i, r := range answer.Results[:min(count, len(answer.Results))] {
		date, _, _ := strings.Cut(r.PublishedDate, "T")
		excerpt := clip(cmp.Or(r.Content, strings.Join(r.Highlights, "\n")), excerptBytes)
		entries = append(entries, strings.TrimSpace(fmt.Sprintf("%d. %s\n%s\n%s", i+1, r.Title, strings.TrimSpace(r.URL+" "+date), excerpt)))
	}
	return report(entries), nil
}

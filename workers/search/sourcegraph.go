package search

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/tools"
)

// SourcegraphArgs are the arguments of sourcegraph.
type SourcegraphArgs struct {
	Query string `json:"query"`
	Count int    `json:"count,omitempty" doc:"Default 10, at most 20"`
}

// SourcegraphSpec describes sourcegraph.
var SourcegraphSpec = tools.Spec{
	Name: "sourcegraph", Permission: "sourcegraph", Effect: tools.Read, Schema: tools.SchemaOf[SourcegraphArgs](),
	Description: "Search code in other repositories with a Sourcegraph query: literal text or /regexp/, " +
		"with filters such as repo:, file:, lang: and type:symbol. For this project, use grep.",
}

const (
	streamPath = "/.api/search/stream"
	lineBytes  = 300
	matchBytes = 2000
)

// Sourcegraph searches code through the Stream API of the instance at the endpoint.
func Sourcegraph(ctx context.Context, transport http.RoundTripper, endpoint config.Endpoint, arguments string) (string, error) {
	args, err := tools.Decode[SourcegraphArgs](arguments)
	if err != nil {
		return "", err
	}
	address, err := parseURL(endpoint)
	if err != nil {
		return "", err
	}
	count := min(cmp.Or(args.Count, 10), maxResults)
	address.Path = strings.TrimSuffix(strings.TrimSuffix(address.Path, "/"), streamPath) + streamPath
	address.RawQuery = url.Values{
		"q": {args.Query}, "v": {"V3"}, "display": {strconv.Itoa(count)},
		"cm": {"true"}, "cl": {"2"}, "max-line-len": {strconv.Itoa(lineBytes)},
	}.Encode()
	body, err := send(ctx, transport, endpoint, address, "text/event-stream", nil)
	if err != nil {
		return "", err
	}
	return readEvents(string(body), count)
}

// readEvents reads server-sent events, each of which has its data on one line.
func readEvents(stream string, count int) (string, error) {
	var entries, alerts []string
	var event string
	for line := range strings.Lines(stream) {
		field, data, _ := strings.Cut(line, ":")
		if field == "event" {
			event = strings.TrimSpace(data)
		}
		if field != "data" {
			continue
		}
		var matches []codeMatch
		var notice struct{ Title, Description, Message string }
		var err error
		switch event {
		case "matches":
			err = json.Unmarshal([]byte(data), &matches)
		case "alert":
			err = json.Unmarshal([]byte(data), &notice)
			alerts = append(alerts, strings.TrimSpace("Note: "+notice.Title+". "+notice.Description))
		case "error":
			err = json.Unmarshal([]byte(data), &notice)
			return "", cmp.Or(err, fmt.Errorf("the search failed: %s", clip(notice.Message, 500)))
		case "done":
			return report(append(entries, alerts...)), nil
		}
		if err != nil {
			return "", fmt.Errorf("cannot read Sourcegraph's %s event: %w", event, err)
		}
		for _, m := range matches[:min(len(matches), count-len(entries))] {
			entries = append(entries, clip(m.String(), matchBytes))
		}
	}
	return "", errors.New("the answer was cut short, or is not from Sourcegraph")
}

// codeMatch has the fields of every type of match: content, path, repo, symbol and commit.
type codeMatch struct {
	Repository, Path, Description, OID, Content string
	ChunkMatches                                []struct {
		Content string
		// Lines count from 0 here.
		ContentStart struct{ Line int }
	}
	Symbols []struct{ Name, Kind string }
}

func (m codeMatch) String() string {
	lines := []string{strings.TrimSpace(m.Repository + " " + cmp.Or(m.Path, m.OID))}
	for _, chunk := range m.ChunkMatches {
		for i, line := range strings.Split(strings.TrimSuffix(chunk.Content, "\n"), "\n") {
			lines = append(lines, fmt.Sprintf("  %d: %s", chunk.ContentStart.Line+i+1, clip(line, lineBytes)))
		}
	}
	for _, symbol := range m.Symbols {
		lines = append(lines, "  "+strings.ToLower(symbol.Kind)+" "+symbol.Name)
	}
	return strings.TrimSpace(strings.Join(append(lines, cmp.Or(m.Description, m.Content)), "\n"))
}

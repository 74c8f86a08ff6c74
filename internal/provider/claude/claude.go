// Package claude speaks Anthropic's Messages protocol: directly, on Vertex and on Bedrock.
package claude

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/covey-dev/covey/internal/provider/bedrock"
	"github.com/covey-dev/covey/internal/provider/wire"
)

// version is older than the SDK's own, but is the one that gateways and other makers imitate.
// It takes the key in X-Api-Key, where the SDK no longer puts it.
const version = "2023-06-01"

// Messages calls Anthropic, or a server that imitates it.
func Messages(ctx context.Context, call *wire.Call) error {
	r := newRequest(call)
	r.fields["model"] = call.Model.ID
	options := []option.RequestOption{option.WithHeader("Anthropic-Version", version)}
	if call.Key != "" {
		options = append(options, option.WithHeader("X-Api-Key", call.Key))
	}
	return post(ctx, call, "v1/messages", r, options...)
}

// Vertex calls Claude on Google's cloud.
func Vertex(ctx context.Context, call *wire.Call) error {
	r := newRequest(call)
	r.fields["anthropic_version"] = "vertex-2023-10-16"
	path := fmt.Sprintf("v1/projects/%s/locations/%s/publishers/anthropic/models/%s:streamRawPredict",
		url.PathEscape(call.Cloud.Project), url.PathEscape(call.Cloud.Region), url.PathEscape(call.Model.ID))
	return post(ctx, call, path, r, option.WithHeaderDel("Anthropic-Version"))
}

// Bedrock calls Claude on Amazon's cloud, through Amazon's SDK: Anthropic's adapter would take a
// key and an address from this process's environment.
func Bedrock(ctx context.Context, call *wire.Call) error {
	r := newRequest(call)
	r.fields["anthropic_version"] = "bedrock-2023-05-31"
	if len(r.betas) > 0 {
		r.fields["anthropic_beta"] = r.betas
	}
	return bedrock.Invoke(ctx, call, r.body(), newStream(call).handle)
}

func post(ctx context.Context, call *wire.Call, path string, r request, options ...option.RequestOption) error {
	r.fields["stream"] = true
	if len(r.betas) > 0 {
		options = append(options, option.WithHeader("Anthropic-Beta", strings.Join(r.betas, ",")))
	}
	// NewClient would add settings from this process's environment. Anthropic's own tools leave
	// /v1 out of a base URL, and OpenCode puts it in.
	client := sdk.Client{Options: []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(call.BaseURL, "/v1")), option.WithHTTPClient(call.HTTP), option.WithMaxRetries(0),
	}}
	var response *http.Response
	if err := client.Post(ctx, path, r.body(), &response, options...); err != nil {
		return err
	}
	events := ssestream.NewDecoder(response)
	defer events.Close()
	s := newStream(call)
	for events.Next() {
		if err := s.handle(events.Event().Data); err != nil {
			return err
		}
	}
	return events.Err()
}

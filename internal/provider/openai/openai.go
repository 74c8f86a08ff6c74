// Package openai speaks Chat Completions, in its many dialects, and Responses.
package openai

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// maxTools is the most that OpenAI, Groq and Copilot take in one request.
const maxTools = 128

const chatPath = "chat/completions"

// stream posts a body and hands each event to handle. The events are decoded into types of our
// own, because the SDK's cannot tell a missing index from 0 and know no dialects.
func stream[Event any](ctx context.Context, call *wire.Call, path string, body []byte, handle func(*Event) error) error {
	base, query, _ := strings.Cut(call.BaseURL, "?")
	// NewClient would add settings from this process's environment.
	client := sdk.Client{Options: []option.RequestOption{
		option.WithBaseURL(base), option.WithHTTPClient(call.HTTP), option.WithMaxRetries(0),
	}}
	var options []option.RequestOption
	parameters, _ := url.ParseQuery(query)
	for name := range parameters {
		options = append(options, option.WithQuery(name, parameters.Get(name)))
	}
	if call.Package == "azure" && call.Key != "" {
		options = append(options, option.WithHeader("Api-Key", call.Key))
	} else {
		options = append(options, option.WithAPIKey(call.Key))
	}
	if call.Package == "github-copilot" {
		options = append(options, copilotHeaders(call.Messages)...)
	}
	var response *http.Response
	if err := client.Post(ctx, path, body, &response, options...); err != nil {
		return err
	}
	events := ssestream.NewDecoder(response)
	defer events.Close()
	seen := false
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if string(data) == "[DONE]" {
			if seen && path == chatPath { // Some servers give no finish_reason.
				call.Reply.Finish = cmp.Or(call.Reply.Finish, wire.Stop)
			}
			return nil
		}
		if len(data) == 0 {
			continue
		}
		seen = true
		call.Alive()
		var event Event
		if err := json.Unmarshal(data, &event); err != nil {
			return fmt.Errorf("unreadable event in the stream: %w", err)
		}
		if err := handle(&event); err != nil {
			return err
		}
	}
	return events.Err()
}

// copilotHeaders say who began the request, which decides its price, and whether it holds images.
func copilotHeaders(messages []*coveyv1.Message) []option.RequestOption {
	initiator := "agent"
	if n := len(messages); n > 0 && messages[n-1].GetRole() == coveyv1.Role_ROLE_USER {
		initiator = "user"
	}
	options := []option.RequestOption{option.WithHeader("X-Initiator", initiator), option.WithHeader("Openai-Intent", "conversation-edits")}
	for _, message := range messages {
		for _, part := range message.GetParts() {
			if part.GetAttachment() != nil || len(part.GetResult().GetAttachments()) > 0 {
				return append(options, option.WithHeader("Copilot-Vision-Request", "true"))
			}
		}
	}
	return options
}

// isOpenAI reports whether the server is OpenAI's own, or Azure's copy of it.
func isOpenAI(call *wire.Call) bool { return call.Package == "openai" || call.Package == "azure" }

// sampling adds the settings that both protocols name alike.
func sampling(call *wire.Call, body wire.Object) {
	call.Sampling(body, "top_p")
	if key := call.PromptCacheKey(); key != "" && (isOpenAI(call) || call.Package == "xai" || call.Settings["setCacheKey"] == true) {
		body["prompt_cache_key"] = key
	}
	if call.ForbidCalls && len(call.Tools) > 0 {
		body["tool_choice"] = "none"
	}
}

// streamError reads an error that came as an event. It returns nil if there was none.
func streamError(raw json.RawMessage) error {
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	return wire.Classify(0, nil, wire.JSON(wire.Object{"error": raw}))
}

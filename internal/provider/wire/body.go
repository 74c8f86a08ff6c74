package wire

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Object is a JSON object. Its keys are written in order, so equal objects give equal bytes.
type Object = map[string]any

// JSON encodes a value that is made of JSON's own types.
func JSON(value any) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("wire: %T is not JSON: %v", value, err))
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// With adds a field to the end of an encoded object that is not empty.
func With(object json.RawMessage, name string, value any) json.RawMessage {
	return slices.Concat(object[:len(object)-1], []byte(`,"`+name+`":`), JSON(value), []byte("}"))
}

// Body writes the fields and then the history as a list, last, so that a request extends the one
// before it. With blocks set, neighbouring turns of one role become one message that holds their
// items in that field. Otherwise each item is an entry of the list.
func Body(fields Object, list, blocks string, turns []Turn) []byte {
	delete(fields, list)
	head := With(JSON(fields), list, []any{})
	size := len(head)
	for _, turn := range turns {
		size += len(`{"role":"","":[]},`) + len(turn.Role) + len(blocks)
		for _, item := range turn.Items {
			size += len(item) + 1
		}
	}
	body := append(make([]byte, 0, size), head[:len(head)-len("]}")]...)
	separate := func() {
		if body[len(body)-1] != '[' {
			body = append(body, ',')
		}
	}
	for i, turn := range turns {
		if blocks != "" && (i == 0 || turns[i-1].Role != turn.Role) {
			separate()
			body = append(body, `{"role":"`+turn.Role+`","`+blocks+`":[`...)
		}
		for _, item := range turn.Items {
			separate()
			body = append(body, item...)
		}
		if blocks != "" && (i == len(turns)-1 || turns[i+1].Role != turn.Role) {
			body = append(body, "]}"...)
		}
	}
	return append(body, "]}"...)
}

// Sending returns a client that replaces the body of a request, for SDKs that take no raw one.
func (c *Call) Sending(body []byte) *http.Client {
	return &http.Client{Transport: RoundTripper(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, _ = r.GetBody()
		r.ContentLength = int64(len(body))
		return c.HTTP.Transport.RoundTrip(r)
	})}
}

// MarkHistory passes mark the last item of this request and of the one before it: the first
// writes the cache, and the second finds the last write however many blocks lie between. With one
// marker each for the tools and the system prompt, that makes four, which is Claude's limit.
func (c *Call) MarkHistory(turns []Turn, mark func(item json.RawMessage) json.RawMessage) {
	left := 2
	for i := len(turns) - 1; i >= 0 && left > 0 && c.Cache.Messages; i-- {
		if turns[i].Role != "assistant" && (i == len(turns)-1 || turns[i+1].Role == "assistant") {
			items := slices.Clone(turns[i].Items)
			items[len(items)-1] = mark(items[len(items)-1])
			turns[i].Items = items
			left--
		}
	}
}

// PromptCacheKey is the request's cache key within OpenAI's limit of 64 characters, or "".
func (c *Call) PromptCacheKey() string {
	if !c.Cache.On() || c.CacheKey == "" || c.Settings["setCacheKey"] == false {
		return ""
	}
	sum := sha256.Sum256([]byte(c.CacheKey))
	return hex.EncodeToString(sum[:16])
}

// AdaptTools returns the tools with their schemas adapted. It drops, with a warning, those
// that cannot be, and those past the provider's limit (0 for none).
func (c *Call) AdaptTools(adapt func(json.RawMessage) (json.RawMessage, error), limit int) []provider.Tool {
	var tools []provider.Tool
	for _, tool := range c.Tools {
		schema, err := adapt(tool.Schema)
		switch {
		case err != nil:
			c.Warn("tool %q is left out: %v", tool.Name, err)
		case !validToolName(tool.Name):
			c.Warn("tool %q is left out: a name must be 1 to 64 letters, digits, _ or -", tool.Name)
		case limit > 0 && len(tools) == limit:
			c.Warn("tool %q is left out: the provider takes %d tools", tool.Name, limit)
		default:
			tool.Schema = schema
			tools = append(tools, tool)
		}
	}
	c.Tools = tools
	return tools
}

// DataURL holds an attachment inline.
func DataURL(a *coveyv1.Attachment) string {
	return "data:" + a.GetMediaType() + ";base64," + base64.StdEncoding.EncodeToString(a.GetData())
}

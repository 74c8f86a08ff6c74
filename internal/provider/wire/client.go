// Package wire holds what every protocol shares: one attempt's life, the history in a form that
// the model accepts, the gathering of a reply, and the meaning of failures.
//
// A protocol leaves addressing, signing and stream decoding to its maker's SDK, but joins the body
// from messages that were encoded once. The SDKs would marshal the whole history at every step.
package wire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Protocol sends a call through call.HTTP and feeds the stream to call.Reply.
type Protocol func(ctx context.Context, call *Call) error

// Target is a model and the way to reach it.
type Target struct {
	// ID is "provider/model". Model.ID is the name on the wire.
	ID    string
	Model config.Model
	// Package is the name that selects the protocol, as in OpenCode's `npm` but without "@ai-sdk/".
	Package string
	BaseURL string
	Key     string
	Headers map[string]string
	// Cloud is set for a model on Bedrock or Vertex.
	Cloud Cloud
	// Settings are the provider's options.
	Settings Options
}

// Cloud is an account at a cloud provider.
type Cloud struct {
	Project, Region string
	// Identity is the same for callers whose credentials come from the same place.
	Identity string
	// Authorize, if set, adds credentials to a request that is about to be sent.
	Authorize func(*http.Request) error
}

// Is reports whether the model's name or family holds one of the words.
func (t *Target) Is(words ...string) bool {
	name := strings.ToLower(t.Model.ID + " " + t.Model.Family)
	for _, word := range words {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}

// Client is a provider.Client over a Protocol.
type Client struct {
	Target    *Target
	Protocol  Protocol
	Transport http.RoundTripper
	History   *History
}

// Call is one request on its way.
type Call struct {
	*Target
	provider.Request
	// Tuning is the model's options, then the agent's, then the variant's.
	Tuning Options
	Cache  CachePolicy
	// HTTP turns every refusal into a *provider.Error.
	HTTP  *http.Client
	Reply *Reply

	history  *History
	warnings []string
	stall    *time.Timer
	begun    func()
	events   int
}

// Alive notes that an event has arrived. Keep-alive comments are not events.
func (c *Call) Alive() {
	c.events++
	c.begun()
	c.awaitEvent()
}

func (c *Call) awaitEvent() { c.stall.Reset(c.Settings.timeout("chunkTimeout", defaultTimeout)) }

// Warn tells the user of something that was left out.
func (c *Call) Warn(format string, args ...any) {
	c.warnings = append(c.warnings, c.ID+": "+fmt.Sprintf(format, args...))
}

const (
	defaultTimeout = 5 * time.Minute
	maxErrorBytes  = 64 << 10
)

// Stream makes one attempt, and a second without signatures or files if the provider rejects those.
func (c *Client) Stream(ctx context.Context, req provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	reply, err := c.attempt(ctx, req, onDelta)
	if blamed := rejected(err); blamed != 0 && c.History.withhold(blamed, c.Target.ID, req.Messages) {
		reason := c.Target.Explain(err).Message
		if reply, err = c.attempt(ctx, req, onDelta); err == nil && blamed == files {
			reply.Warnings = append(reply.Warnings, "images and PDFs so far are left out: "+reason)
		}
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, c.Target.Explain(err)
}

func (c *Client) attempt(ctx context.Context, req provider.Request, onDelta func(coveyv1.DeltaKind, string)) (*provider.Reply, error) {
	call := &Call{Target: c.Target.adjustedBy(req), Request: req, history: c.History, begun: provider.Begun(ctx), Reply: &Reply{onDelta: onDelta}}
	if err := call.tune(); err != nil {
		return nil, Fatalf("%v", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	call.Reply.abort = cancel
	failAfter := func(d time.Duration, message string) *time.Timer {
		return time.AfterFunc(d, func() { cancel(&provider.Error{Failure: provider.Retry, Message: message}) })
	}
	defer failAfter(call.Settings.timeout("timeout", never), "the reply took longer than options.timeout").Stop()
	call.stall = failAfter(call.Settings.timeout("headerTimeout", defaultTimeout), "the stream stalled")
	defer call.stall.Stop()
	var refusal error // kept apart, as an SDK may flatten the error that it is given
	call.HTTP = &http.Client{Transport: RoundTripper(func(r *http.Request) (*http.Response, error) {
		response, err := call.Send(c.Transport, r)
		if err == nil {
			err = notAStream(response)
		}
		if refusal = err; err != nil {
			return nil, err
		}
		call.awaitEvent()
		return response, nil
	})}

	err := c.Protocol(ctx, call)
	if err != nil || call.Reply.Finish == "" || call.Reply.size > maxReplyBytes {
		// A stream whose only event is an error is a refusal, for which nobody is charged.
		_, said := errors.AsType[*provider.Error](err)
		if refused := call.events == 1 && said && ctx.Err() == nil; req.Wasted != nil && call.events > 0 && !refused {
			req.Wasted(call.Reply.wasted(c.Target, req.InputTokens))
		}
		return nil, cmp.Or(context.Cause(ctx), refusal, err, errors.New("the stream ended before the reply did"))
	}
	reply := call.Reply.build(c.Target)
	reply.Warnings = call.warnings
	return reply, nil
}

// notAStream catches a web page in place of a reply, and an error that came with status 200.
// It reads only the first byte of a stream, which some servers label as JSON.
func notAStream(response *http.Response) error {
	if strings.Contains(response.Header.Get("Content-Type"), "stream") {
		return nil
	}
	body := bufio.NewReader(response.Body)
	if first, _ := body.Peek(1); string(first) != "{" && string(first) != "<" {
		response.Body = struct {
			io.Reader
			io.Closer
		}{body, response.Body}
		return nil
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes)); gjson.GetBytes(text, "error").Type != gjson.Null {
		return Classify(0, response.Header, text)
	}
	return Fatalf("the server sent %q and not a stream: check options.baseURL", response.Header.Get("Content-Type"))
}

// Send adds the target's headers to a request and returns a response only if it is a success.
// It follows no redirect, which could carry the key to another host.
func (t *Target) Send(transport http.RoundTripper, r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", "covey")
	for name, value := range t.Headers {
		r.Header.Set(name, value)
	}
	if t.Cloud.Authorize != nil {
		if err := t.Cloud.Authorize(r); err != nil {
			return nil, err
		}
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		return nil, unreachable(r.URL.Host, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	failure := Classify(response.StatusCode, response.Header, body)
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	failure.Message = redact(failure.Message, token, r.Header.Get("X-Amz-Security-Token"))
	return nil, failure
}

// RoundTripper makes a function an http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls f.
func (f RoundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

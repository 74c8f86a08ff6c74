package conformance

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestRefusalsAreClassifiedAndNeverRetried(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		for _, test := range []struct {
			refusal step
			failure provider.Failure
			wait    time.Duration
			says    string
		}{
			{refuse(401, `{"error":{"message":"bad key `+secret+`\n\u001b[2Jrevoked"}}`), provider.Fatal, 0, "HTTP 401: bad key [key] [2Jrevoked"},
			{refuse(429, `{"error":{"message":"slow down"}}`, "Retry-After", "1"), provider.Wait, time.Second, "slow down"},
			{refuse(429, ``, "Retry-After", "20000"), provider.Wait, 20000 * time.Second, "Too Many Requests"},
			{refuse(500, `<html>oops</html>`), provider.Retry, 0, "oops"},
			{refuse(400, `{"message":"prompt is too long: 9 tokens > 8"}`), provider.Overflow, 0, "too long"},
			{refuse(307, ``, "Location", "/elsewhere"), provider.Fatal, 0, "HTTP 307"},
			{refuse(200, `<html>Sign in</html>`), provider.Fatal, 0, "baseURL"},
			{refuse(200, `{"error":{"code":429,"message":"busy"}}`), provider.Wait, 0, "busy"},
		} {
			m.then(test.refusal)
			failure := converseAbout(t).fail(m.client())
			if failure.Failure != test.failure || failure.RetryAfter != test.wait || !strings.Contains(failure.Message, test.says) {
				t.Errorf("got %+v, want %v, %v and %q", *failure, test.failure, test.wait, test.says)
			}
		}
	})
}

func TestErrorsInMidStreamAreClassified(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		for _, test := range []struct {
			kind, message string
			want          provider.Failure
		}{
			{"overloaded", "busy", provider.Retry}, {"limited", "not so fast", provider.Wait},
			{"invalid", "no good", provider.Fatal}, {"invalid", "Input is too long", provider.Overflow},
		} {
			m.then(func(w http.ResponseWriter, _ *http.Request) {
				m.send(w, append(m.unfinished(text("Half an ans")), m.failure(test.kind, test.message))...)
			})
			if failure := converseAbout(t).fail(m.client()); failure.Failure != test.want || !strings.Contains(failure.Message, test.message) {
				t.Errorf("got %+v, want %v", *failure, test.want)
			}
		}
	})
}

func TestAStreamCutAnywhereYieldsNothing(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		var stream []byte
		for _, event := range m.unfinished(text("Half an answer"), call("aaaaaaaa1", `{"path":"a"}`)) {
			stream = append(stream, m.frame(event)...)
		}
		model := m.client()
		for end := len(stream); end >= 0; end -= 41 {
			m.then(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(stream[:end]) })
			equal(t, "failure", converseAbout(t).fail(model).Failure, provider.Retry)
		}
	})
}

func TestAReplyThatBreaksOffIsCountedAndARefusalIsNot(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		half := m.unfinished(text(strings.Repeat("word", 1000)))
		for name, c := range map[string]struct {
			reply   step
			counted bool
		}{
			"cut": {func(w http.ResponseWriter, _ *http.Request) { m.send(w, half...) }, true},
			"late error": {func(w http.ResponseWriter, _ *http.Request) {
				m.send(w, append(half, m.failure("overloaded", "busy"))...)
			}, true},
			"early error": {func(w http.ResponseWriter, _ *http.Request) { m.send(w, m.failure("overloaded", "busy")) }, false},
			"refusal":     {refuse(500, "oops"), false},
		} {
			var wasted *coveyv1.Usage
			conversation := converseAbout(t)
			conversation.InputTokens, conversation.Wasted = 77, func(usage *coveyv1.Usage) { wasted = usage }
			m.then(c.reply)
			_ = conversation.fail(m.client())
			if c.counted != (wasted != nil) || c.counted && (wasted.GetInputTokens() == 0 || wasted.GetOutputTokens() < 1000) {
				t.Errorf("%s: counted as %v", name, wasted)
			}
		}
	})
}

// idling starts a reply, and then sends only keep-alives.
func (m *mock) idling(w http.ResponseWriter, r *http.Request) {
	m.send(w, m.unfinished(text("Half an ans"))...)
	for r.Context().Err() == nil {
		_, _ = io.WriteString(w, m.idle)
		m.send(w)
		time.Sleep(5 * time.Millisecond)
	}
}

func TestAStalledStreamIsGivenUp(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		for option, stall := range map[string]step{"chunkTimeout": m.idling, "headerTimeout": silent, "timeout": m.idling} {
			m := newMock(t, m.route)
			m.always, m.options()[option] = stall, 50.0
			failure := converseAbout(t).fail(m.client())
			if failure.Failure != provider.Retry || !strings.Contains(failure.Message, "stalled") && !strings.Contains(failure.Message, "options.timeout") {
				t.Errorf("%s: got %+v", option, *failure)
			}
		}
	})
}

func TestCancellingEndsTheStream(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		m.then(m.idling)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := m.client().Stream(ctx, converseAbout(t).Request, func(coveyv1.DeltaKind, string) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAServerThatHangsUpIsNamed(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
		defer server.Close()
		m.options()["baseURL"] = server.URL
		if failure := converseAbout(t).fail(m.client()); failure.Failure != provider.Retry || !strings.Contains(failure.Message, "cannot reach "+server.Listener.Addr().String()) {
			t.Errorf("got %+v", *failure)
		}
	})
}

func TestTheDaemonsOwnEnvironmentIsIgnored(t *testing.T) {
	wrong := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the daemon's address was used") }))
	defer wrong.Close()
	for _, name := range strings.Fields(`OPENAI_BASE_URL ANTHROPIC_BASE_URL ANTHROPIC_BEDROCK_BASE_URL GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL AWS_ENDPOINT_URL`) {
		t.Setenv(name, wrong.URL)
	}
	for _, name := range strings.Fields(`OPENAI_API_KEY OPENAI_ORG_ID ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_GENAI_API_VERSION AWS_BEARER_TOKEN_BEDROCK`) {
		t.Setenv(name, "the-daemons")
	}
	for _, r := range routes {
		m := newMock(t, r)
		if !strings.Contains(r.npm, "vertex") && r.npm != "amazon-bedrock" && r.npm != "azure" {
			delete(m.options(), "apiKey") // A gateway that needs no key must be sent none.
		}
		m.then(m.reply(text("Hi.")))
		converseAbout(t).step(m.client())
		for name, values := range m.last().header {
			if strings.Contains(values[0], "the-daemons") {
				t.Errorf("%s sends %s: %s", r.name, name, values)
			}
		}
	}
}

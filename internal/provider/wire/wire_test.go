package wire

import (
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestFailuresAreReadFromStatusAndBody(t *testing.T) {
	for _, test := range []struct {
		status int
		body   string
		want   provider.Failure
	}{
		{400, `{"error":{"code":"context_length_exceeded"}}`, provider.Overflow},
		{400, `input length and max_tokens exceed context limit: 190000 + 32000 > 200000`, provider.Overflow},
		{400, `The input token count (9) exceeds the maximum number of tokens allowed (8).`, provider.Overflow},
		{400, `This model's maximum prompt length is 131072`, provider.Overflow},
		{500, `the request exceeds the available context size`, provider.Overflow},
		{413, ``, provider.Overflow},
		{429, `Request too large for gpt-5 on tokens per min`, provider.Overflow},
		{429, `Too many tokens, please wait before trying again.`, provider.Wait},
		{0, `ThrottlingException: Too many tokens`, provider.Wait},
		{429, `{"error":{"code":"insufficient_quota"}}`, provider.Wait},
		{400, `Your credit balance is too low`, provider.Wait},
		{402, ``, provider.Wait},
		{529, `{"error":{"type":"overloaded_error"}}`, provider.Retry},
		{408, ``, provider.Retry},
		{409, ``, provider.Retry},
		{0, `{"error":{"code":"502"}}`, provider.Retry},
		{403, `requires a quota project`, provider.Fatal},
		{404, `no such model`, provider.Fatal},
		{422, `unknown field in ` + strings.Repeat("the request ", 100) + "about a rate limit", provider.Fatal},
	} {
		if got := Classify(test.status, nil, []byte(test.body)).Failure; got != test.want {
			t.Errorf("%d %s: got %v, want %v", test.status, test.body, got, test.want)
		}
	}
	if Classify(500, http.Header{"X-Should-Retry": {"false"}}, nil).Failure != provider.Fatal {
		t.Error("X-Should-Retry is ignored")
	}
}

func TestWaitsAreReadFromHeadersAndBodies(t *testing.T) {
	for given, want := range map[[3]string]time.Duration{
		{"Retry-After", "1.5"}:                           1500 * time.Millisecond,
		{"Retry-After-Ms", "20"}:                         20 * time.Millisecond,
		{"Retry-After", "1e300"}:                         maxRetryAfter,
		{"Retry-After", "NaN"}:                           0,
		{"Retry-After", "-1"}:                            0,
		{"Retry-After", "Wed, 21 Oct 2015 07:28:00 GMT"}: 0,
		{"Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT"}: maxRetryAfter,
		{"X", "", `[{"retryDelay": "37s"}]`}:             37 * time.Second,
		{"X", "", `Please try again in 1m2.5s.`}:         62500 * time.Millisecond,
	} {
		if got := Classify(429, http.Header{given[0]: {given[1]}}, []byte(given[2])).RetryAfter; got != want {
			t.Errorf("%q: got %v, want %v", given, got, want)
		}
	}
}

func TestPricesFollowTheKindOfTokenAndTheSizeOfThePrompt(t *testing.T) {
	cost := config.Cost{
		Prices:   config.Prices{Input: new(4.0), Output: new(16.0), CacheRead: new(0.5), CacheWrite: new(5.0)},
		Over200K: config.Prices{Input: new(8.0)},
	}
	for _, test := range []struct {
		usage    *coveyv1.Usage
		dollars  float64
		unpriced bool
	}{
		{&coveyv1.Usage{CacheWriteTokens: 100_000, OutputTokens: 125_000}, 2.5, false},
		{&coveyv1.Usage{InputTokens: 250_000, OutputTokens: 1}, 2, true},
		{&coveyv1.Usage{}, 0, true},
	} {
		if price(test.usage, cost); test.usage.Cost != test.dollars || test.usage.Unpriced != test.unpriced {
			t.Errorf("got %v, want $%v and unpriced %v", test.usage, test.dollars, test.unpriced)
		}
	}
}

func TestAnEncodingDiesWithItsMessage(t *testing.T) {
	var history History
	history.entry(&coveyv1.Message{})
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		runtime.GC()
		held := false
		for range history.entries.Range {
			held = true
		}
		if !held {
			return
		}
	}
	t.Error("the entry is still held")
}

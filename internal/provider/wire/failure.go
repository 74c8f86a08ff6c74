package wire

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/covey-dev/covey/internal/provider"
)

const (
	maxMessageRunes = 500
	// reasonBytes of a body hold its reason. The rest may quote the request, with any words in it.
	reasonBytes   = 1000
	maxRetryAfter = 30 * 24 * time.Hour
	// Shorter keys are placeholders for local servers, and would match ordinary words.
	minSecretLength = 8
)

func wording(alternatives ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + strings.Join(alternatives, "|")) })
}

var (
	overflowWords = wording(`context[_ ](length|window|size|limit)`, `(prompt|input) (is )?too (long|large)`,
		`maximum (prompt|input) length`, `input token count.*exceeds`, `reduce the length of the messages`,
		`exceeded model token limit`, `token count of \d+ exceeds`, `request[_ ](entity )?too[_ ]large`,
		`too many (input )?tokens`, `max_prompt_tokens_exceeded`, `exceeds max(imum)? length`, `longer than the maximum model length`)
	waitWords = wording(`rate[_ -]?limit`, `too many requests`, `throttl`, `quota`, `resource[_ ]exhausted`,
		`credit balance`, `insufficient (credits|balance)`, `usage limit`, `please wait`, `billing_error`)
	fatalWords  = wording(`invalid[_ ](request|argument|prompt|image)`, `authentication`, `permission`, `not[_ ]found`, `validation`, `policy`)
	opaqueWords = wording(`signature`, `encrypted[_ ]content`, `redacted_thinking`, "`thinking`.*block", `reasoning[_ ](details|item)`)
	fileWords   = wording(`image`, `\bpdf`, `\bdocuments?\b`, `media[_ ]type`, `mime`, `\bvision`, `multimodal`)
	waitHint    = wording(`(?:"retryDelay":\s*"|try again in |retry in )((?:[\d.]+(?:ms|s|m|h))+)`)
)

// Fatalf is a failure that no retry will mend.
func Fatalf(format string, args ...any) *provider.Error {
	return &provider.Error{Failure: provider.Fatal, Message: fmt.Sprintf(format, args...)}
}

// Classify reads a provider's error. The status is 0 for one that arrived in mid-stream.
func Classify(status int, header http.Header, body []byte) *provider.Error {
	text := string(body)
	message := describe(text)
	if status != 0 {
		message = strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", status, cmp.Or(message, http.StatusText(status))), ": ")
	} else if code := cmp.Or(gjson.Get(text, "error.code").Int(), gjson.Get(text, "code").Int()); code >= 400 && code < 600 {
		status = int(code)
	}
	return &provider.Error{Failure: failureOf(status, header, text[:min(len(text), reasonBytes)]), Message: message, RetryAfter: retryAfter(header, text)}
}

// failureOf starts from the SDKs' rule, which retries 408, 409, 429 and 5xx unless the
// X-Should-Retry header says otherwise.
func failureOf(status int, header http.Header, body string) provider.Failure {
	switch {
	case status == http.StatusUnauthorized:
		return provider.Fatal
	case status == http.StatusRequestEntityTooLarge,
		// OpenAI's answer to one request that is larger than a whole minute's allowance.
		status == http.StatusTooManyRequests && strings.Contains(body, "Request too large"):
		return provider.Overflow
	case status == http.StatusTooManyRequests, status == http.StatusPaymentRequired:
		return provider.Wait
	case status != http.StatusForbidden && waitWords().MatchString(body):
		return provider.Wait
	case overflowWords().MatchString(body):
		return provider.Overflow
	case header.Get("X-Should-Retry") == "true":
		return provider.Retry
	case header.Get("X-Should-Retry") == "false", status == 0 && fatalWords().MatchString(body):
		return provider.Fatal
	case status == 0, status == http.StatusRequestTimeout, status == http.StatusConflict,
		status == http.StatusFailedDependency, status >= http.StatusInternalServerError:
		return provider.Retry
	}
	return provider.Fatal
}

func describe(body string) string {
	for _, path := range []string{"error.message", "0.error.message", "error", "message", "Message", "detail"} {
		if field := gjson.Get(body, path); field.Type == gjson.String && field.Str != "" {
			// OpenRouter keeps the upstream provider's reason apart.
			return strings.TrimSpace(field.Str + " " + gjson.Get(body, "error.metadata.raw").Str)
		}
	}
	return strings.TrimSpace(body)
}

func retryAfter(header http.Header, body string) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = time.Until(date).Seconds()
	} else if hint := waitHint().FindStringSubmatch(body); hint != nil {
		d, _ := time.ParseDuration(hint[1])
		seconds = d.Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

func unreachable(host string, err error) *provider.Error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return Fatalf("cannot trust %s (name a private CA in SSL_CERT_FILE): %v", host, err)
	}
	return &provider.Error{Failure: provider.Retry, Message: fmt.Sprintf("cannot reach %s: %v", host, err)}
}

// rejected says what a refusal blames, if a request could do without it.
func rejected(err error) content {
	failure, ok := errors.AsType[*provider.Error](err)
	switch {
	case !ok || failure.Failure != provider.Fatal || strings.HasPrefix(failure.Message, "HTTP 401") || strings.HasPrefix(failure.Message, "HTTP 403"):
	case opaqueWords().MatchString(failure.Message):
		return signatures
	case fileWords().MatchString(failure.Message):
		return files
	}
	return 0
}

// Explain makes any error one printable line that names the model and holds no key.
// An error that was not classified comes from a broken stream, and is worth a retry.
func (t *Target) Explain(err error) *provider.Error {
	failure := provider.Error{Failure: provider.Retry, Message: err.Error()}
	if classified, ok := errors.AsType[*provider.Error](err); ok {
		failure = *classified
	}
	message := redact(failure.Message, t.Key)
	for _, value := range t.Headers {
		message = redact(message, value, strings.TrimPrefix(value, "Bearer "))
	}
	words := strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxMessageRunes {
		line = append(line[:maxMessageRunes], '…')
	}
	failure.Message = t.ID + ": " + string(line)
	return &failure
}

func redact(message string, secrets ...string) string {
	for _, secret := range secrets {
		if len(secret) >= minSecretLength {
			message = strings.ReplaceAll(message, secret, "[key]")
		}
	}
	return message
}

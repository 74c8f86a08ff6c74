package conformance

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// cassette is a real conversation in go-vcr's format.
type cassette struct {
	Interactions []struct {
		Request  struct{ Body, URL string }
		Response struct {
			Body    string
			Headers http.Header
		}
	}
}

// TestRecordingsReplay takes each recorded follow-up request as the truth about what the provider
// accepted back.
func TestRecordingsReplay(t *testing.T) {
	dir := os.Getenv("COVEY_TEST_WIRE")
	if dir == "" {
		t.Skip("COVEY_TEST_WIRE does not name a folder of recordings")
	}
	direct, _ := filepath.Glob(filepath.Join(dir, "*.yaml"))
	below, _ := filepath.Glob(filepath.Join(dir, "*", "*.yaml"))
	files := append(direct, below...)
	if len(files) == 0 {
		t.Fatalf("no recordings in %s", dir)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			data, err := os.ReadFile(file)
			var recorded cassette
			if err := cmp.Or(err, yaml.Unmarshal(data, &recorded)); err != nil {
				t.Fatal(err)
			}
			replay(t, recorded)
		})
	}
}

var encrypted = regexp.MustCompile(`"response.output_item.done".*"encrypted_content":"([^"]+)"`)

func replay(t *testing.T, recorded cassette) {
	m := newMock(t, recordedRoute(recorded.Interactions[0].Request.URL))
	// Providers' own fields and ids pass here, so the mock's rules are not applied.
	understand := func(body string) seen {
		s, _ := m.parse(seen{body: gjson.Parse(body)})
		return s
	}
	sent := make(chan string, len(recorded.Interactions))
	responses := recorded.Interactions
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		response := responses[0].Response
		responses = responses[1:]
		sent <- string(body)
		w.Header().Set("Content-Type", response.Headers.Get("Content-Type"))
		_, _ = io.WriteString(w, response.Body)
	}))
	defer server.Close()
	m.options()["baseURL"] = server.URL

	c, streamed := converseAbout(t), ""
	var reply *provider.Reply
	for _, interaction := range recorded.Interactions {
		reply = c.step(m.client())
		c.resume()
		got, want := understand(<-sent), understand(interaction.Request.Body)
		equalLists(t, "calls", comparableCalls(got, streamed), comparableCalls(want, streamed))
		// The recording client dropped some signatures, such as Responses' encrypted reasoning.
		for _, signature := range append(signaturesOf(want), stringsAt(want.body, "messages.#.reasoning_details.#.data|@flatten")...) {
			equal(t, "sent back "+signature, strings.Contains(got.body.Raw, `"`+signature+`"`), true)
		}
		if m.name == "responses" {
			equal(t, "reasoning items", len(got.of("thought")), len(encrypted.FindAllString(streamed, -1)))
			for _, match := range encrypted.FindAllStringSubmatch(streamed, -1) {
				equal(t, "encrypted reasoning goes back", slices.Contains(signaturesOf(got), match[1]), true)
			}
		}
		for _, thought := range want.of("thought") {
			equal(t, "sent back "+thought.text, slices.ContainsFunc(got.items, func(i item) bool { return i.text == thought.text }), true)
		}
		equal(t, "tokens are counted", reply.Usage.InputTokens+reply.Usage.CacheReadTokens > 0 && reply.Usage.OutputTokens > 0, true)
		streamed += interaction.Response.Body
	}
	words := slices.ContainsFunc(reply.Message.Parts, func(part *coveyv1.Part) bool { return part.GetText() != "" })
	equal(t, "ends in words", reply.Finish == "stop" && words, true)
}

// comparableCalls blanks the ids that a client made up because Gemini gave none.
func comparableCalls(s seen, streamed string) (calls []string) {
	for _, call := range s.of("call") {
		if s.body.Get("contents").Exists() && !strings.Contains(streamed, `"id": "`+call.id+`"`) {
			call.id = ""
		}
		if call.signature == wire.UnsignedCall {
			call.signature = ""
		}
		calls = append(calls, fmt.Sprintf("%s %s %s %s", call.id, call.name, wire.JSON(gjson.Parse(call.text).Value()), call.signature))
	}
	return calls
}

func recordedRoute(address string) route {
	u, _ := url.Parse(address)
	for _, rule := range [][2]string{
		{"/responses", "responses"}, {"/v1/messages", "messages"}, {"invoke-with", "bedrock-messages"}, {"streamRawPredict", "vertex-messages"},
		{"generativelanguage", "gemini"}, {"aiplatform", "vertex-gemini"}, {"openrouter", "openrouter"}, {"azure", "azure-chat"},
	} {
		if strings.Contains(u.Host+u.Path, rule[0]) {
			return routeNamed(rule[1])
		}
	}
	return routeNamed("chat")
}

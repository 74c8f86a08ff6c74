package conformance

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/provider/registry"
	"github.com/covey-dev/covey/internal/provider/wire"
)

const secret = "sk-test-0123456789"

type object = map[string]any

// item is a piece of a conversation in no protocol's terms.
type item struct {
	// kind is user, text, thought, redacted, call, result, image or pdf.
	kind                      string
	text, id, name, signature string
}

// seen is a request as a mock understood it.
type seen struct {
	header  http.Header
	body    gjson.Result
	system  string
	items   []item
	tools   []string
	forbids bool
}

func (s seen) of(kind string) []item {
	return slices.DeleteFunc(slices.Clone(s.items), func(i item) bool { return i.kind != kind })
}

// answer is a scripted reply. Each counts 100 fresh, 40 cached and 20 output tokens.
type answer struct {
	items []item
	// long ends it at the output limit.
	long bool
}

// dialect is one protocol as a provider serves it.
type dialect struct {
	// parse refuses what the provider would.
	parse func(seen) (seen, error)
	// events renders a reply. The last `closing` of them say that it is whole.
	events  func(answer) []object
	closing int
	// failure is an error in mid-stream. Its kind is overloaded, limited or invalid.
	failure func(kind, message string) object
	frame   func(object) []byte
	// idle is what the server sends when it has nothing to say.
	idle        string
	contentType string
}

// route is a way to a model.
type route struct {
	name, npm, model string
	dialect
	path, keyHeader string
	options         object
	// markers is how many cache markers a long conversation carries.
	markers int
}

var routes = []route{
	{"chat", "openai-compatible", "gpt-oss", chat, "/chat/completions", "Authorization", nil, 0},
	{"mistral", "mistral", "devstral", mistral, "/chat/completions", "Authorization", nil, 0},
	{"openrouter", "openrouter", "claude-x", chat, "/chat/completions", "Authorization", nil, 3},
	{"copilot", "github-copilot", "gpt-4.1", chat, "/chat/completions", "Authorization", nil, 0},
	{"azure-chat", "azure", "gpt-4.1", chat, "/openai/v1/chat/completions", "Api-Key", object{"useCompletionUrls": true}, 0},
	{"responses", "openai", "gpt-5", responses, "/responses", "Authorization", nil, 0},
	{"azure-responses", "azure", "gpt-5", responses, "/openai/v1/responses", "Api-Key", nil, 0},
	{"messages", "anthropic", "claude-x", messages, "/v1/messages", "X-Api-Key", nil, 4},
	{"bedrock-messages", "amazon-bedrock", "us.anthropic.claude-x:0", bedrockMessages, "/model/us.anthropic.claude-x:0/invoke-with-response-stream", "Authorization", nil, 4},
	{"vertex-messages", "google-vertex/anthropic", "claude-x@1", messages, "/v1/projects/p/locations/l/publishers/anthropic/models/claude-x@1:streamRawPredict", "Authorization", object{"project": "p", "location": "l"}, 4},
	{"gemini", "google", "gemini-3-pro", gemini(false), "/v1beta/models/gemini-3-pro:streamGenerateContent", "X-Goog-Api-Key", nil, 0},
	{"vertex-gemini", "google-vertex", "gemini-3-pro", gemini(true), "/v1/projects/p/locations/l/publishers/google/models/gemini-3-pro:streamGenerateContent", "Authorization", object{"project": "p", "location": "l"}, 0},
	{"converse", "amazon-bedrock", "us.amazon.nova-pro", converse, "/model/us.amazon.nova-pro/converse-stream", "Authorization", nil, 1},
}

func routeNamed(name string) route {
	return routes[slices.IndexFunc(routes, func(r route) bool { return r.name == name })]
}

func onEveryRoute(t *testing.T, test func(*testing.T, *mock)) {
	for _, r := range routes {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			test(t, newMock(t, r))
		})
	}
}

type step func(http.ResponseWriter, *http.Request)

// mock is a provider that follows a script, and fails the test at a request that is malformed or surplus.
type mock struct {
	route
	t   testing.TB
	cfg *config.Config
	env config.Env

	mu       sync.Mutex
	script   []step
	always   step
	requests []seen
	issued   map[string]bool
}

func newMock(t testing.TB, r route) *mock {
	m := &mock{route: r, t: t, issued: map[string]bool{"": true, wire.UnsignedCall: true}}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	options := object{"baseURL": server.URL, "apiKey": secret, "region": "us-east-1"}
	maps.Copy(options, r.options)
	model := config.Model{
		Limit: config.Limit{Context: 200_000, Output: 32_000}, Reasoning: new(true), Temperature: new(true),
		Modalities: config.Modalities{Input: []string{"text", "image", "pdf"}},
		Cost:       config.Cost{Prices: config.Prices{Input: new(10.0), Output: new(50.0), CacheRead: new(1.0), CacheWrite: new(0.0)}},
	}
	m.cfg = &config.Config{Providers: map[string]config.Provider{r.name: {NPM: "@ai-sdk/" + r.npm, Options: options, Models: map[string]config.Model{r.model: model}}}}
	m.env = isolated(t, server.Listener.Addr().String())
	return m
}

// isolated is an environment in which every way out leads to the mock at this address.
func isolated(t testing.TB, address string) config.Env {
	return config.Env{
		"HOME=" + t.TempDir(), "ALL_PROXY=http://" + address,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=http://" + address, "GCE_METADATA_HOST=" + address,
	}
}

func (m *mock) options() object { return m.cfg.Providers[m.name].Options }

func (m *mock) change(edit func(*config.Model)) {
	model := m.cfg.Providers[m.name].Models[m.model]
	edit(&model)
	m.cfg.Providers[m.name].Models[m.model] = model
}

// client comes from a new registry, as after a restart.
func (m *mock) client() *provider.Model {
	m.t.Helper()
	model, err := registry.New().Model(m.t.Context(), m.cfg, m.env, "")
	if err != nil {
		m.t.Fatal(err)
	}
	return model
}

func (m *mock) then(steps ...step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = append(m.script, steps...)
}

func (m *mock) all() []seen {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *mock) last() seen { return m.all()[len(m.all())-1] }

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	next, err := m.admit(r)
	if err != nil {
		m.t.Errorf("%s refuses the request: %v", m.name, err)
		http.Error(w, "malformed", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", m.contentType)
	next(w, r)
}

func (m *mock) admit(r *http.Request) (step, error) {
	body, _ := io.ReadAll(r.Body)
	if r.URL.Path != m.path || !gjson.ValidBytes(body) {
		return nil, fmt.Errorf("%s %s", r.URL, body)
	}
	request, err := m.parse(seen{header: r.Header, body: gjson.ParseBytes(body)})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, request)
	if err := errors.Join(err, m.checkHistory(request)); err != nil {
		return nil, fmt.Errorf("%w in %.3000s", err, body)
	}
	if m.always != nil {
		return m.always, nil
	}
	if len(m.script) == 0 {
		return nil, errors.New("a surplus request")
	}
	next := m.script[0]
	m.script = m.script[1:]
	return next, nil
}

var plainName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// checkHistory holds the rules that all providers share.
func (m *mock) checkHistory(request seen) error {
	var waiting, used []string
	answering := false
	for _, i := range request.items {
		switch {
		case !m.issued[i.signature]:
			return fmt.Errorf("a signature that this server did not issue: %q", i.signature)
		case i.kind == "call" && (!gjson.Valid(i.text) || !gjson.Parse(i.text).IsObject()):
			return errors.New("arguments that are not a JSON object")
		case i.kind == "call" && (!plainName.MatchString(i.name) || len(request.tools) == 0 || i.id != "" && slices.Contains(used, i.id)):
			return errors.New("a call with a bad name, a repeated id or no tools")
		case i.kind == "call":
			waiting, used, answering = append(waiting, i.id), append(used, i.id), false
		case i.kind == "result" && (len(waiting) == 0 || waiting[0] != i.id || i.text == ""):
			return errors.New("a result that is empty or answers no call")
		case i.kind == "result":
			waiting, answering = waiting[1:], true
		case len(waiting) > 0 && (i.kind == "user" || answering && i.kind == "text"):
			return errors.New("a call without a result")
		case (i.kind == "user" || i.kind == "text") && i.text == "" && i.signature == "":
			return errors.New("empty text")
		}
	}
	if n := len(request.items); n == 0 || len(waiting) > 0 || request.items[n-1].kind == "text" {
		return errors.New("the history does not end with the user")
	}
	return nil
}

func (m *mock) send(w http.ResponseWriter, events ...object) {
	for _, event := range events {
		_, _ = w.Write(m.frame(event))
	}
	_ = http.NewResponseController(w).Flush()
}

func (m *mock) reply(items ...item) step { return m.answer(answer{items: items}) }

func (m *mock) answer(a answer) step {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, i := range a.items {
		m.issued[i.signature] = true
	}
	return func(w http.ResponseWriter, _ *http.Request) { m.send(w, m.events(a)...) }
}

// unfinished is a reply without the events that end it.
func (m *mock) unfinished(items ...item) []object {
	events := m.events(answer{items: items})
	return events[:len(events)-m.closing]
}

func refuse(status int, body string, header ...string) step {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func sse(event object) []byte {
	if kind, ok := event["type"].(string); ok {
		return fmt.Appendf(nil, "event: %s\ndata: %s\n\n", kind, wire.JSON(event))
	}
	return fmt.Appendf(nil, "data: %s\n\n", wire.JSON(event))
}

// halves splits ASCII text, so that it arrives in two events.
func halves(text string) []string { return []string{text[:len(text)/2], text[len(text)/2:]} }

// only refuses a field that the provider does not know.
func only(value gjson.Result, known ...string) error {
	for field := range value.Map() {
		if !slices.Contains(known, field) {
			return fmt.Errorf("unknown field %q", field)
		}
	}
	return nil
}

func refuseIf(broken bool, rule string) error {
	if broken {
		return errors.New(rule)
	}
	return nil
}

func stringsAt(value gjson.Result, path string) (texts []string) {
	for _, member := range value.Get(path).Array() {
		texts = append(texts, member.String())
	}
	return texts
}

// checkSchema holds the rules of OpenAI and Anthropic.
func checkSchema(schema gjson.Result) error {
	return refuseIf(schema.Get("type").Str != "object" || !schema.Get("properties").IsObject() ||
		schema.Get("anyOf").Exists() || schema.Get("oneOf").Exists() || schema.Get("allOf").Exists(), "a schema that is not a plain object")
}

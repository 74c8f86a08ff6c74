package conformance

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/auth"
	"github.com/covey-dev/covey/internal/config/named"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/provider/catalog"
	"github.com/covey-dev/covey/internal/provider/registry"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// offline is an environment in which any request fails the test.
func offline(t *testing.T, pairs ...string) config.Env {
	trap := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("a request to %s", r.Host) }))
	t.Cleanup(trap.Close)
	return append(isolated(t, trap.Listener.Addr().String()), pairs...)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAModelIsPickedOrTheErrorSaysWhatToDo(t *testing.T) {
	own := func(p config.Provider) config.Config {
		p.Models = map[string]config.Model{"b": {}, "a": {}}
		return config.Config{Providers: map[string]config.Provider{"own": p}}
	}
	for _, test := range []struct {
		cfg           config.Config
		env, id, want string
	}{
		{want: "covey auth login"},
		{env: "GITHUB_TOKEN=x HF_TOKEN=x AWS_PROFILE=x GOOGLE_API_KEY=x", want: "no model provider is set up"},
		{env: "GROQ_API_KEY=x OPENAI_API_KEY=x", want: "=openai/gpt-5"},
		{cfg: config.Config{DisabledProviders: []string{"openai"}}, env: "GROQ_API_KEY=x OPENAI_API_KEY=x", want: "=groq/"},
		{cfg: config.Config{Model: "anthropic/claude-haiku-4-5"}, env: "ANTHROPIC_API_KEY=x", want: "=anthropic/claude-haiku-4-5"},
		{cfg: own(config.Provider{API: "http://own.invalid"}), env: "OPENAI_API_KEY=x", want: "=own/a"},
		{cfg: own(config.Provider{API: "http://own.invalid", Blacklist: []string{"a"}}), want: "=own/b"},
		{cfg: own(config.Provider{API: "http://own.invalid", Env: []string{"OWN_KEY"}}), env: "OPENAI_API_KEY=x", want: "set OWN_KEY"},
		{cfg: own(config.Provider{API: "own.invalid:80"}), want: "options.baseURL"},
		{cfg: own(config.Provider{API: "http://own.invalid", NPM: "@ai-sdk/cohere"}), want: `"cohere"`},
		{cfg: own(config.Provider{API: "http://own.invalid", Options: object{"cache": true}}), want: "options.cache"},
		{cfg: config.Config{EnabledProviders: []string{"groq"}}, id: "openai/gpt-5", want: "turned off"},
		{id: "anthropic/claude-sonnet-5", want: "set ANTHROPIC_API_KEY"},
		{id: "antropic/claude-sonnet-5", want: "did you mean anthropic"},
		{env: "ANTHROPIC_API_KEY=x", id: "anthropic/claude-sonet-5", want: "did you mean claude-sonnet-5"},
		{id: "gpt-4o-mini", want: "openai/gpt-4o-mini"},
		{env: "OPENAI_API_KEY=a\x01b", id: "openai/gpt-5", want: "control character"},
		{id: "google-vertex/gemini-2.5-pro", want: "GOOGLE_CLOUD_PROJECT"},
		{id: "azure/my-deployment", want: "AZURE_RESOURCE_NAME"},
		{env: `OPENCODE_AUTH_CONTENT={"openai":{"type":"oauth"}}`, id: "openai/gpt-5", want: "works only in OpenCode"},
	} {
		model, err := registry.New().Model(t.Context(), &test.cfg, offline(t, strings.Fields(test.env)...), test.id)
		got := fmt.Sprint(err)
		if err == nil {
			got = "=" + model.ID
		}
		if !strings.Contains(got, test.want) || strings.Contains(got, "\n") {
			t.Errorf("%q with %q: got %q, want %q", test.id, test.env, got, test.want)
		}
	}
}

func TestEveryCataloguedProviderWorksWithItsKeyAlone(t *testing.T) {
	models, cfg := registry.New(), &config.Config{}
	for _, p := range named.Providers {
		if catalog.Models(p.ID) == nil {
			continue
		}
		env := offline(t, "AZURE_RESOURCE_NAME=r", "GOOGLE_CLOUD_PROJECT=p")
		for _, variable := range p.Keys {
			env = append(env, variable+"=key")
			equal(t, variable+" is secret", slices.Contains(registry.SecretVariables(cfg), variable), true)
		}
		large, err := models.Model(t.Context(), cfg, env, p.ID+"/"+p.Large)
		if err != nil || large.OutputLimit < 1 || large.OutputLimit > large.ContextLimit/2 {
			t.Fatalf("%s: got %+v, %v", p.ID, large, err)
		}
		small, err := models.Small(t.Context(), cfg, env, large.ID)
		if err != nil || small.ContextLimit == 0 || p.Small != "" && small.ID != p.ID+"/"+p.Small {
			t.Errorf("%s: got the small model %+v, %v", p.ID, small, err)
		}
	}
}

func TestConfigurationOverridesTheCatalogue(t *testing.T) {
	cfg := &config.Config{Providers: map[string]config.Provider{"openai": {Whitelist: []string{"fast"}, Models: map[string]config.Model{
		"fast": {ID: "gpt-5", Limit: config.Limit{Context: 50_000}, Cost: config.Cost{Prices: config.Prices{Input: new(7.0)}}},
	}}}}
	env := offline(t, "OPENAI_API_KEY=x")
	model, err := registry.New().Model(t.Context(), cfg, env, "")
	list, listErr := registry.New().List(t.Context(), cfg, env, false)
	if err != nil || listErr != nil || len(list) != 1 {
		t.Fatal(err, listErr, list)
	}
	equal(t, "limits", [3]int{model.ContextLimit, model.InputLimit, model.OutputLimit}, [3]int{50_000, 0, 25_000})
	equal(t, "family", model.UsesPatch && strings.Contains(model.Guidance, "apply_patch"), true)
	equal(t, "prices", [2]float64{list[0].GetInputPrice(), list[0].GetOutputPrice()}, [2]float64{7, 10})
	equalLists(t, "variants", list[0].Variants, []string{"minimal", "low", "medium", "high"})

	cfg.DisabledProviders = []string{"ollama", "lmstudio", "llama.cpp", "vllm"}
	all, _ := registry.New().List(t.Context(), cfg, env, true)
	copilot := all[slices.IndexFunc(all, func(m *coveyv1.Model) bool { return strings.HasPrefix(m.Id, "github-copilot/") })]
	equal(t, "Copilot has a key or a price", copilot.Available || copilot.InputPrice != nil, false)
}

func TestKeysComeFromConfigurationThenLoginThenEnvironment(t *testing.T) {
	m := newMock(t, routeNamed("chat"))
	m.always = m.reply(text("Hi."))
	p := m.cfg.Providers[m.name]
	p.Env = []string{"UNSET", "OWN_KEY"}
	m.cfg.Providers[m.name], m.env = p, append(m.env, "OWN_KEY=from-env\r\n")
	expect := func(key string) {
		t.Helper()
		converseAbout(t).step(m.client())
		equal(t, "key", m.last().header.Get("Authorization"), "Bearer "+key)
	}
	delete(m.options(), "apiKey")
	expect("from-env")
	write(t, filepath.Join(m.env.Home(), ".local/share/opencode/auth.json"), `{"chat":{"type":"api","key":"from-opencode"}}`)
	expect("from-opencode")
	if err := auth.Save(m.env, "chat", "from-login"); err != nil {
		t.Fatal(err)
	}
	expect("from-login")
	m.options()["apiKey"] = "from-config"
	expect("from-config")
	equal(t, "OWN_KEY is secret", slices.Contains(registry.SecretVariables(m.cfg), "OWN_KEY"), true)
}

func TestServersAreAskedForTheirModels(t *testing.T) {
	for id, pages := range map[string]map[string]string{
		"ollama":     {"/v1/models": `{"data":[{"id":"embedder"},{"id":"m:latest"}]}`, "/api/ps": `{"models":[{"name":"m:latest","context_length":8192}]}`},
		"lmstudio":   {"/v1/models": `{"data":[{"id":"m"}]}`, "/api/v0/models": `{"data":[{"id":"m","max_context_length":99999,"loaded_context_length":8192}]}`},
		"llama.cpp":  {"/v1/models": `{"data":[{"id":"m"}]}`, "/props": `{"default_generation_settings":{"n_ctx":8192}}`},
		"vllm":       {"/v1/models": `{"data":[{"id":"m","max_model_len":8192}]}`},
		"mistral":    {"/v1/models": `{"data":[{"id":"m","max_context_length":8192}]}`},
		"togetherai": {"/v1/models": `[{"id":"m","type":"chat","context_length":8192,"pricing":{"input":1,"output":2}},{"id":"painter","type":"image"}]`},
		"own":        {"/v1/models": `{"data":[{"id":"m","context_length":8192}]}`},
	} {
		asked := make(chan string, 100)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			asked <- r.URL.Path
			_, _ = io.WriteString(w, pages[r.URL.Path])
		}))
		defer server.Close()
		cfg := &config.Config{EnabledProviders: []string{id}, Providers: map[string]config.Provider{id: {API: server.URL + "/v1/"}}}
		models, env := registry.New(), offline(t)
		for range 3 {
			if model, err := models.Model(t.Context(), cfg, env, id+"/m"); err != nil || model.ContextLimit != 8192 {
				t.Fatalf("%s: got %+v, %v", id, model, err)
			}
		}
		equal(t, id+" requests", len(asked), len(pages))
		list, err := models.List(t.Context(), cfg, env, false)
		if err != nil || len(list) != 1 || (list[0].InputPrice == nil) != (id == "mistral" || id == "own") {
			t.Errorf("%s: got %v, %v", id, list, err)
		}
		if _, err := models.Model(t.Context(), cfg, env, id+"/other"); !strings.Contains(fmt.Sprint(err), "unknown model") {
			t.Errorf("%s: got %v", id, err)
		}
	}
}

func TestTheCallersProxyIsUsed(t *testing.T) {
	m := newMock(t, routeNamed("chat")) // which is its environment's proxy
	m.options()["baseURL"] = "http://behind-the-proxy.invalid"
	m.then(m.reply(text("Hi.")))
	equal(t, "finish", converseAbout(t).step(m.client()).Finish, "stop")
}

func TestTheCallersAuthorityIsTrusted(t *testing.T) {
	m := newMock(t, routeNamed("chat"))
	server := httptest.NewTLSServer(m)
	defer server.Close()
	m.options()["baseURL"] = server.URL
	if failure := converseAbout(t).fail(m.client()); failure.Failure != provider.Fatal || !strings.Contains(failure.Message, "SSL_CERT_FILE") {
		t.Errorf("got %+v", *failure)
	}
	file := write(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	base := slices.Clip(m.env)
	for _, setting := range []string{"SSL_CERT_FILE=" + file, "NODE_EXTRA_CA_CERTS=" + file, "SSL_CERT_DIR=" + filepath.Dir(file)} {
		m.env = append(base, setting)
		m.then(m.reply(text("Hi.")))
		converseAbout(t).step(m.client())
	}
}

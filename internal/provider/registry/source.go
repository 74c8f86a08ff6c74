package registry

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/auth"
	"github.com/covey-dev/covey/internal/config/named"
	"github.com/covey-dev/covey/internal/provider/wire"
)

// caller is one request to the registry.
type caller struct {
	*Registry
	cfg   *config.Config
	env   config.Env
	saved func() (map[string]auth.Credential, error)
}

func (r *Registry) caller(cfg *config.Config, env config.Env) *caller {
	return &caller{r, cfg, env, sync.OnceValues(func() (map[string]auth.Credential, error) { return auth.Load(env) })}
}

// source is a provider as one caller has set it up.
type source struct {
	*caller
	id         string
	builtin    named.Provider
	config     config.Provider
	configured bool
	settings   wire.Options
	key        string
	login      auth.Credential
	// chosen says that the user has a key that is meant for this provider and nothing else.
	chosen bool
}

// ids lists the enabled providers: those in the configuration, then the other named ones.
func (c *caller) ids() []string {
	ids := slices.Sorted(maps.Keys(c.cfg.Providers))
	for _, builtin := range named.Providers {
		if !slices.Contains(ids, builtin.ID) {
			ids = append(ids, builtin.ID)
		}
	}
	return slices.DeleteFunc(ids, c.disabled)
}

func (c *caller) disabled(id string) bool {
	return slices.Contains(c.cfg.DisabledProviders, id) || len(c.cfg.EnabledProviders) > 0 && !slices.Contains(c.cfg.EnabledProviders, id)
}

func (c *caller) sources() ([]*source, error) {
	var sources []*source
	for _, id := range c.ids() {
		s, err := c.source(id)
		if err != nil {
			return nil, err
		}
		sources = append(sources, s)
	}
	return sources, nil
}

func (c *caller) source(id string) (*source, error) {
	s := &source{caller: c, id: id}
	var known bool
	s.builtin, known = named.Find(id)
	s.config, s.configured = c.cfg.Providers[id]
	switch {
	case !known && !s.configured:
		return nil, fmt.Errorf("unknown provider %q%s", id, cmp.Or(suggest(id, c.ids()), ": add it under \"provider\" in covey.json"))
	case c.disabled(id):
		return nil, fmt.Errorf("provider %q is turned off by disabled_providers or enabled_providers", id)
	}
	s.settings = s.config.Options
	if s.key = s.settings.Text("apiKey"); s.key == "" {
		saved, err := c.saved()
		if err != nil {
			return nil, err
		}
		s.login = saved[id]
		s.key = s.login.Secret(id)
	}
	s.chosen = s.key != ""
	for _, variable := range s.variables() {
		if s.key == "" {
			s.key = c.env.Get(variable)
			s.chosen = s.key != "" && !slices.Contains([]string{"GITHUB_TOKEN", "HF_TOKEN", "GOOGLE_API_KEY"}, variable) && !s.builtin.Local
		}
	}
	s.key = strings.TrimSpace(s.key)
	return s, nil
}

func (s *source) variables() []string {
	if len(s.config.Env) > 0 {
		return s.config.Env
	}
	return s.builtin.Keys
}

// pkg is the name that selects the protocol, for a model that may have an npm name of its own.
func (s *source) pkg(npm string) string {
	name := cmp.Or(npm, s.config.NPM, s.builtin.Package, named.Compatible)
	if name == "@openrouter/ai-sdk-provider" {
		return "openrouter"
	}
	return strings.TrimPrefix(name, "@ai-sdk/")
}

// address is the base URL that the user or the catalogue gives, or "" if it depends on a cloud account.
func (s *source) address() string {
	variable := map[string]string{"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL", "azure": "AZURE_OPENAI_ENDPOINT"}[s.id]
	address := cmp.Or(s.settings.Text("baseURL"), s.config.API)
	if address == "" && variable != "" {
		address = s.env.Get(variable)
	}
	if host := s.login.EnterpriseURL; address == "" && host != "" {
		address = "https://copilot-api." + strings.TrimPrefix(host, "https://")
	}
	if address == "" && s.id == "ollama" && s.env.Get("OLLAMA_HOST") != "" {
		address = ollamaAddress(s.env.Get("OLLAMA_HOST"))
	}
	if maker, ok := named.Find(s.pkg("")); ok && s.builtin.ID == "" {
		address = cmp.Or(address, maker.BaseURL)
	}
	return s.expand(cmp.Or(address, s.builtin.BaseURL))
}

func (s *source) expand(address string) string {
	return strings.TrimRight(os.Expand(strings.TrimSpace(address), s.env.Get), "/")
}

// ollamaAddress reads OLLAMA_HOST, in which the scheme and the port are optional.
func ollamaAddress(host string) string {
	if !strings.Contains(host, "://") {
		if u := (url.URL{Host: host}); u.Port() == "" {
			host += ":11434"
		}
		host = "http://" + host
	}
	return strings.TrimRight(host, "/") + "/v1"
}

// missing says which credentials the provider lacks. A server of the user's own may need none.
func (s *source) missing() error {
	if strings.ContainsFunc(s.key, unicode.IsControl) {
		return fmt.Errorf("the key for %s holds a line break or a control character", s.id)
	}
	if s.key != "" || s.builtin.Local {
		return nil
	}
	if s.onCloud() { // Its credentials are found when a call needs them.
		return nil
	}
	if len(s.config.Env) == 0 && (s.address() != s.builtin.BaseURL || len(s.settings.Group("headers")) > 0) {
		return nil
	}
	if s.login.Type != "" {
		return fmt.Errorf("OpenCode's %s login for %s works only in OpenCode: run `covey auth login %s` with an API key", s.login.Type, s.id, s.id)
	}
	variable := "options.apiKey"
	if variables := s.variables(); len(variables) > 0 {
		variable = variables[0]
	}
	return fmt.Errorf("no key for %s: set %s, or run `covey auth login %s`", s.id, variable, s.id)
}

func (s *source) hides(name string) bool {
	return slices.Contains(s.config.Blacklist, name) || len(s.config.Whitelist) > 0 && !slices.Contains(s.config.Whitelist, name)
}

package registry

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/named"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/provider/catalog"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// maxOutput caps a reply unless the configuration sets a limit. Providers count the cap against
// the window and against rate limits, whether or not it is used.
const maxOutput = 32_000

func (s *source) model(ctx context.Context, name string) (*provider.Model, error) {
	if err := s.missing(); err != nil {
		return nil, err
	}
	definition, err := s.define(ctx, name)
	if err != nil {
		return nil, err
	}
	target, err := s.target(name, definition)
	if err != nil {
		return nil, err
	}
	protocol, writesCache, err := protocolOf(target)
	if err != nil {
		return nil, err
	}
	policy, err := target.CachePolicy()
	if err != nil {
		return nil, fmt.Errorf("provider %s: %w", s.id, err)
	}
	account := s.account(target)
	var client provider.Client = &wire.Client{Target: target, Protocol: protocol, Transport: s.Transport(s.env), History: &s.history}
	if s.Throttle != nil {
		client = s.Throttle(target, client)
	}
	client = account.limiter.Wrap(client)
	if policy.On() && (writesCache || definition.Cost.CacheWrite != nil && *definition.Cost.CacheWrite > 0) {
		client = account.prefixes.Wrap(target.ID, client)
	}
	limit := target.Model.Limit
	model := &provider.Model{
		Client: client, ID: target.ID, ContextLimit: limit.Context, InputLimit: limit.Input, OutputLimit: limit.Output,
		Guidance: guidance(target), UsesPatch: usesPatch(target),
		Ceiling: func(input int) *coveyv1.Usage {
			return wire.Ceiling(definition.Cost, input, cmp.Or(limit.Output, maxOutput))
		},
	}
	if s.Around != nil {
		model.Client = s.Around(*model)
	}
	return model, nil
}

// define finds a model in the configuration, the catalogue or its server's own list.
func (s *source) define(ctx context.Context, name string) (config.Model, error) {
	own, configured := s.config.Models[name]
	if s.hides(name) {
		return own, fmt.Errorf("model %s/%s is turned off by the provider's whitelist or blacklist", s.id, name)
	}
	wireName := s.regional(cmp.Or(own.ID, name))
	known, found := catalog.Models(s.id)[wireName]
	if _, bare, _ := strings.Cut(wireName, "."); !found && s.id == "amazon-bedrock" { // Other areas have the same model at other prices.
		known, found = catalog.Models(s.id)["us."+bare]
		known.Cost = config.Cost{}
	}
	// A model in the configuration needs its server's word only for a local model's window.
	if !found && s.asksServer() && (!configured || s.builtin.Local && own.Limit.Context == 0) {
		served, err := s.served(ctx, wireName)
		if err != nil && !configured {
			return own, err
		}
		if known, found = served[wireName]; !found {
			known, found = served[wireName+":latest"]
		}
	}
	if !found && !configured && s.pkg("") != "azure" && s.pkg("") != "amazon-bedrock" { // Deployments and ARNs have any name.
		models, _ := s.models(ctx, true)
		return own, fmt.Errorf("unknown model %q%s (`covey models` lists them; add others under provider.%s.models)",
			s.id+"/"+name, suggest(name, slices.Collect(maps.Keys(models))), s.id)
	}
	if !found && own.Limit.Context == 0 { // A gateway to a maker's model has its abilities, but prices of its own.
		known = catalog.Models(s.pkg(own.Provider.NPM))[wireName]
		known.ID, known.Cost = "", config.Cost{}
	}
	known.Limit.Output = min(known.Limit.Output, maxOutput)
	if known.Limit.Context > 0 {
		known.Limit.Output = min(known.Limit.Output, cmp.Or(own.Limit.Context, known.Limit.Context)/2)
	}
	model := s.overlay(known, own)
	model.ID = cmp.Or(known.ID, wireName)
	return model, nil
}

// models returns all that the provider offers. With ask, that includes what its server lists.
func (s *source) models(ctx context.Context, ask bool) (all map[string]config.Model, err error) {
	known := catalog.Models(s.id)
	if ask && s.asksServer() {
		known, err = s.served(ctx, "")
	}
	all = map[string]config.Model{}
	for name, model := range known {
		all[name] = s.overlay(model, config.Model{})
	}
	for name, own := range s.config.Models {
		all[name] = s.overlay(known[cmp.Or(own.ID, name)], own)
	}
	maps.DeleteFunc(all, func(name string, _ config.Model) bool { return s.hides(name) })
	return all, err
}

// offline names the models that are known without asking any server.
func (c *caller) offline() []string {
	var ids []string
	for _, id := range c.ids() {
		for _, models := range []map[string]config.Model{catalog.Models(id), c.cfg.Providers[id].Models} {
			for name := range models {
				ids = append(ids, id+"/"+name)
			}
		}
	}
	return ids
}

// overlay fills what the user's definition leaves open from the known one.
func (s *source) overlay(known, m config.Model) config.Model {
	if s.builtin.Local {
		free := new(0.0)
		known.Cost.Prices = config.Prices{Input: free, Output: free, CacheRead: free, CacheWrite: free}
	}
	m.Name = cmp.Or(m.Name, known.Name)
	if m.Limit.Context == 0 {
		m.Limit.Context, m.Limit.Input = known.Limit.Context, cmp.Or(m.Limit.Input, known.Limit.Input)
	}
	m.Limit.Output = cmp.Or(m.Limit.Output, known.Limit.Output)
	if m.Cost.Input == nil {
		m.Cost.Over200K = cmp.Or(m.Cost.Over200K, known.Cost.Over200K)
	}
	m.Cost.Prices = config.Prices{
		Input: cmp.Or(m.Cost.Input, known.Cost.Input), Output: cmp.Or(m.Cost.Output, known.Cost.Output),
		CacheRead: cmp.Or(m.Cost.CacheRead, known.Cost.CacheRead), CacheWrite: cmp.Or(m.Cost.CacheWrite, known.Cost.CacheWrite),
	}
	m.Attachment, m.Reasoning = cmp.Or(m.Attachment, known.Attachment), cmp.Or(m.Reasoning, known.Reasoning)
	m.Temperature = cmp.Or(m.Temperature, known.Temperature)
	if m.Efforts == nil && (m.Reasoning == nil || *m.Reasoning) {
		m.Efforts = known.Efforts
	}
	return m
}

func (s *source) target(name string, model config.Model) (*wire.Target, error) {
	t := &wire.Target{
		ID: strings.TrimSuffix(s.id+"/"+name, "/"), Model: model, Package: s.pkg(model.Provider.NPM), Key: s.key, Settings: s.settings,
		BaseURL: cmp.Or(s.expand(model.Provider.API), s.address()), Headers: map[string]string{},
	}
	for header := range s.settings.Group("headers") {
		t.Headers[header] = s.settings.Group("headers").Text(header)
	}
	maps.Copy(t.Headers, model.Headers)
	if model.Modalities.Input == nil && model.Attachment != nil && *model.Attachment {
		t.Model.Modalities.Input = []string{"text", "image"}
		if t.Is("claude", "gemini", "gpt-") && t.Package != named.Compatible && t.Package != "github-copilot" {
			t.Model.Modalities.Input = append(t.Model.Modalities.Input, "pdf")
		}
	}
	if err := s.locate(t); err != nil {
		return nil, err
	}
	if u, err := url.Parse(t.BaseURL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("provider %s needs an http:// or https:// address in options.baseURL", s.id)
	}
	return t, nil
}

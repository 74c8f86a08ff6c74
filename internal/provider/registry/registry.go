// Package registry turns a caller's configuration and environment into models that can be called.
package registry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/named"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/provider/cloud"
	"github.com/covey-dev/covey/internal/provider/limit"
	"github.com/covey-dev/covey/internal/provider/wire"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Registry holds what callers share: connections, limiters and caches. It is safe for concurrent use.
type Registry struct {
	// Throttle, if set before first use, puts limits that several processes share around a client.
	Throttle func(target *wire.Target, client provider.Client) provider.Client
	// Around, if set before first use, gives the client that takes the place of a model's own.
	Around func(model provider.Model) provider.Client

	clouds     cloud.Credentials
	history    wire.History
	transports sync.Map // network to http.RoundTripper
	accounts   sync.Map // accountKey to *account
}

// accountKey tells apart the parties that a provider limits separately.
type accountKey struct {
	baseURL, identity string
	key               [sha256.Size]byte // An account outlasts its jobs, and their keys must not.
}

type account struct {
	limiter  limit.Limiter
	prefixes limit.Prefixes
	served   served
}

// New returns a registry. It does no work until it is asked for a model.
func New() *Registry { return &Registry{} }

func (r *Registry) account(t *wire.Target) *account {
	found, _ := r.accounts.LoadOrStore(accountKey{t.BaseURL, t.Cloud.Identity, sha256.Sum256([]byte(t.Key))}, &account{})
	return found.(*account)
}

// Model returns the model named "provider/model". With no id it takes the configured model, or
// else picks one from the providers that have credentials.
func (r *Registry) Model(ctx context.Context, cfg *config.Config, env config.Env, id string) (*provider.Model, error) {
	c := r.caller(cfg, env)
	if id = cmp.Or(id, cfg.Model); id == "" {
		return c.pick(ctx)
	}
	providerID, name, _ := strings.Cut(id, "/")
	if name == "" {
		return nil, fmt.Errorf("model %q must be written provider/model%s", id, suggest(id, c.offline()))
	}
	s, err := c.source(providerID)
	if err != nil {
		return nil, err
	}
	return s.model(ctx, name)
}

// Small returns a cheap model for titles: the configured one, the small model of main's provider,
// or main itself. It never picks another provider, who would then see the conversation.
func (r *Registry) Small(ctx context.Context, cfg *config.Config, env config.Env, main string) (*provider.Model, error) {
	if cfg.SmallModel != "" {
		return r.Model(ctx, cfg, env, cfg.SmallModel)
	}
	model, err := r.Model(ctx, cfg, env, main)
	if err != nil {
		return nil, err
	}
	providerID, _, _ := strings.Cut(model.ID, "/")
	if s, err := r.caller(cfg, env).source(providerID); err == nil && s.builtin.Small != "" && s.address() == s.builtin.BaseURL {
		if small, err := s.model(ctx, s.builtin.Small); err == nil {
			return small, nil
		}
	}
	return model, nil
}

// List returns the models whose providers have credentials or, with all, every known model.
func (r *Registry) List(ctx context.Context, cfg *config.Config, env config.Env, all bool) ([]*coveyv1.Model, error) {
	sources, err := r.caller(cfg, env).sources()
	if err != nil {
		return nil, err
	}
	var list []*coveyv1.Model
	var unanswered error
	for _, s := range sources {
		available := s.missing() == nil && (s.configured || s.evident())
		if !available && !all {
			continue
		}
		models, err := s.models(ctx, available)
		unanswered = cmp.Or(unanswered, err)
		for _, name := range slices.Sorted(maps.Keys(models)) {
			m := models[name]
			list = append(list, &coveyv1.Model{
				Id: s.id + "/" + name, Name: cmp.Or(m.Name, name), Available: available, Variants: wire.Variants(m),
				ContextLimit: int64(m.Limit.Context), OutputLimit: int64(m.Limit.Output),
				InputPrice: m.Cost.Input, OutputPrice: m.Cost.Output,
			})
		}
	}
	if len(list) == 0 {
		return nil, unanswered
	}
	return list, nil
}

var errNoProvider = errors.New("no model provider is set up: run `covey auth login`, set a key such as " +
	"ANTHROPIC_API_KEY or OPENAI_API_KEY, or add a provider to covey.json")

// pick prefers providers from the configuration. It passes over credentials that people hold for
// other reasons, such as GITHUB_TOKEN, so that no code goes to a provider by accident.
func (c *caller) pick(ctx context.Context) (*provider.Model, error) {
	sources, err := c.sources()
	if err != nil {
		return nil, err
	}
	var firstErr error
	for _, s := range sources {
		// A provider that was configured but fails is reported, not replaced by one that was not.
		if !s.configured && (!s.chosen || firstErr != nil) {
			continue
		}
		model, err := s.pick(ctx)
		if err == nil {
			return model, err
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, cmp.Or(firstErr, errNoProvider)
}

func (s *source) pick(ctx context.Context) (*provider.Model, error) {
	if err := s.missing(); err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(s.config.Models))
	if _, listed := s.config.Models[s.builtin.Large]; s.builtin.Large != "" && (listed || len(names) == 0) {
		names = []string{s.builtin.Large}
	}
	if names = slices.DeleteFunc(names, s.hides); len(names) == 0 {
		models, err := s.models(ctx, true)
		if len(models) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("provider %q has no models: add one under provider.%s.models", s.id, s.id))
		}
		names = slices.Sorted(maps.Keys(models))
	}
	return s.model(ctx, names[0])
}

// SecretVariables names every variable that can hold a provider's key, or that the configuration takes one from.
func SecretVariables(cfg *config.Config) []string {
	names := []string{
		"OPENCODE_AUTH_CONTENT", "ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_CLIENT_SECRET",
		"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "GOOGLE_APPLICATION_CREDENTIALS",
	}
	names = append(names, cfg.KeyVariables...)
	for _, builtin := range named.Providers {
		names = append(names, builtin.Keys...)
	}
	for _, configured := range cfg.Providers {
		names = append(names, configured.Env...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

package registry

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/named"
	"github.com/covey-dev/covey/internal/provider/catalog"
	"github.com/covey-dev/covey/internal/provider/wire"
)

const (
	listTimeout  = 10 * time.Second
	listFreshFor = time.Minute
	maxListBytes = 16 << 20
)

// served is the last list of models that a server gave.
type served struct {
	mu     sync.Mutex
	models map[string]config.Model
	asked  time.Time
}

// asksServer reports whether the provider's models come from its server: those of a named provider
// with no catalogue, and those of a server for which the configuration lists none.
func (s *source) asksServer() bool {
	if s.builtin.ID != "" {
		return catalog.Models(s.id) == nil
	}
	return len(s.config.Models) == 0 && s.pkg("") == named.Compatible
}

// served returns the server's models. It asks again if the list is old or lacks the wanted one,
// and keeps the old list through an outage, which the call itself will then meet and report.
func (s *source) served(ctx context.Context, wanted string) (map[string]config.Model, error) {
	target, err := s.target("", config.Model{})
	if err != nil {
		return nil, err
	}
	cache := &s.account(target).served
	cache.mu.Lock()
	defer cache.mu.Unlock()
	_, has := cache.models[wanted]
	_, hasLatest := cache.models[wanted+":latest"]
	if has = has || hasLatest; has && time.Since(cache.asked) < listFreshFor {
		return cache.models, nil
	}
	models, err := s.ask(ctx, target)
	cache.asked = time.Now()
	if err == nil {
		cache.models = models
	} else if !has {
		return nil, target.Explain(err)
	}
	return cache.models, nil
}

func (s *source) ask(ctx context.Context, target *wire.Target) (map[string]config.Model, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := s.get(ctx, target, target.BaseURL+"/models")
	if err != nil {
		return nil, err
	}
	if !list.IsArray() { // Together's list is bare.
		list = list.Get("data")
	}
	windows := s.loadedWindows(ctx, target)
	models := map[string]config.Model{}
	for _, entry := range list.Array() {
		id := strings.ToValidUTF8(entry.Get("id").Str, "")
		if id == "" || strings.Contains(id, "embed") || s.id == "togetherai" && entry.Get("type").Str != "chat" {
			continue
		}
		model := config.Model{Temperature: new(true), Attachment: new(entry.Get("capabilities.vision").Bool())}
		model.Limit.Context = int(cmp.Or(windows(id), entry.Get("max_model_len").Int(), entry.Get("max_context_length").Int(), entry.Get("context_length").Int()))
		if in, out := entry.Get("pricing.input").Num, entry.Get("pricing.output").Num; s.id == "togetherai" && in > 0 {
			model.Cost.Input, model.Cost.Output = &in, &out
		}
		models[id] = model
	}
	return models, nil
}

// loadedWindows asks a local server for the windows that its models were loaded with, which are
// often far smaller than they were trained for. Where it does not say, the window stays unknown.
func (s *source) loadedWindows(ctx context.Context, target *wire.Target) func(id string) int64 {
	var status gjson.Result
	if path := map[string]string{"ollama": "/api/ps", "lmstudio": "/api/v0/models", "llama.cpp": "/props"}[s.id]; path != "" {
		status, _ = s.get(ctx, target, strings.TrimSuffix(target.BaseURL, "/v1")+path)
	}
	windows := map[string]int64{}
	for _, entry := range append(status.Get("models").Array(), status.Get("data").Array()...) {
		windows[cmp.Or(entry.Get("name").Str, entry.Get("id").Str)] = cmp.Or(entry.Get("context_length").Int(), entry.Get("loaded_context_length").Int())
	}
	return func(id string) int64 {
		return cmp.Or(windows[id], status.Get("default_generation_settings.n_ctx").Int())
	}
}

func (s *source) get(ctx context.Context, target *wire.Target, address string) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return gjson.Result{}, err
	}
	if target.Key != "" {
		request.Header.Set("Authorization", "Bearer "+target.Key)
	}
	response, err := target.Send(s.Transport(s.env), request)
	if err != nil {
		return gjson.Result{}, fmt.Errorf("listing models: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxListBytes))
	if err == nil && !gjson.ValidBytes(body) {
		err = wire.Fatalf("the server's list of models is not JSON: check options.baseURL")
	}
	return gjson.ParseBytes(body), err
}

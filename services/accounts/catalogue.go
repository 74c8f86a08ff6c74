package accounts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/provider/registry"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
)

// namedModels is how many an error lists.
const namedModels = 5

// Publish stores the models that each account can call. An account whose provider does not answer
// keeps the list that it had.
func (k *Keeper) Publish(ctx context.Context, models *registry.Registry) error {
	catalogues := map[string]*coveyv1.ListModelsResponse{}
	for name, account := range k.accounts {
		cfg := &config.Config{}
		env := append(k.sandbox.Env(), equip(cfg, account)...)
		list, err := models.List(ctx, cfg, env, false)
		catalogue := &coveyv1.ListModelsResponse{Models: list}
		if err == nil {
			var usual *provider.Model
			if usual, err = models.Model(ctx, cfg, env, ""); err == nil {
				catalogue.DefaultModel = usual.ID
			}
		}
		if err != nil {
			slog.Warn("an account's models are not all usable", "account", name, "error", err)
			if old, _ := k.store.Catalogue(ctx, name, name); old != nil && len(list) == 0 && len(account.Providers) > 0 {
				catalogue = old
			}
		}
		catalogues[name] = catalogue
	}
	return k.store.PutCatalogues(ctx, catalogues)
}

// Catalogue stands in for the registry on a gateway: it knows what the workers have published for
// the tenant of a request, and can call none of it.
type Catalogue struct{ Store *store.Store }

func (c Catalogue) read(ctx context.Context) (*coveyv1.ListModelsResponse, error) {
	catalogue, err := c.Store.Catalogue(ctx, auth.From(ctx).Tenant, settings.AnyTenant)
	if err == nil && len(catalogue.GetModels()) == 0 {
		err = errors.New(`this server has no models for you: its agent workers need an entry under "accounts" with a usable provider`)
	}
	return catalogue, err
}

// List returns the tenant's models.
func (c Catalogue) List(ctx context.Context, _ *config.Config, _ config.Env, _ bool) ([]*coveyv1.Model, error) {
	catalogue, err := c.read(ctx)
	return catalogue.GetModels(), err
}

// Model describes the named model, or else the configured one, or else the account's.
func (c Catalogue) Model(ctx context.Context, cfg *config.Config, _ config.Env, id string) (*provider.Model, error) {
	catalogue, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	id = cmp.Or(id, cfg.Model, catalogue.GetDefaultModel())
	var ids []string
	for _, model := range catalogue.GetModels() {
		if ids = append(ids, model.GetId()); model.GetId() == id {
			return &provider.Model{ID: id, ContextLimit: int(model.GetContextLimit()), OutputLimit: int(model.GetOutputLimit())}, nil
		}
	}
	if len(ids) > namedModels {
		ids = slices.Concat(ids[:namedModels], []string{"and more"})
	}
	return nil, fmt.Errorf("this server has no model %q; it has %s (`covey models` lists them)", id, strings.Join(ids, ", "))
}

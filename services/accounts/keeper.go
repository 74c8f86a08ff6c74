// Package accounts joins a cluster's jobs to what its administrator set up. A stored job holds no
// secret: only an agent worker adds the tenant's providers and keys, and only in memory.
package accounts

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/settings"
	"github.com/covey-dev/covey/services/store"
	"github.com/covey-dev/covey/workers/job"
)

// decodedJobs is how many are kept in memory.
const decodedJobs = 2048

// Keeper is a job.Keeper on the store.
type Keeper struct {
	store    *store.Store
	sandbox  settings.Sandbox
	accounts map[string]settings.Account
	decoded  *lru.Cache[store.CallerVersion, *job.Job]
}

// NewKeeper returns a keeper whose jobs have the sandbox and the accounts, if any, of these settings.
func NewKeeper(s *store.Store, cfg *settings.Config) *Keeper {
	decoded, _ := lru.New[store.CallerVersion, *job.Job](decodedJobs) // it fails only for a size below 1
	return &Keeper{s, cfg.Sandbox, cfg.Accounts, decoded}
}

// Strip leaves in a caller only what a cluster takes from its users, and puts the administrator's
// sandbox and environment in place of the caller's, which can only tighten it.
func (k *Keeper) Strip(caller *coveyv1.Caller) error {
	given := &config.Config{}
	if err := json.Unmarshal(caller.GetConfig(), given); err != nil {
		return fmt.Errorf("the caller's configuration is missing or not valid: %w", err)
	}
	cfg := given.Portable()
	own := cfg.Sandbox
	cfg.Sandbox = k.sandbox.Tightened(own)
	cfg.Sandbox.Image = cmp.Or(own.Image, cfg.Sandbox.Image)
	caller.Environment = nil
	for _, pair := range k.sandbox.Env() {
		caller.Environment = append(caller.Environment, []byte(pair))
	}
	var err error
	caller.Config, err = json.Marshal(cfg)
	return err
}

// Put implements job.Keeper. It stores no environment, as Get puts the administrator's back.
func (k *Keeper) Put(ctx context.Context, root string, j *job.Job) error {
	caller := proto.CloneOf(j.Caller)
	cfg := &config.Config{} // not j's, which may have an account's settings in it
	err := json.Unmarshal(caller.GetConfig(), cfg)
	if err != nil {
		return err
	}
	cfg.Sandbox.AllowHosts = nil // the administrator's
	if cfg.Sandbox.Image == k.sandbox.Image {
		cfg.Sandbox.Image = "" // also theirs, and not one that the policy need allow at the next turn
	}
	if caller.Config, err = json.Marshal(cfg.Portable()); err != nil {
		return err
	}
	caller.Environment = nil
	return k.store.PutCaller(ctx, root, caller)
}

// Get implements job.Keeper.
func (k *Keeper) Get(ctx context.Context, root string) (*job.Job, error) {
	for {
		version, err := k.store.CallerVersion(ctx, root)
		if err != nil || version.Digest == "" {
			return nil, err
		} else if j, known := k.decoded.Get(version); known {
			return j, nil
		}
		caller, err := k.store.Caller(ctx, root, version.Digest)
		if err != nil {
			return nil, err
		} else if caller == nil {
			continue // it was replaced just now
		}
		if err := k.Strip(caller); err != nil {
			return nil, err
		}
		j, err := job.New(caller)
		if err != nil {
			return nil, err
		}
		account, own := k.accounts[version.Tenant]
		if !own {
			account = k.accounts[settings.AnyTenant]
		}
		j.Env = append(j.Env, equip(j.Config, account)...)
		k.decoded.Add(version, j)
		return j, nil
	}
}

// equip gives a configuration an account's providers and endpoints, less those that it turns off,
// and returns their environment.
func equip(cfg *config.Config, account settings.Account) config.Env {
	providers := maps.Clone(account.Providers)
	for id, p := range providers {
		own := cfg.Providers[id]
		p.Whitelist, p.Blacklist = common(p.Whitelist, own.Whitelist), slices.Concat(p.Blacklist, own.Blacklist)
		providers[id] = p
	}
	cfg.Providers, cfg.Webhook, cfg.WebSearch, cfg.Sourcegraph = providers, account.Webhook, account.WebSearch, account.Sourcegraph
	servers := map[string]config.MCPServer{}
	maps.Copy(servers, cfg.MCP)
	for name, server := range account.MCP {
		if servers[name].On() {
			servers[name] = server
		}
	}
	cfg.MCP = servers
	cfg.Model, cfg.SmallModel = cmp.Or(cfg.Model, account.Model), cmp.Or(cfg.SmallModel, account.SmallModel)
	// Any other provider would run on the worker's own cloud identity, or reach for its loopback.
	cfg.EnabledProviders = common(append(slices.Sorted(maps.Keys(providers)), ""), cfg.EnabledProviders)
	return settings.Pairs(account.Env)
}

// common returns what two lists both allow. An empty list allows all, so "" stands for nothing.
func common(a, b []string) []string {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b)
	}
	return append(slices.DeleteFunc(slices.Clone(a), func(name string) bool { return !slices.Contains(b, name) }), "")
}

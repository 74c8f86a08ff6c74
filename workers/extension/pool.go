// Package extension keeps the MCP servers and plugins of the jobs that have any. Jobs whose callers
// agree share them, and they stop when none has used them for a while.
package extension

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workers/mcp"
	"github.com/covey-dev/covey/workers/plugin"
)

const (
	defaultIdle = 10 * time.Minute
	// keptOffers bounds a set that is never idle. A session whose offer has gone is made another.
	keptOffers = 1024
)

// Pool is the sets in use. Its zero value, and nil, start nothing and reach nothing.
type Pool struct {
	// Local says that this machine is the callers' own, so that their programs may run on it.
	Local bool
	// Transport gives the way to a caller's remote servers.
	Transport func(config.Env) http.RoundTripper
	// Idle is how long an unused set lasts.
	Idle time.Duration

	mu   sync.Mutex
	sets map[[sha256.Size]byte]*Set
}

// inert stands in for a nil pool.
var inert Pool

// Set is one caller's servers and plugins.
type Set struct {
	// Servers are sorted by name, and leave out those that are disabled.
	Servers []*mcp.Server
	Plugins *plugin.Host

	users int         // guarded by the pool's mutex
	timer *time.Timer // likewise

	offers    *lru.Cache[string, *offering] // by root session
	following sync.Map                      // of the sessions whose events go to the plugins
}

// Open returns a job's set, or nil if it has nothing to run. The set lasts until after release.
func (p *Pool) Open(j *job.Job, tenant string) (set *Set, release func()) {
	cfg := j.Config
	if len(cfg.MCP)+len(cfg.Plugins)+len(cfg.Hooks) == 0 {
		return nil, func() {}
	}
	p = cmp.Or(p, &inert)
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{ // all of it came as JSON
		tenant, cfg.Project, j.Caller.GetDirectory(), j.Caller.GetEnvironment(), cfg.MCP, cfg.Plugins, cfg.Hooks, cfg.HookTimeout, cfg.Pinned,
	})
	key := [sha256.Size]byte(hash.Sum(nil))

	p.mu.Lock()
	defer p.mu.Unlock()
	if set = p.sets[key]; set == nil {
		if p.sets == nil {
			p.sets = map[[sha256.Size]byte]*Set{}
		}
		set = p.newSet(j)
		p.sets[key] = set
		set.timer = time.AfterFunc(cmp.Or(p.Idle, defaultIdle), func() { p.retire(key, set) })
	}
	set.users++
	return set, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		set.users--
		set.timer.Reset(cmp.Or(p.Idle, defaultIdle))
	}
}

func (p *Pool) newSet(j *job.Job) *Set {
	set := &Set{Plugins: &plugin.Host{Config: j.Config, Env: j.Env, Directory: j.Caller.GetDirectory(), Local: p.Local}}
	set.offers, _ = lru.New[string, *offering](keptOffers) // it fails only for a size below 1
	place := mcp.Place{Config: j.Config, Env: j.Env, Local: p.Local}
	if p.Transport != nil {
		place.Transport = p.Transport(j.Env)
	}
	for _, name := range slices.Sorted(maps.Keys(j.Config.MCP)) {
		if j.Config.MCP[name].On() {
			set.Servers = append(set.Servers, mcp.New(name, place))
		}
	}
	return set
}

func (p *Pool) retire(key [sha256.Size]byte, set *Set) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if set.users > 0 || p.sets[key] != set {
		return
	}
	delete(p.sets, key)
	set.Plugins.Close()
	for _, server := range set.Servers {
		server.Close()
	}
}

// Hooks returns the plugins of a set that may be nil.
func (s *Set) Hooks() *plugin.Host {
	if s == nil {
		return nil
	}
	return s.Plugins
}

// Follow runs follow in the background, unless it is running under this name already.
func (s *Set) Follow(name string, follow func()) (started bool) {
	if _, running := s.following.LoadOrStore(name, true); running {
		return false
	}
	go func() {
		defer s.following.Delete(name)
		follow()
	}()
	return true
}

// Package settings reads the one file that configures every role of a cluster.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/tenancy"
)

// DefaultPath is where a role looks for the file.
const DefaultPath = "/etc/covey/cluster.json"

// Role is what one coveyd process does in a cluster.
type Role string

// The roles.
const (
	RoleGateway Role = "gateway"
	RoleWorker  Role = "worker"
	RoleHost    Role = "host"
	RoleMigrate Role = "migrate"
)

// Roles lists them all.
func Roles() []Role { return []Role{RoleGateway, RoleWorker, RoleHost, RoleMigrate} }

// Config is the file. A role gets only the sections whose `roles` tag names it, or that have none.
type Config struct {
	Postgres string   `json:"postgres" roles:"gateway worker migrate"`
	Redis    string   `json:"redis" roles:"gateway worker host"`
	Temporal Temporal `json:"temporal" roles:"gateway worker"`
	// Bucket is the URL of the store for checkpoints: s3://, gs:// or azblob://.
	Bucket string `json:"bucket" roles:"host"`
	// Git lists, by tenant, the URLs that hosts fetch from and push to. Those of AnyTenant serve all.
	Git map[string][]config.GitRemote `json:"git" roles:"host"`
	// InternalTLS is what each end shows and checks between a sandbox host and its callers.
	InternalTLS TLS `json:"internal_tls" roles:"gateway worker host"`

	Gateway Gateway `json:"gateway" roles:"gateway"`
	Host    Host    `json:"host" roles:"host"`
	Sandbox Sandbox `json:"sandbox" roles:"gateway worker host"`
	// Accounts go by tenant. The one named AnyTenant serves those that have none.
	Accounts map[string]Account `json:"accounts" roles:"worker"`

	Tenants tenancy.Tenants `json:"tenants" roles:"gateway worker"`
	// MaxModelCalls is how many one worker makes at once. Tenants share them by weight.
	MaxModelCalls int `json:"max_model_calls" roles:"worker"`

	Ops Ops `json:"ops" roles:"gateway worker host"`
	// DrainSeconds is how long running calls get to finish after SIGTERM.
	DrainSeconds float64 `json:"drain_seconds"`
	// LeaseSeconds is how long a sandbox host may be silent before its views go to others.
	LeaseSeconds float64 `json:"lease_seconds"`

	// Files lists the file itself and those that {file:} read, for hiding from sandboxes.
	Files []string `json:"-"`
}

// Temporal says how to reach an existing namespace. An API key implies TLS.
type Temporal struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	APIKey    string `json:"api_key"`
	TLS       *TLS   `json:"tls"`
}

// Gateway configures the public API.
type Gateway struct {
	Listen string `json:"listen"`
	TLS    *TLS   `json:"tls"`
	// Plaintext lets a gateway that is not on loopback go without TLS, behind a proxy that ends it.
	Plaintext bool         `json:"plaintext"`
	OIDC      *auth.Issuer `json:"oidc"`
}

// Host configures a sandbox host.
type Host struct {
	Listen string `json:"listen"`
	// Advertise is the address at which the other roles reach this one process.
	Advertise string `json:"advertise"`
	// Dir holds caches and working files. Losing it loses no finished step.
	Dir string `json:"dir"`
}

// Sandbox takes the place of every caller's sandbox settings and environment.
type Sandbox struct {
	config.Sandbox
	Environment map[string]string `json:"environment"`
}

// Env is the environment of every sandbox. By default its home is its private /tmp.
func (s Sandbox) Env() config.Env {
	variables := map[string]string{"HOME": "/tmp", "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
	maps.Copy(variables, s.Environment)
	return Pairs(variables)
}

// Pairs turns variables into an environment, in order.
func Pairs(variables map[string]string) (env config.Env) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

// AnyTenant names the account of tenants that have none of their own.
const AnyTenant = "*"

// Account is what a tenant's jobs may call, and the secrets to call it with. Its keys mean what
// they do in covey.json.
type Account struct {
	Model      string                     `json:"model"`
	SmallModel string                     `json:"small_model"`
	Providers  map[string]config.Provider `json:"provider"`
	// Env is for the providers, and for the proxy to them. No sandbox sees it.
	Env         map[string]string `json:"env"`
	Webhook     config.Endpoint   `json:"webhook"`
	WebSearch   config.Endpoint   `json:"websearch"`
	Sourcegraph config.Endpoint   `json:"sourcegraph"`
	// MCP lists remote servers, which every job of the tenant gets.
	MCP map[string]config.MCPServer `json:"mcp"`
}

// Ops configures the plain HTTP port for probes and metrics.
type Ops struct {
	Listen string `json:"listen"`
}

// Drain is DrainSeconds.
func (c *Config) Drain() time.Duration { return time.Duration(c.DrainSeconds * float64(time.Second)) }

// Lease is LeaseSeconds.
func (c *Config) Lease() time.Duration { return time.Duration(c.LeaseSeconds * float64(time.Second)) }

func defaults() *Config {
	return &Config{
		Temporal: Temporal{Namespace: "covey"}, Gateway: Gateway{Listen: ":7400"}, Host: Host{Listen: ":7401", Dir: "/var/lib/covey"},
		Ops: Ops{Listen: ":7402"}, MaxModelCalls: 2048, DrainSeconds: 60, LeaseSeconds: 10,
	}
}

func (c *Config) check(role Role) error {
	for _, required := range []struct{ section, key, value string }{
		{"postgres", "", c.Postgres}, {"redis", "", c.Redis}, {"bucket", "", c.Bucket},
		{"temporal", ".address", c.Temporal.Address}, {"temporal", ".namespace", c.Temporal.Namespace},
		{"internal_tls", ".ca", c.InternalTLS.CA}, {"internal_tls", ".cert", c.InternalTLS.Cert}, {"internal_tls", ".key", c.InternalTLS.Key},
		{"host", ".advertise", c.Host.Advertise}, {"host", ".dir", c.Host.Dir},
	} {
		if required.value == "" && slices.Contains(sections(role), required.section) {
			return fmt.Errorf("the %s role needs %q", role, required.section+required.key)
		}
	}
	if name, _, err := net.SplitHostPort(c.Host.Advertise); role == RoleHost && (err != nil || name == "") {
		return fmt.Errorf("host.advertise must be ADDRESS:PORT, not %q", c.Host.Advertise)
	}
	if c.DrainSeconds < 0 || c.LeaseSeconds < 1 {
		return errors.New("drain_seconds must be at least 0, and lease_seconds at least 1")
	}
	if c.MaxModelCalls < 1 {
		return errors.New("max_model_calls must be at least 1")
	}
	if issuer := c.Gateway.OIDC; issuer != nil {
		if err := issuer.Validate(); err != nil {
			return fmt.Errorf("gateway.oidc: %w", err)
		}
	}
	return c.Tenants.Validate()
}

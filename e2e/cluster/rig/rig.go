// Package rig runs a whole cluster as processes on loopback: real PostgreSQL, Redis, Temporal and S3
// servers, and two of each of Covey's roles. Any of them can be killed, and any host cut off.
package rig

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/sandbox/layer"
	"github.com/covey-dev/covey/services/settings"
)

const (
	copies = 2
	// Tenant is the only one, unless the settings name others.
	Tenant = "dev"
)

// Options say what to run.
type Options struct {
	// Bin is the folder of Covey's binaries.
	Bin string
	// Settings are sections of the cluster's configuration, which take the place of the rig's own.
	// Those of "gateway" and "sandbox" are added to them instead.
	Settings map[string]any
	// Admins are the OIDC users and groups that administer Tenant.
	Admins []string
	// WorkerEnv is added to the environment of the agent workers alone.
	WorkerEnv []string
}

// Rig is a running cluster.
type Rig struct {
	// Root holds every server's state and log.
	Root string
	// URL leads to the first gateway that is up, and Token is that of the admin of Tenant.
	URL, Token                    string
	Postgres, Redis, Temporal, S3 *Process
	Gateways, Workers, Hosts      []*Process
	// Cables are those of the hosts, in order. Each carries all of its host's traffic with the cluster.
	Cables []*Cable
	// Internal is the certificate that the roles show each other.
	Internal settings.TLS

	options  Options
	balancer Cable
	all      []*Process
}

// Start returns once everything is ready. The caller must Close the rig, even after an error.
func Start(ctx context.Context, options Options) (r *Rig, err error) {
	r = &Rig{options: options}
	for _, program := range []string{"initdb", "redis-server", "temporal", "weed"} {
		if _, err := exec.LookPath(program); err != nil {
			return r, fmt.Errorf("%s is not on PATH; docs/cluster.md says how to install it", program)
		}
	}
	if r.options.Bin, err = filepath.Abs(options.Bin); err != nil {
		return r, err
	}
	if r.Root, err = os.MkdirTemp("/var/tmp", "covey-cluster-"); err != nil {
		return r, err
	}
	if err := os.Chmod(r.Root, 0o711); err != nil { // PostgreSQL may run as another user
		return r, err
	}
	if r.Internal, err = Certificate(filepath.Join(r.Root, "internal")); err != nil {
		return r, err
	}
	r.Token = rand.Text() + rand.Text()
	if err := os.WriteFile(filepath.Join(r.Root, "token"), []byte(r.Token), 0o600); err != nil {
		return r, err
	}
	r.Postgres, r.Redis, r.Temporal, r.S3 = r.process("postgres"), r.process("redis"), r.process("temporal"), r.process("s3")
	if err := together(ctx, r.startPostgres, r.startRedis, r.startTemporal, r.startS3); err != nil {
		return r, err
	}
	if err := r.describeRoles(); err != nil {
		return r, err
	}
	if err := r.Migrate(ctx); err != nil {
		return r, err
	}
	var starts []func(context.Context) error
	for _, p := range r.Roles() {
		starts = append(starts, p.Start)
	}
	return r, together(ctx, starts...)
}

func together(ctx context.Context, tasks ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, task := range tasks {
		group.Go(func() error { return task(ctx) })
	}
	return group.Wait()
}

// Roles lists Covey's own processes.
func (r *Rig) Roles() []*Process { return slices.Concat(r.Gateways, r.Workers, r.Hosts) }

// Migrate runs `coveyd migrate`.
func (r *Rig) Migrate(ctx context.Context) error {
	p := r.Gateways[0]
	return p.succeeds(p.args[0], "migrate", "--config", p.Config)(ctx)
}

func (r *Rig) describeRoles() (err error) {
	var gateways []string
	for i := range copies {
		gateway, err1 := r.role(settings.RoleGateway, i, nil)
		worker, err2 := r.role(settings.RoleWorker, i, nil)
		cable := &Cable{}
		host, err3 := r.role(settings.RoleHost, i, cable)
		r.Gateways, r.Workers, r.Hosts, r.Cables = append(r.Gateways, gateway), append(r.Workers, worker), append(r.Hosts, host), append(r.Cables, cable)
		if err := errors.Join(err1, err2, err3); err != nil {
			return err
		}
		worker.env = append(worker.env, r.options.WorkerEnv...)
		host.env = append(host.env, s3Credentials()...)
		gateways = append(gateways, gateway.Address)
	}
	r.URL, err = r.balancer.to(gateways...)
	r.URL = "http://" + r.URL
	return err
}

// role writes one process's configuration. With a cable, all its connections go through that.
func (r *Rig) role(role settings.Role, index int, cable *Cable) (*Process, error) {
	p := r.process(fmt.Sprint(role, index+1))
	p.Ops = freeAddress()
	routes := []string{p.Address, r.Redis.Address, r.S3.Address}
	for i := 0; cable != nil && i < len(routes); i++ {
		var err error
		if routes[i], err = cable.to(routes[i]); err != nil {
			return p, err
		}
	}
	type object = map[string]any
	cfg := object{
		"postgres": r.PostgresURL(), "redis": "redis://" + routes[1], "internal_tls": r.Internal,
		"temporal": object{"address": r.Temporal.Address, "namespace": namespace},
		"bucket":   "s3://" + bucket + "?region=us-east-1&use_path_style=true&response_checksum_validation=when_required&endpoint=http://" + routes[2],
		"gateway":  object{"listen": p.Address}, "ops": object{"listen": p.Ops},
		"host":    object{"listen": p.Address, "advertise": routes[0], "dir": p.Dir},
		"tenants": object{Tenant: object{"admin_token_file": filepath.Join(r.Root, "token"), "admins": r.options.Admins}},
		"sandbox": object{"hidden": []string{r.Root}},
	}
	for name, section := range r.options.Settings {
		if more, is := section.(object); is && (name == "gateway" || name == "sandbox") {
			maps.Copy(cfg[name].(object), more)
		} else {
			cfg[name] = section
		}
	}
	p.Config = filepath.Join(r.Root, p.Name+".json")
	p.args = []string{filepath.Join(r.options.Bin, "coveyd"), string(role), "--config", p.Config}
	p.probe = answers("http://" + p.Ops + "/readyz")
	text, err := json.MarshalIndent(cfg, "", "  ")
	return p, errors.Join(err, os.WriteFile(p.Config, text, 0o600))
}

// Connect returns a client of the gateways.
func (r *Rig) Connect(ctx context.Context) (*sdk.Client, error) {
	return sdk.Connect(ctx, nil, sdk.Options{Server: r.URL, Token: func(context.Context) (string, error) { return r.Token, nil }})
}

// Wipe empties the folder of a server that is not running.
func (p *Process) Wipe() error { return errors.Join(layer.Remove(p.Dir), os.Mkdir(p.Dir, 0o700)) }

// Close kills every process and removes all state.
func (r *Rig) Close() error {
	for _, p := range slices.Backward(r.all) {
		p.Kill()
	}
	for _, cable := range append(r.Cables, &r.balancer) {
		cable.close()
	}
	if r.Root == "" {
		return nil
	}
	return layer.Remove(r.Root)
}

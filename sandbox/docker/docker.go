// Package docker runs each agent's tools in a container of a local Docker engine, or of podman.
package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/container"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/layout"
	"github.com/covey-dev/covey/sandbox/unconfined"
)

// DefaultImage is the `sandbox` target of deploy/Dockerfile. It is never pulled.
const DefaultImage = "covey-sandbox"

const (
	ownerLabel = "covey.owner"
	patience   = 2 * time.Minute
)

var errNoImage = errors.New("the engine has no image named " + DefaultImage + ": set sandbox.image, or build that one as docs/sandbox.md says")

// Backend is the back end.
type Backend struct {
	worker, owner string
	env           config.Env

	mu      sync.Mutex
	machine *machine // nil until the engine has answered
}

type machine struct {
	engine
	OSType, OperatingSystem string
	MemTotal                int64
	PidsLimit               bool
}

// New does no work. Worker is the path of covey-worker, and env says where the engine is. Owner is
// the host's folder: containers that an earlier host of that folder left are removed at first use.
func New(worker, owner string, env config.Env) *Backend {
	return &Backend{worker: worker, owner: owner, env: env}
}

// Probe asks the engine what it is. Only success is remembered.
func (b *Backend) Probe(ctx context.Context) (sandbox.Abilities, error) {
	m, err := b.connect(ctx)
	if err != nil {
		return sandbox.Abilities{}, err
	}
	// An engine in a virtual machine reaches the host's files over a share that cannot take an overlay's writes.
	return sandbox.Abilities{Overlays: runtime.GOOS == "linux" && m.OperatingSystem != "Docker Desktop"}, nil
}

// Ready says why the back end is not one to choose unasked: it needs an engine, and an image that
// the user has named or built.
func (b *Backend) Ready(ctx context.Context, settings config.Sandbox) error {
	m, err := b.connect(ctx)
	if err == nil && settings.Image == "" {
		if err = m.Call(ctx, http.MethodGet, "/images/"+DefaultImage+"/json", nil, nil); container.Missing(err) {
			return errNoImage
		}
	}
	return err
}

func (b *Backend) programs() map[string]string {
	if runtime.GOOS == "linux" {
		return container.Programs(b.worker, "")
	}
	return container.Programs(b.worker, "-linux")
}

func (b *Backend) connect(ctx context.Context) (*machine, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.machine != nil {
		return b.machine, nil
	}
	e, err := findEngine(b.env)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	m := &machine{engine: e}
	if err := e.Call(ctx, http.MethodGet, "/info", nil, m); err != nil {
		return nil, fmt.Errorf("the Docker engine at %s does not answer: %w", e.socket, err)
	}
	if m.OSType != "linux" {
		return nil, errors.New("the Docker engine must run Linux containers")
	}
	if _, err := os.Stat(b.programs()["covey-worker"]); err != nil {
		return nil, fmt.Errorf("containers need a covey-worker built for Linux: %w", err)
	}
	var orphans []struct{ ID string }
	filters, _ := json.Marshal(map[string][]string{"label": {ownerLabel + "=" + b.owner}})
	if err := e.Call(ctx, http.MethodGet, "/containers/json?all=1&filters="+url.QueryEscape(string(filters)), nil, &orphans); err != nil {
		return nil, fmt.Errorf("list containers: %w", err)
	}
	for _, orphan := range orphans {
		if err := e.remove(orphan.ID); err != nil {
			return nil, err
		}
	}
	b.machine = m
	return m, nil
}

// Start returns once the container runs. With Grant.Unconfined it starts the worker on the host,
// which can show the checkout but no view.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	if spec.Grant.GetUnconfined() {
		if slices.ContainsFunc(spec.Mounts, func(m sandbox.Mount) bool { return m.Upper != "" || !slices.Equal(m.Layers, []string{m.Target}) }) {
			return nil, errors.New("a subagent's view is in its container, so its commands cannot run outside the sandbox")
		}
		return unconfined.New(b.worker).Start(ctx, spec)
	}
	m, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := container.NewPlan(ctx, spec, layout.Image, m.MemTotal)
	if err != nil {
		return nil, err
	}
	box, err := m.run(ctx, spec, b.describe(m, spec, plan))
	if err != nil {
		plan.Discard()
		return nil, err
	}
	return plan.Run(box, plan.Folders)
}

type object = map[string]any

func (b *Backend) describe(m *machine, spec sandbox.Spec, plan *container.Plan) object {
	var mounts []object
	for name, file := range b.programs() {
		mounts = append(mounts, object{"Type": "bind", "Source": file, "Target": enter.Programs + "/" + name, "ReadOnly": true})
	}
	for _, folder := range plan.Folders {
		mounts = append(mounts, object{"Type": "bind", "Source": folder, "Target": container.Loans + folder})
	}
	host := object{
		"Mounts": mounts, "NetworkMode": "host", "Init": false,
		"CapDrop": []string{"ALL"}, "CapAdd": []string{"SYS_ADMIN", "DAC_OVERRIDE", "FOWNER", "CHOWN", "SETUID", "SETGID"},
		// The usual AppArmor profile forbids mounts, and SELinux the host's files.
		"SecurityOpt": []string{"no-new-privileges", "apparmor=unconfined", "label=disable"},
		"LogConfig":   object{"Type": "none"}, // Standard output carries the agent's files.
	}
	if plan.Proxy != nil {
		host["NetworkMode"] = "none"
	}
	if m.PidsLimit {
		host["PidsLimit"] = 2*plan.Mission.Orders.Limits.Tasks + 64
	}
	return object{
		"Image": cmp.Or(spec.Settings.Image, DefaultImage), "Entrypoint": []string{container.Worker}, "User": "0:0", "WorkingDir": "/",
		"Env": []string{enter.RoleVariable + "=" + enter.RoleRelay, enter.HostVariable + "="}, "Labels": object{ownerLabel: b.owner},
		"OpenStdin": true, "StdinOnce": true, "AttachStdin": true, "AttachStdout": true, "AttachStderr": true,
		"Healthcheck": object{"Test": []string{"NONE"}}, // The image's own would run with the capabilities.
		"HostConfig":  host,
	}
}

func (m *machine) run(ctx context.Context, spec sandbox.Spec, description object) (box *container.Box, err error) {
	name := "covey-" + strings.ToLower(rand.Text()[:12])
	defer func() {
		if err != nil {
			_ = m.remove(name) // What stays is the next host's to collect.
		}
	}()
	create := func() error { return m.Call(ctx, http.MethodPost, "/containers/create?name="+name, description, nil) }
	if err = create(); container.Missing(err) {
		if spec.Settings.Image == "" {
			return nil, errNoImage
		}
		if err := m.pull(ctx, spec.Settings.Image, config.EnvOf(spec.Agent.GetEnvironment())); err != nil {
			return nil, err
		}
		err = create()
	}
	if err != nil {
		return nil, fmt.Errorf("create a container: %w", err)
	}
	var complaint enter.Complaint
	conn, err := m.attach(ctx, name, &complaint)
	if err != nil {
		return nil, err
	}
	if err := m.Call(ctx, http.MethodPost, "/containers/"+name+"/start", nil, nil); err != nil {
		conn.Close()
		return nil, fmt.Errorf("start a container: %w", err)
	}
	return container.NewBox(conn, func() (string, error) { return complaint.String(), m.remove(name) }), nil
}

// Package kubernetes runs each agent's tools in a pod of its own. The pod runs on the host's node and
// shares the host's volume, so it mounts its view and copies nothing.
package kubernetes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/container"
	"github.com/covey-dev/covey/sandbox/layout"
	"github.com/covey-dev/covey/sandbox/rootfs"
)

// Options say where the host runs.
type Options struct {
	// Server is the API server's host and port. Account is the folder of the service account's files.
	Server, Account string
	// Pod is the host's own, and Template names the PodTemplate for sandboxes, in the same namespace.
	Pod, Template string
	// Sandboxes call the host at IP, on the port of Listen.
	IP, Listen string
}

// InCluster reads the options from the variables that Kubernetes and the chart give a host.
func InCluster(env config.Env) Options {
	return Options{
		Server:  net.JoinHostPort(env.Get("KUBERNETES_SERVICE_HOST"), env.Get("KUBERNETES_SERVICE_PORT")),
		Account: "/var/run/secrets/kubernetes.io/serviceaccount",
		Pod:     env.Get("COVEY_POD_NAME"), Template: env.Get("COVEY_SANDBOX_TEMPLATE"),
		IP: env.Get("POD_IP"), Listen: env.Get("COVEY_SANDBOX_LISTEN"),
	}
}

// Backend is the back end.
type Backend struct {
	worker  string
	options Options
	warm    chan *container.Box

	life context.Context // Ends at Close.
	end  context.CancelFunc
	work sync.WaitGroup

	connecting sync.Mutex
	pods       *pods // nil until the cluster has answered

	probing   sync.Mutex
	abilities *sandbox.Abilities // nil until a probe has passed
}

// New does no work. Worker is the path of covey-worker. The warm pool begins to fill at first use.
func New(worker string, options Options) *Backend {
	b := &Backend{worker: worker, options: options, warm: make(chan *container.Box)}
	b.life, b.end = context.WithCancel(context.Background())
	return b
}

// Close removes the warm pods. Sandboxes are their holders' to stop.
func (b *Backend) Close() error {
	b.end()
	b.connecting.Lock()
	defer b.connecting.Unlock()
	b.work.Wait()
	if b.pods == nil {
		return nil
	}
	return b.pods.listener.Close()
}

func (b *Backend) connect(ctx context.Context) (*pods, error) {
	b.connecting.Lock()
	defer b.connecting.Unlock()
	if b.pods != nil || b.life.Err() != nil {
		return b.pods, b.life.Err()
	}
	c, err := join(ctx, b.options)
	if err != nil {
		return nil, err
	}
	p := &pods{cluster: c, expected: map[[sha256.Size]byte]chan net.Conn{}, owned: map[string]bool{}}
	// An earlier life's sandboxes may still have views mounted.
	if err := p.collect(ctx); err != nil {
		return nil, err
	}
	if err := install(container.Programs(b.worker, ""), filepath.Join(c.folder, programsFolder)); err != nil {
		return nil, fmt.Errorf("put covey-worker on the host's volume: %w", err)
	}
	if p.listener, err = net.Listen("tcp", b.options.Listen); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(p.listener.Addr().String())
	p.address = net.JoinHostPort(b.options.IP, port)
	go p.answer()
	b.work.Go(func() { b.keepCollecting(p) })
	for range c.template.warm {
		b.work.Go(func() { b.keepWarm(p) })
	}
	b.pods = p
	return p, nil
}

func install(programs map[string]string, folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for name, source := range programs {
		content, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if err := config.WriteFile(filepath.Join(folder, name), content, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// Start returns once the pod runs.
func (b *Backend) Start(ctx context.Context, spec sandbox.Spec) (sandbox.Process, error) {
	if spec.Grant.GetUnconfined() {
		return nil, errors.New("on a cluster no command runs outside its sandbox")
	}
	p, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	image := cmp.Or(spec.Settings.Image, p.template.image)
	if err := p.template.permit(image); err != nil {
		return nil, err
	}
	plan, err := container.NewPlan(ctx, spec, layout.Sealed, p.template.memory)
	if err != nil {
		return nil, err
	}
	for _, folder := range plan.Folders {
		if !rootfs.Within(p.folder, folder) {
			plan.Discard()
			return nil, fmt.Errorf("a pod cannot mount %s, which is not on the host's volume at %s", folder, p.folder)
		}
	}
	// A network policy does nothing on some clusters, so a sandbox leaves the pod's network anyway.
	plan.Mission.LeaveNetwork = true
	box, err := b.take(ctx, p, image)
	if err != nil {
		plan.Discard()
		return nil, err
	}
	return plan.Run(box, []string{p.folder})
}

// Probe starts a sandbox with an overlay, and failing that one without. Only success is remembered.
func (b *Backend) Probe(ctx context.Context) (sandbox.Abilities, error) {
	b.probing.Lock()
	defer b.probing.Unlock()
	if b.abilities != nil {
		return *b.abilities, nil
	}
	p, err := b.connect(ctx)
	if err != nil {
		return sandbox.Abilities{}, err
	}
	folder, err := os.MkdirTemp(p.folder, "probe-")
	if err != nil {
		return sandbox.Abilities{}, err
	}
	defer os.RemoveAll(folder)
	mount := sandbox.Mount{Target: "/project", Layers: []string{filepath.Join(p.folder, programsFolder)}, Upper: folder + "/upper", Work: folder + "/work"}
	built, err := b.try(ctx, folder, mount)
	overlays := built == nil
	if err == nil && !overlays {
		mount.Upper, mount.ReadOnly = "", true
		built, err = b.try(ctx, folder, mount)
	}
	if err := cmp.Or(err, built); err != nil {
		return sandbox.Abilities{}, err
	}
	b.abilities = &sandbox.Abilities{Overlays: overlays}
	return *b.abilities, nil
}

// try tells a sandbox that could not be built from a pod that could not be had.
func (b *Backend) try(ctx context.Context, folder string, mount sandbox.Mount) (built, err error) {
	process, err := b.Start(ctx, sandbox.Spec{Agent: &hostv1.Sandbox{Project: mount.Target}, Scratch: folder + "/scratch", Mounts: []sandbox.Mount{mount}})
	if err != nil {
		return nil, err
	}
	_, built = process.Dial(ctx)
	return built, cmp.Or(process.Stop(), ctx.Err())
}

// Package container is what the Docker and Kubernetes back ends share: it turns a running container
// into an agent's sandbox.
//
// The container is lent the host's folders that hold the view. covey-worker, its first process,
// mounts the view, gives those folders back and drops every capability before any command runs.
package container

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/egress"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/launch"
	"github.com/covey-dev/covey/sandbox/layout"
	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/sandbox/rootfs"
)

const (
	// Worker is covey-worker's path in a container.
	Worker = enter.Programs + "/covey-worker"
	// Loans is the folder of a container under which a lent folder has its path on the host.
	Loans = "/.covey/host"
)

// Programs maps the names that a container gets in enter.Programs to the host's files: the worker,
// and a static ripgrep if one stands beside it as covey-rg. Suffix ends the name of each file.
func Programs(worker, suffix string) map[string]string {
	programs := map[string]string{filepath.Base(Worker): policy.Real(worker + suffix)}
	if search, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(worker), "covey-rg"+suffix)); err == nil {
		programs["rg"] = search
	}
	return programs
}

// machineVariables lead to programs and files of the caller's machine, which an image does not have.
var machineVariables = []string{
	"SHELL", "LD_LIBRARY_PATH", "LD_PRELOAD", "GOROOT", "JAVA_HOME", "RUSTUP_HOME", "VIRTUAL_ENV", "PYTHONHOME",
	"CONDA_PREFIX", "SDKROOT", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
}

// Plan is a sandbox that has no container yet.
type Plan struct {
	// Folders are those of the host that the container must be lent. None lies in another.
	Folders []string
	// Proxy is the sandbox's way out, or nil if it uses the container's network.
	Proxy   *egress.Proxy
	Mission enter.Mission

	files *layout.Layout
}

// NewPlan plans a sandbox that may use so many bytes of memory. Follow it with Run or Discard.
func NewPlan(ctx context.Context, spec sandbox.Spec, disk layout.Disk, memory int64) (*Plan, error) {
	if !filepath.IsAbs(config.EnvOf(spec.Agent.GetEnvironment()).Home()) {
		spec.Agent = proto.CloneOf(spec.Agent)
		spec.Agent.Environment = append(spec.Agent.Environment, []byte("HOME=/home/covey"))
	}
	for _, needed := range []string{"/.covey", "/proc"} {
		if project := filepath.Clean(spec.Agent.GetProject()); rootfs.Within(project, needed) || rootfs.Within(needed, project) {
			return nil, fmt.Errorf("a container cannot have its project at %s", project)
		}
	}
	files, err := layout.New(ctx, spec, launch.Policy(spec), disk)
	if err != nil {
		return nil, err
	}
	p := &Plan{files: files}
	ownNetwork := disk == layout.Sealed || !spec.Agent.GetRootAgent()
	p.Mission.Orders, p.Proxy = launch.Confined(spec, memory, ownNetwork)
	p.Mission.Orders.Env = policy.Without(p.Mission.Orders.Env, "PATH")
	if disk == layout.Image { // A server's variables are its admin's, and meant for the image.
		p.Mission.Orders.Env = policy.Without(p.Mission.Orders.Env, machineVariables...)
	}
	p.Mission.Orders.Limits.SharedUser = true
	p.Mission.Plan.SharedNetwork = !ownNetwork
	if err := p.borrow(files.Plan); err != nil {
		p.Discard()
		return nil, err
	}
	return p, nil
}

// borrow copies a plan for the host's own mount namespace, with each source where a container has it.
func (p *Plan) borrow(plan rootfs.Plan) error {
	stage := policy.Real(plan.Stage)
	p.Mission.Plan.Stage, p.Folders = Loans+stage, []string{filepath.Dir(stage)}
steps:
	for _, step := range plan.Steps {
		sources := step.Sources
		step.Sources = nil
		for _, source := range sources {
			if step.Kind == rootfs.Overlay {
				source = policy.Real(source)
			}
			source = filepath.Join(policy.Real(filepath.Dir(source)), filepath.Base(source))
			info, err := os.Lstat(source)
			if err != nil && step.Optional {
				continue steps
			} else if err != nil {
				return fmt.Errorf("mount %s: %w", step.Target, err)
			}
			step.Sources = append(step.Sources, Loans+source)
			if !info.IsDir() {
				source = filepath.Dir(source)
			}
			p.Folders = append(p.Folders, source)
		}
		if step.Upper != "" {
			// The kernel wants these two on one mount.
			upper, work := policy.Real(step.Upper), policy.Real(step.Work)
			step.Upper, step.Work = Loans+upper, Loans+work
			for !rootfs.Within(upper, work) {
				upper = filepath.Dir(upper)
			}
			p.Folders = append(p.Folders, upper)
		}
		p.Mission.Plan.Steps = append(p.Mission.Plan.Steps, step)
	}
	slices.Sort(p.Folders)
	var outermost []string
	for _, folder := range p.Folders {
		if !slices.ContainsFunc(outermost, func(outer string) bool { return rootfs.Within(outer, folder) }) {
			outermost = append(outermost, folder)
		}
	}
	p.Folders = outermost
	return nil
}

// Discard gives up a plan that got no container.
func (p *Plan) Discard() { p.files.Tidy() }

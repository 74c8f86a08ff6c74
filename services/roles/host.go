package roles

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/bucket"
	"github.com/covey-dev/covey/sandbox/bucket/cloud"
	"github.com/covey-dev/covey/sandbox/host"
	"github.com/covey-dev/covey/sandbox/kubernetes"
	"github.com/covey-dev/covey/services/fleet"
	"github.com/covey-dev/covey/services/settings"
)

// host runs sandboxes. Draining, it finishes the calls in hand, and its views move to other hosts.
func (n *node) host(ctx context.Context) error {
	internal, err := n.internalCredentials()
	if err != nil {
		return err
	}
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	options := host.Options{Dir: n.cfg.Host.Dir, Worker: filepath.Join(filepath.Dir(executable), "covey-worker"), Env: n.Env}
	if n.cfg.Sandbox.Backend == "kubernetes" {
		pods := kubernetes.New(options.Worker, kubernetes.InCluster(n.Env))
		defer pods.Close()
		options.Backend = pods
	}
	var checkpoints bucket.Folder
	if checkpoints, err = cloud.Open(n.life, n.cfg.Bucket); err == nil {
		err = n.await(ctx, checkpoints.Check)
	}
	if err != nil {
		return err
	}
	sandboxes, err := host.NewShared(options, checkpoints, func(tenant string) []config.GitRemote {
		return slices.Concat(n.cfg.Git[tenant], n.cfg.Git[settings.AnyTenant])
	})
	if err != nil {
		return err
	}
	defer sandboxes.Close()
	if err := n.requireSandbox(ctx, sandboxes); err != nil {
		return err
	}

	door := &fleet.Door{Vet: n.confine}
	server := grpc.NewServer(append(n.tracing.Server, grpc.Creds(internal), grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: fleet.MinKeepalive, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
		grpc.ChainUnaryInterceptor(door.Unary), grpc.ChainStreamInterceptor(door.Stream))...)
	defer server.Stop()
	hostv1.RegisterHostServiceServer(server, sandboxes)
	n.describe(server)
	listener, err := net.Listen("tcp", n.cfg.Host.Listen)
	if err != nil {
		return err
	}
	go func() { n.fail(server.Serve(listener)) }()
	var announcing sync.WaitGroup
	defer announcing.Wait()
	announcing.Go(func() { fleet.Announce(ctx, n.redis, n.cfg.Host.Advertise, n.cfg.Lease()) })

	n.ready(ctx)
	grace, cancel := context.WithTimeout(n.life, n.cfg.Drain())
	defer cancel()
	door.Drain(grace)
	// The last answers must leave before the connections close.
	last, cancel := context.WithTimeout(n.life, 2*time.Second)
	defer cancel()
	stop(last, server)
	return nil
}

// requireSandbox keeps a shared host from falling back to running tools unconfined.
func (n *node) requireSandbox(ctx context.Context, sandboxes *host.Shared) error {
	encoded, err := json.Marshal(n.cfg.Sandbox.Sandbox)
	if err != nil || n.cfg.Sandbox.Backend == "none" {
		return err
	}
	diagnosis, err := sandboxes.Diagnose(ctx, &hostv1.DiagnoseRequest{Sandbox: &hostv1.Sandbox{Settings: encoded}})
	for _, check := range diagnosis.GetChecks() {
		if check.GetName() == "sandbox" && check.GetHealth() != coveyv1.Health_HEALTH_OK {
			return fmt.Errorf(`no sandbox works here, and sandbox.backend is not "none": %s`, check.GetDetail())
		}
	}
	return err
}

// confine holds every agent to what a shared machine can allow, whatever its user has approved: no
// way out of the sandbox, none of the host's network or caches, and no sight of the host's secrets.
func (n *node) confine(request any) error {
	if run, is := request.(*hostv1.RunRequest); is && proto.Size(run.GetGrant()) > 0 {
		return status.Error(codes.PermissionDenied, "on a shared server no call may reach beyond its sandbox")
	}
	sandbox := fleet.SandboxOf(request)
	if sandbox == nil {
		return nil
	}
	var limits config.Sandbox
	err := json.Unmarshal(sandbox.GetSettings(), &limits)
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the sandbox's settings: %v", err)
	}
	for _, path := range slices.Concat(n.cfg.Files, []string{n.cfg.InternalTLS.Key, n.cfg.Host.Dir, serviceAccount}) {
		if path, err = filepath.Abs(path); err != nil {
			return err
		}
		limits.Hidden = append(limits.Hidden, path)
	}
	sandbox.RootAgent = false
	sandbox.Settings, err = json.Marshal(limits)
	return err
}

// serviceAccount is where Kubernetes and the clouds put a pod's own credentials.
const serviceAccount = "/var/run/secrets"

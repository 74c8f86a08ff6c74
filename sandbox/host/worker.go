package host

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/layer"
)

const (
	maxWorkerMessage = 64 << 20
	// attempts is how often a sandbox is started, or safe work is repeated, while workers keep dying.
	attempts   = 5
	applyPiece = 1 << 20
)

// A worker is a running covey-worker, with what its sandbox was made from.
type worker struct {
	workerv1.WorkerServiceClient
	move
	process sandbox.Process
	stop    func()

	key    [sha256.Size]byte
	viewID string
	hidden []string
	users  int
	idle   chan struct{} // Closed when users next falls to zero.
}

func (w *worker) alive() bool {
	select {
	case <-w.process.Done():
		return false
	default:
		return true
	}
}

// A need says which worker will do.
type need struct {
	*place
	// grant asks for a wider sandbox, which ends with the call.
	grant *hostv1.Grant
	// reads says that the call changes nothing.
	reads bool
	// anyRules says that a worker started for another description of the same files will do.
	anyRules bool
}

// acquire returns a worker for one call, until done. A worker is replaced only when nobody uses it.
func (h *Host) acquire(ctx context.Context, a *agent, n need) (w *worker, done func(), err error) {
	b, err := h.backend(n.settings)
	if err != nil {
		return nil, nil, err
	}
	spec := sandbox.Spec{Agent: n.sandbox, Settings: n.settings, Scratch: h.scratch(a.name)}
	if proto.Size(n.grant) > 0 {
		spec.Grant = n.grant
	}
	// A wider sandbox runs beside the agent's own, unless that would mount the view writable twice.
	beside := spec.Grant != nil && (n.reads || !n.ownsView())
	if beside && !n.sandbox.RootAgent {
		reader := *n.place
		reader.sandbox = proto.CloneOf(n.sandbox)
		reader.sandbox.ReadOnly = reader.sandbox.ReadOnly || n.reads
		n.place, spec.Agent, spec.Scratch = &reader, reader.sandbox, h.temp+"/scratch-"+rand.Text()
	}
	if spec.Hidden, err = n.hidden(ctx); err != nil {
		return nil, nil, err
	}
	// The mounts of a view's owner are made when its last worker is gone, and depend on the fork alone.
	identity := ""
	if n.ownsView() {
		identity = n.view.Top()
	} else if spec.Mounts, err = n.mounts(ctx, b.unconfined == ""); err != nil {
		return nil, nil, err
	}
	if beside {
		if w, err = start(ctx, b, spec); err != nil {
			return nil, nil, err
		}
		return w, func() {
			if w.stop(); spec.Scratch != h.scratch(a.name) {
				_ = layer.Remove(spec.Scratch) // The next host sweeps what stays.
			}
		}, nil
	}
	description := proto.CloneOf(n.sandbox)
	description.Epoch = 0
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(description)
	if err != nil {
		return nil, nil, err
	}
	// A sandbox made while the checkout's disk was read-only would stay so.
	readOnlyDisk := n.view == nil && errors.Is(unix.Access(n.root, unix.W_OK), unix.EROFS)
	key := sha256.Sum256(fmt.Append(encoded, identity, spec.Mounts, b.unconfined == "", readOnlyDisk))
	fits := func(w *worker) bool {
		if spec.Grant != nil || w.viewID != n.sandbox.ViewId || w.key == [sha256.Size]byte{} {
			return false
		}
		uncovered := func(path string) bool { _, found := slices.BinarySearch(w.hidden, path); return !found }
		return n.anyRules && (w.users > 0 || n.ownsView()) || w.key == key && !slices.ContainsFunc(spec.Hidden, uncovered) && !w.process.Stale()
	}
	return a.use(ctx, fits, func() (*worker, error) {
		if n.ownsView() {
			if spec.Mounts, err = n.mounts(ctx, b.unconfined == ""); err != nil {
				return nil, err
			}
		}
		w, err := start(ctx, b, spec)
		if err == nil && spec.Grant == nil {
			w.key = key
		}
		return w, err
	})
}

// use shares the agent's worker if it fits, and otherwise replaces it. One with no key serves once.
func (a *agent) use(ctx context.Context, fits func(*worker) bool, start func() (*worker, error)) (*worker, func(), error) {
	a.starting.Lock()
	defer a.starting.Unlock()
	for w := a.worker; w == nil || !w.alive() || !fits(w); w = a.worker {
		if ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		if w != nil && w.alive() && w.users > 0 {
			idle := w.idle
			a.starting.Unlock()
			select {
			case <-idle:
			case <-ctx.Done():
			}
			a.starting.Lock()
			continue
		}
		if w != nil {
			w.stop()
		}
		var err error
		if a.worker, err = start(); err != nil {
			return nil, nil, err
		}
		break
	}
	w := a.worker
	if w.users++; w.users == 1 {
		w.idle = make(chan struct{})
	}
	return w, func() {
		if w.key == [sha256.Size]byte{} {
			w.stop()
		}
		a.starting.Lock()
		defer a.starting.Unlock()
		if w.users--; w.users == 0 {
			close(w.idle)
		}
	}, nil
}

// start tries again if the sandbox ends before it serves: it may have been killed, and nothing has run.
func start(ctx context.Context, b backend, spec sandbox.Spec) (w *worker, err error) {
	for range attempts {
		if w, err = startOnce(ctx, b, spec); err == nil || ctx.Err() != nil {
			break
		}
	}
	return w, err
}

func startOnce(ctx context.Context, b backend, spec sandbox.Spec) (*worker, error) {
	if err := os.MkdirAll(spec.Scratch, 0o700); err != nil {
		return nil, err
	}
	process, err := b.Start(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	socket, err := process.Dial(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), process.Stop())
	}
	sockets := make(chan net.Conn, 1)
	sockets <- socket
	close(sockets)
	conn, err := grpc.NewClient("passthrough:worker",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if socket := <-sockets; socket != nil {
				return socket, nil
			}
			return nil, errors.New("the tool worker has ended")
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0), grpc.WithDisableRetry(),
		grpc.WithReadBufferSize(8<<10), grpc.WithWriteBufferSize(8<<10),
		grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(1<<20),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxWorkerMessage)),
	)
	if err != nil {
		return nil, errors.Join(err, socket.Close(), process.Stop())
	}
	w := &worker{
		WorkerServiceClient: workerv1.NewWorkerServiceClient(conn), process: process,
		viewID: spec.Agent.ViewId, hidden: slices.Sorted(slices.Values(spec.Hidden)),
		stop: sync.OnceFunc(func() { _, _, _ = process.Stop(), conn.Close(), socket.Close() }),
	}
	if first := spec.Mounts[0]; b.unconfined != "" && first.Layers[0] != first.Target {
		w.move = move{from: first.Target, to: first.Layers[0]}
	}
	return w, nil
}

// apply streams writes to the worker, which makes all of them or none.
func (w *worker) apply(ctx context.Context, writes []*workerv1.Write, open func(*workerv1.Write) (io.ReadCloser, error)) error {
	ctx, cancel := context.WithCancel(ctx) // Cancelling, unlike closing, makes the worker drop them.
	defer cancel()
	stream, err := w.Apply(ctx)
	for _, write := range writes {
		if err == nil {
			err = sendWrite(stream, write, open)
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	return err
}

func sendWrite(stream workerv1.WorkerService_ApplyClient, write *workerv1.Write, open func(*workerv1.Write) (io.ReadCloser, error)) error {
	request := &workerv1.ApplyRequest{Writes: []*workerv1.Write{{Path: write.Path, Before: write.Before, After: write.After}}}
	if write.After == nil {
		return stream.Send(request)
	}
	content, err := open(write)
	if err != nil {
		return err
	}
	defer content.Close()
	for ; ; request = (&workerv1.ApplyRequest{}) {
		if request.More, err = io.ReadAll(io.LimitReader(content, applyPiece)); err != nil {
			return err
		}
		if err := stream.Send(request); err != nil || len(request.More) < applyPiece {
			return err
		}
	}
}

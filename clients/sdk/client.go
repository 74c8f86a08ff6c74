// Package sdk connects a Go program to Covey: it finds or starts the local daemon, or dials a cluster,
// and follows a job through their restarts.
package sdk

import (
	"context"
	"crypto/rand"
	"errors"
	"runtime/debug"
	"time"

	"google.golang.org/grpc"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// MaxMessage is the largest message, in bytes, that either side of the API sends.
const MaxMessage = 64 << 20

// ErrNoDaemon means that nothing serves the socket.
var ErrNoDaemon = errors.New("coveyd is not running")

// Client is the API, and is safe for concurrent use. One that Connect made repeats a request whose
// connection broke, if repeating it is harmless.
type Client struct {
	coveyv1.CoveyServiceClient
	Daemon coveyv1.DaemonServiceClient

	link     *link
	onServer bool
	notify   func(line string)
}

// Options adjust Connect. The zero value is fine.
type Options struct {
	// Daemon is the path of coveyd. By default it lies beside this program.
	Daemon string
	// Notify is given a line for the user when connecting is slow. Any goroutine may call it.
	Notify func(line string)

	// Server is the URL of a cluster to use in place of the daemon.
	Server string
	// Token gives the bearer token for each request to Server, and Dial adds to its connections.
	Token func(context.Context) (string, error)
	Dial  []grpc.DialOption
}

// Connect reaches the user's daemon. It starts one if none runs, or if the one that runs is older
// than the installed one. With Options.Server it reaches that cluster, and starts nothing.
func Connect(ctx context.Context, env config.Env, opts Options) (client *Client, err error) {
	umask() // Reading the mask clears it for an instant, which no daemon may inherit.
	if opts.Server != "" {
		if client, err = connectServer(ctx, env, opts); err == nil {
			client.onServer, client.notify = true, opts.Notify
		}
		return client, err
	}
	if opts.Daemon == "" {
		if opts.Daemon, err = daemonBeside(); err != nil {
			return nil, err
		}
	}
	l := &link{connect: func(ctx context.Context) (*connection, error) { return ensureDaemon(ctx, env, opts) }}
	if l.conn, err = l.connect(ctx); err != nil {
		return nil, err
	}
	return newClient(l), nil
}

// Dial reaches the daemon that is running now, whatever its age, or returns ErrNoDaemon. The client
// never starts a daemon and never reconnects.
func Dial(ctx context.Context, env config.Env) (*Client, error) {
	conn, err := open(ctx, env)
	if err != nil {
		return nil, err
	}
	return newClient(&link{conn: conn}), nil
}

func newClient(l *link) *Client {
	return &Client{CoveyServiceClient: coveyv1.NewCoveyServiceClient(l), Daemon: coveyv1.NewDaemonServiceClient(l), link: l}
}

// Info is what the daemon said of itself when the client connected.
func (c *Client) Info() *coveyv1.InfoResponse { return c.link.current().info }

// Close drops the connection. Jobs go on.
func (c *Client) Close() error { return c.link.current().Close() }

// Prompt sends a message. It gives the request an id if it has none, so that the message arrives
// once however often the connection breaks.
func (c *Client) Prompt(ctx context.Context, request *coveyv1.PromptRequest, opts ...grpc.CallOption) (*coveyv1.PromptResponse, error) {
	if request.RequestId == "" {
		request.RequestId = rand.Text()
	}
	if err := c.withWorkspace(ctx, request.GetSessionId(), &request.Caller); err != nil {
		return nil, err
	}
	return c.CoveyServiceClient.Prompt(ctx, request, opts...)
}

// StopDaemon ends the daemon and returns, once its process has gone, how many jobs were open.
func (c *Client) StopDaemon(ctx context.Context) (openJobs int, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("coveyd did not stop"))
	defer cancel()
	stopped, err := c.Daemon.Stop(ctx, &coveyv1.StopRequest{})
	if err != nil {
		return 0, err
	}
	c.Close()
	for alive(int(c.Info().GetPid())) {
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-time.After(2 * time.Millisecond):
		}
	}
	return int(stopped.GetOpenJobs()), nil
}

// version is set by the linker: see the Makefile.
var version string

// Version is the version of the running program, as make or else the Go toolchain stamped it.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

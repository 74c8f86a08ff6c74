package sdk

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// connection reaches one life of the daemon. It never dials a second time.
type connection struct {
	*grpc.ClientConn
	info *coveyv1.InfoResponse
}

func open(ctx context.Context, env config.Env) (*connection, error) {
	socket, err := dialSocket(ctx, env)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNoDaemon
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach coveyd: %w", err)
	}
	unused := make(chan net.Conn, 1)
	unused <- socket
	close(unused)
	conn, err := grpc.NewClient("passthrough:///coveyd",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if socket, ok := <-unused; ok {
				return socket, nil
			}
			return nil, errors.New("the connection to coveyd was lost")
		}),
		grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessage), grpc.MaxCallSendMsgSize(MaxMessage)))
	if err != nil {
		socket.Close()
		return nil, err
	}
	info, err := coveyv1.NewDaemonServiceClient(conn).Info(ctx, &coveyv1.InfoRequest{})
	if err != nil {
		conn.Close()
		socket.Close()
		if status.Code(err) == codes.Unavailable {
			return nil, ErrNoDaemon // It went away as we came.
		}
		return nil, err
	}
	return &connection{conn, info}, nil
}

// link is a connection that outlasts the daemon's restarts.
type link struct {
	// connect is nil for a link that stays with its first daemon.
	connect func(context.Context) (*connection, error)

	mu   sync.Mutex
	conn *connection
}

func (l *link) current() *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn
}

// replace connects anew, unless another call has already replaced the broken connection.
func (l *link) replace(ctx context.Context, broken *connection) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != broken {
		return nil
	}
	conn, err := l.connect(ctx)
	if err != nil {
		return err
	}
	broken.Close()
	l.conn = conn
	return nil
}

// persist repeats try on a new connection for as long as it fails for want of a daemon. It gives up
// when tries have failed for longer than patience with no call of progressed between them.
func (l *link) persist(ctx context.Context, try func(conn *connection, progressed func()) error) error {
	var failingSince time.Time
	for {
		conn := l.current()
		err := try(conn, func() { failingSince = time.Time{} })
		code := status.Code(err)
		// Canceled with a live context: another call closed the connection to replace it.
		if ctx.Err() != nil || l.connect == nil || code != codes.Unavailable && code != codes.Canceled {
			return err
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		} else if time.Since(failingSince) > patience {
			return err
		}
		time.Sleep(min(time.Since(failingSince), restartPause))
		if err := l.replace(ctx, conn); err != nil {
			return err
		}
	}
}

// Invoke sends a request, and sends it again after a broken connection if that can do no harm.
func (l *link) Invoke(ctx context.Context, method string, request, response any, opts ...grpc.CallOption) error {
	if !repeatable(request) {
		return l.current().Invoke(ctx, method, request, response, opts...)
	}
	return l.persist(ctx, func(conn *connection, _ func()) error {
		return conn.Invoke(ctx, method, request, response, opts...)
	})
}

func (l *link) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	return l.current().NewStream(ctx, desc, method, opts...)
}

func repeatable(request any) bool {
	switch request := request.(type) {
	case *coveyv1.PromptRequest:
		return request.GetRequestId() != ""
	case *coveyv1.FetchRequest, *coveyv1.StartBatchRequest, *coveyv1.GetBatchRequest, *coveyv1.ResumeRequest, *coveyv1.CancelRequest, *coveyv1.AnswerAskRequest, *coveyv1.RenameSessionRequest,
		*coveyv1.GetSessionRequest, *coveyv1.ListSessionsRequest, *coveyv1.ListEventsRequest,
		*coveyv1.ShellRequest, *coveyv1.DescribeProjectRequest, *coveyv1.ListFilesRequest, *coveyv1.ReadFileRequest,
		*coveyv1.ListAsksRequest, *coveyv1.ListApprovalsRequest, *coveyv1.ListModelsRequest, *coveyv1.DiagnoseRequest:
		return true
	}
	return false
}

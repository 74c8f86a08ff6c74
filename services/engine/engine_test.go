package engine

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/server/common/log"
	"google.golang.org/grpc"

	"github.com/covey-dev/covey/services/embedded"
	"github.com/covey-dev/covey/workflows"
)

// tireless agents call a model that answers at once, for ever.
type tireless struct{ step func(session string) }

func (a tireless) Register(w worker.ActivityRegistry) {
	for _, name := range []string{workflows.Decide, workflows.CallModel} {
		w.RegisterActivityWithOptions(func(_ context.Context, turn workflows.Turn) (workflows.Turn, error) {
			a.step(turn.Session)
			turn.Next = workflows.CallModel
			return turn, nil
		}, activity.RegisterOptions{Name: name})
	}
}

func TestAWorkerThatCannotKeepUpStillServesEveryAgent(t *testing.T) {
	server, err := embedded.Start(t.TempDir(), log.NewNoopLogger())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Stop() }()
	slowPolls := func(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		if strings.HasSuffix(method, "/PollWorkflowTaskQueue") {
			time.Sleep(250 * time.Millisecond)
		}
		return invoke(ctx, method, in, out, conn, options...)
	}
	c, err := client.Dial(client.Options{
		HostPort: server.Address, Namespace: embedded.Namespace, Logger: sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		ConnectionOptions: client.ConnectionOptions{TLS: server.TLS, DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(slowPolls)}},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	steps := map[string]*atomic.Int64{}
	for i := range 8 * pollers {
		steps[fmt.Sprint("agent-", i)] = &atomic.Int64{}
	}
	w := NewWorker(c, tireless{func(session string) { steps[session].Add(1) }}, "test", 0)
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	defer w.Stop()
	for session := range steps {
		if err := Wake(t.Context(), c, session); err != nil {
			t.Fatal(err)
		}
	}
	deadline := time.Now().Add(90 * time.Second)
	for session, count := range steps {
		for ; count.Load() < 3; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s has made %d steps", session, count.Load())
			}
		}
	}
}

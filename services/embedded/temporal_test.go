package embedded

import (
	"bytes"
	"context"
	"crypto/tls"
	"flag"
	"log/slog"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/server/common/log"

	"github.com/covey-dev/covey/workflows"
)

var record = flag.String("record", "", "write the workflow's history to this file, for the replay test")

func dial(server *Server, credentials *tls.Config) (client.Client, error) {
	return client.Dial(client.Options{
		HostPort: server.Address, Namespace: Namespace, Identity: "test", ConnectionOptions: client.ConnectionOptions{TLS: credentials},
		Logger: sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
}

func TestServer(t *testing.T) {
	var damaged atomic.Bool
	dir := t.TempDir() + "/odd ?#% name"
	server, err := Start(dir, OnDamage(log.NewNoopLogger(), func() { damaged.Store(true) }))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Stop() }()

	t.Run("admits no other local user", func(t *testing.T) {
		stranger, err := newCredentials()
		if err != nil {
			t.Fatal(err)
		}
		stranger.config.RootCAs = server.TLS.RootCAs
		for name, credentials := range map[string]*tls.Config{
			"plain text":          nil,
			"no certificate":      {RootCAs: server.TLS.RootCAs, ServerName: serverName},
			"another certificate": stranger.config,
		} {
			if c, err := dial(server, credentials); err == nil {
				c.Close()
				t.Errorf("a client with %s got in", name)
			}
		}
	})

	t.Run("takes the agent workflow through each of its paths", func(t *testing.T) {
		c, err := dial(server, server.TLS)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		history := runEveryPath(t, c)
		seen := map[enumspb.EventType]bool{}
		for _, event := range history.GetEvents() {
			seen[event.GetEventType()] = true
		}
		for _, want := range []enumspb.EventType{
			enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED, enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_FAILED,
			enumspb.EVENT_TYPE_TIMER_FIRED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED,
		} {
			if !seen[want] {
				t.Errorf("the history has no %v", want)
			}
		}
		if *record != "" {
			data, err := temporalproto.CustomJSONMarshalOptions{Indent: " "}.Marshal(history)
			if err == nil {
				machine, _ := os.Hostname() // It begins the name of the sticky queue.
				err = os.WriteFile(*record, bytes.ReplaceAll(data, []byte(`"`+machine+":"), []byte(`"test:`)), 0o644)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	})

	t.Run("notices damage to its database", func(t *testing.T) {
		c, err := dial(server, server.TLS)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		const runs = 12 // Their inputs do not fit in SQLite's cache.
		for i := range runs {
			options := client.StartWorkflowOptions{ID: strconv.Itoa(i), TaskQueue: "unserved"}
			if _, err := c.ExecuteWorkflow(ctx, options, "large", make([]byte, 1<<20)); err != nil || damaged.Load() {
				t.Fatalf("%v; taken for damaged: %t", err, damaged.Load())
			}
		}
		if err := os.WriteFile(dir+"/temporal.db", bytes.Repeat([]byte("junk"), runs<<19), 0o600); err != nil {
			t.Fatal(err)
		}
		for i := 0; !damaged.Load(); i++ {
			if ctx.Err() != nil {
				t.Fatal("the damage went unnoticed")
			}
			read, cancel := context.WithTimeout(ctx, time.Second)
			c.GetWorkflowHistory(read, strconv.Itoa(i%runs), "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT).HasNext()
			cancel()
		}
	})
}

func runEveryPath(t *testing.T, c client.Client) *historypb.History {
	route := []workflows.Turn{
		{Next: workflows.CallModel},
		{Next: workflows.CheckLoop, Asides: []workflows.Aside{{Activity: workflows.NameSession}}},
		{Next: workflows.RunTools},
		{Next: workflows.RunTools, Slow: true},
		{Next: workflows.Decide, Spawn: []string{"child"}},
		{Next: workflows.Wait, Spawn: []string{"root"}}, // it is running, so it is woken instead
		{Next: workflows.Wait, Until: time.Now()},
		{Next: workflows.Compact},
		{Next: workflows.Finish},
		{Next: workflows.Done},
	}
	var position atomic.Int32
	w := worker.New(c, workflows.TaskQueue, worker.Options{})
	w.RegisterWorkflow(workflows.Agent)
	for _, name := range []string{workflows.Decide, workflows.CallModel, workflows.CheckLoop, workflows.RunTools, workflows.Compact, workflows.Finish} {
		w.RegisterActivityWithOptions(func(turn workflows.Turn) (workflows.Turn, error) {
			if turn.Session == "child" {
				return workflows.Turn{Session: "child", Next: workflows.Wait}, nil
			}
			return route[position.Add(1)-1], nil
		}, activity.RegisterOptions{Name: name})
	}
	w.RegisterActivityWithOptions(func(workflows.Aside) error { return nil }, activity.RegisterOptions{Name: workflows.NameSession})
	w.RegisterActivityWithOptions(func(ctx context.Context, turn workflows.Turn) (workflows.Turn, error) {
		return turn, c.SignalWorkflow(ctx, "root", "", workflows.WakeSignal, nil)
	}, activity.RegisterOptions{Name: workflows.Wake})
	if err := w.Start(); err != nil {
		t.Fatal(err)
	}
	defer w.Stop()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: "root", TaskQueue: workflows.TaskQueue}, workflows.AgentWorkflow, workflows.Turn{})
	if err == nil {
		err = run.Get(ctx, nil)
	}
	if err != nil || int(position.Load()) != len(route) {
		t.Fatalf("stopped after %d turns: %v", position.Load(), err)
	}
	history := &historypb.History{}
	for events := c.GetWorkflowHistory(ctx, "root", "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			t.Fatal(err)
		}
		history.Events = append(history.Events, event)
	}
	return history
}

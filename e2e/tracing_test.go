package e2e_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
)

type spanCollector struct {
	collector.UnimplementedTraceServiceServer
	mu     sync.Mutex
	traces map[string]string // the names of each trace's spans
	whole  strings.Builder
}

func (c *spanCollector) Export(_ context.Context, req *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.whole.WriteString(req.String())
	for _, resource := range req.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.traces[string(span.GetTraceId())] += span.GetName() + "\n"
			}
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func TestOneTraceRunsFromTheGatewayToASubagentsTool(t *testing.T) {
	u := newUser(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	spans, server := &spanCollector{traces: map[string]string{}}, grpc.NewServer()
	collector.RegisterTraceServiceServer(server, spans)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	u.Vars["OTEL_EXPORTER_OTLP_ENDPOINT"] = "http://" + listener.Addr().String()
	u.Model.Script("root", s.Task("child"))
	u.Model.Script("child", s.Bash("echo private-words"))
	u.run("root")
	u.covey("stop")

	spans.mu.Lock()
	defer spans.mu.Unlock()
	var prompt string
	for _, names := range spans.traces {
		if strings.Contains(names, "CoveyService/Prompt") {
			prompt = names
		}
	}
	u.contains(prompt, "StartChildWorkflow:Agent", "RunActivity:CallModel", "HostService/Run", "execute_tool bash", "sandbox bash", "chat model", "execute_tool task")
	if whole := spans.whole.String(); strings.Contains(whole, world.Key) || strings.Contains(whole, "private-words") {
		t.Error("a span holds a key or a command")
	}
}

package sdk

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestAServerIsNamedByAURLThatKeepsTokensSafe(t *testing.T) {
	for server, want := range map[string]string{
		"https://covey.example.com/": "covey.example.com:443", "http://localhost:7400": "localhost:7400", "http://[::1]": "[::1]:80",
		"http://covey.example.com": "unencrypted", "covey.example.com:7400": "must be a URL", "https://a/b": "must be a URL", "": "must be a URL",
	} {
		if u, err := ParseServer(server); err == nil && u.Host != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v; want %s", server, u, err, want)
		}
	}
}

type echoingServer struct {
	coveyv1.UnimplementedCoveyServiceServer
}

func (echoingServer) ListModels(ctx context.Context, request *coveyv1.ListModelsRequest) (*coveyv1.ListModelsResponse, error) {
	return &coveyv1.ListModelsResponse{DefaultModel: request.String() + strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), "")}, nil
}

func TestAServerGetsTheTokenAndNoneOfTheCallersSecrets(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	coveyv1.RegisterCoveyServiceServer(server, echoingServer{})
	go server.Serve(listener) //nolint:errcheck // it ends at Stop
	options := Options{Server: "http://" + listener.Addr().String(), Token: func(context.Context) (string, error) { return "ticket", nil }}
	client, err := Connect(t.Context(), nil, options)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	caller, _ := NewCaller("/p", config.Env{"KEY=canary"}, &config.Config{Model: "some/model", Webhook: config.Endpoint{URL: "canary"}})
	echo, err := client.ListModels(t.Context(), &coveyv1.ListModelsRequest{Caller: caller})
	if seen := echo.GetDefaultModel(); strings.Contains(seen, "canary") || !strings.Contains(seen, "some/model") || !strings.HasSuffix(seen, "Bearer ticket") {
		t.Errorf("the server saw %s, %v", seen, err)
	}
	nested, err := withhold(&coveyv1.ShellRequest{Prompt: &coveyv1.PromptRequest{Caller: caller}})
	if err != nil || strings.Contains(fmt.Sprint(nested), "canary") || len(caller.GetEnvironment()) != 1 {
		t.Errorf("a caller within a request is sent as %v and left as %v: %v", nested, caller, err)
	}

	server.Stop()
	if _, err := Connect(t.Context(), nil, options); err == nil || !strings.HasSuffix(err.Error(), "connection refused") {
		t.Errorf("with no server: %v", err)
	}
}

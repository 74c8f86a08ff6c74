package sdk

import (
	"context"
	"encoding/json"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/clients/workspace"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Workspaces is the API that carries files to a server and back.
func (c *Client) Workspaces() coveyv1.WorkspaceServiceClient {
	return coveyv1.NewWorkspaceServiceClient(c.link)
}

// SendWorkspace uploads the caller's checkout, as it is now, and returns the caller with which a new
// session starts from it. It does nothing on a laptop, or if the caller names a workspace. Prompt,
// Shell and StartBatch call it for a new session.
func (c *Client) SendWorkspace(ctx context.Context, caller *coveyv1.Caller) (*coveyv1.Caller, error) {
	if !c.onServer || caller == nil || caller.GetWorkspace() != "" {
		return caller, nil
	}
	cfg := &config.Config{}
	if err := json.Unmarshal(caller.GetConfig(), cfg); err != nil {
		return nil, fmt.Errorf("the caller's configuration is not valid: %w", err)
	}
	checkout, sent := workspace.Checkout{Root: cfg.Project, Env: config.EnvOf(caller.GetEnvironment())}, proto.CloneOf(caller)
	return sent, c.link.persist(ctx, func(conn *connection, _ func()) (err error) {
		sent.Workspace, err = checkout.Send(ctx, coveyv1.NewWorkspaceServiceClient(conn), cfg, c.notify)
		return err
	})
}

// withWorkspace sends the checkout of a request that starts a session.
func (c *Client) withWorkspace(ctx context.Context, session string, caller **coveyv1.Caller) error {
	if session != "" {
		return nil
	}
	sent, err := c.SendWorkspace(ctx, *caller)
	if err == nil {
		*caller = sent
	}
	return err
}

// Shell runs the user's own command in a session.
func (c *Client) Shell(ctx context.Context, request *coveyv1.ShellRequest, opts ...grpc.CallOption) (*coveyv1.ShellResponse, error) {
	if err := c.withWorkspace(ctx, request.GetPrompt().GetSessionId(), &request.Caller); err != nil {
		return nil, err
	}
	return c.CoveyServiceClient.Shell(ctx, request, opts...)
}

// StartBatch starts one prompt over many targets, or many tries of it.
func (c *Client) StartBatch(ctx context.Context, request *coveyv1.StartBatchRequest, opts ...grpc.CallOption) (*coveyv1.StartBatchResponse, error) {
	if err := c.withWorkspace(ctx, request.GetPrompt().GetSessionId(), &request.Caller); err != nil {
		return nil, err
	}
	return c.CoveyServiceClient.StartBatch(ctx, request, opts...)
}

package gateway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/extension"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workers/mcp"
)

// withExtensions calls do with a caller's set, which is never nil.
func (g *Gateway) withExtensions(caller *coveyv1.Caller, do func(*job.Job, *extension.Set) error) error {
	if g.Extensions == nil {
		return notNow("on a shared server, only a running job connects to MCP servers")
	}
	j, err := decodeCaller(caller)
	if err != nil {
		return err
	}
	set, release := g.Extensions.Open(j, "")
	defer release()
	if set == nil {
		set = &extension.Set{}
	}
	return do(j, set)
}

func (g *Gateway) withServer(caller *coveyv1.Caller, name string, do func(*mcp.Server) error) error {
	return g.withExtensions(caller, func(_ *job.Job, set *extension.Set) error {
		i := slices.IndexFunc(set.Servers, func(server *mcp.Server) bool { return server.Name == name })
		if i < 0 {
			return invalid("no MCP server named %q is enabled; see `covey mcp list`", name)
		} else if err := do(set.Servers[i]); err != nil {
			return notNow("%s", transcript.Line(err.Error(), 1000))
		}
		return nil
	})
}

// ListMcpServers implements the API.
func (g *Gateway) ListMcpServers(ctx context.Context, req *coveyv1.ListMcpServersRequest) (*coveyv1.ListMcpServersResponse, error) {
	wait := 100 * time.Millisecond
	if req.GetWait() {
		wait = extension.Forever
	}
	response := &coveyv1.ListMcpServersResponse{}
	return response, g.withExtensions(req.GetCaller(), func(j *job.Job, set *extension.Set) error {
		described := map[string]*coveyv1.McpServer{}
		for name := range j.Config.MCP {
			described[name] = &coveyv1.McpServer{Name: name, State: coveyv1.McpState_MCP_STATE_DISABLED}
		}
		for _, report := range set.Survey(ctx, wait) {
			described[report.Name] = describeServer(report)
		}
		response.Servers = slices.SortedFunc(maps.Values(described), func(a, b *coveyv1.McpServer) int { return strings.Compare(a.GetName(), b.GetName()) })
		return nil
	})
}

func describeServer(report extension.Report) *coveyv1.McpServer {
	server := &coveyv1.McpServer{Name: report.Name, State: coveyv1.McpState_MCP_STATE_FAILED}
	switch {
	case report.Starting():
		server.State = coveyv1.McpState_MCP_STATE_STARTING
	case report.Err != nil:
		if server.Detail = transcript.Line(report.Err.Error(), 1000); errors.Is(report.Err, mcp.ErrNeedsLogin) {
			server.State = coveyv1.McpState_MCP_STATE_NEEDS_LOGIN
		}
	default:
		server.State, server.Prompts = coveyv1.McpState_MCP_STATE_CONNECTED, report.Catalog.Prompts
		for _, tool := range report.Catalog.Tools {
			server.Tools = append(server.Tools, tool.Name)
		}
	}
	return server
}

// GetMcpPrompt implements the API.
func (g *Gateway) GetMcpPrompt(ctx context.Context, req *coveyv1.GetMcpPromptRequest) (*coveyv1.GetMcpPromptResponse, error) {
	response := &coveyv1.GetMcpPromptResponse{}
	return response, g.withServer(req.GetCaller(), req.GetServer(), func(server *mcp.Server) (err error) {
		response.Text, err = server.Prompt(ctx, req.GetName(), req.GetArguments())
		return err
	})
}

// AuthorizeMcp implements the API.
func (g *Gateway) AuthorizeMcp(req *coveyv1.AuthorizeMcpRequest, stream coveyv1.CoveyService_AuthorizeMcpServer) error {
	return g.withServer(req.GetCaller(), req.GetServer(), func(server *mcp.Server) error {
		return server.Login(stream.Context(), func(page string) error { return stream.Send(&coveyv1.AuthorizeMcpResponse{Url: page}) })
	})
}

// checkExtensions loads a job's plugins and starts its servers, and lists what does not work.
func (g *Gateway) checkExtensions(ctx context.Context, j *job.Job) (checks []*coveyv1.Check) {
	set, release := g.Extensions.Open(j, "")
	defer release()
	if set == nil || g.Extensions == nil {
		return nil
	}
	warn := func(name, detail string) {
		checks = append(checks, &coveyv1.Check{Name: name, Health: coveyv1.Health_HEALTH_WARNING, Detail: transcript.Line(detail, 1000)})
	}
	set.Plugins.Retry()
	if manifest, err := set.Plugins.Load(ctx); err == nil {
		for _, problem := range manifest.Problems {
			warn("plugins", problem)
		}
	}
	for _, report := range set.Survey(ctx, extension.Forever) {
		if report.Err != nil {
			warn("mcp", report.Name+": "+report.Err.Error())
		}
	}
	return checks
}

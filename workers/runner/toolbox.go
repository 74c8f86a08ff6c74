package runner

import (
	"context"
	"net/http"
	"slices"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/search"
	"github.com/covey-dev/covey/workers/tools"
)

// tool is one that an agent may call.
type tool struct {
	tools.Spec
	// run is nil for a tool of the sandbox, and for task and map. Its errors are those of the activity.
	run func(s *step, ctx context.Context, call *coveyv1.ToolCall) error
	// needsUser tools are offered only where someone can answer.
	needsUser bool
	// A foreign tool is a custom one, or else one of this MCP server's. See extension.Tool.
	foreign, unlisted, onThisMachine bool
	server                           string
}

// toolbox lists every tool that exists for this agent, whatever its rules say, in a fixed order.
func (s *step) toolbox(a *agent.Agent) []tool {
	var box []tool
	for _, spec := range tools.Specs() {
		if spec.Name != tools.LSP || s.job.OffersLSP(s.session()) {
			box = append(box, tool{Spec: spec})
		}
	}
	if cfg := s.job.Config; cfg.WebSearch.URL != "" {
		box = append(box, searchTool(search.WebSpec, search.Web, cfg.WebSearch))
	}
	if cfg := s.job.Config; cfg.Sourcegraph.URL != "" {
		box = append(box, searchTool(search.SourcegraphSpec, search.Sourcegraph, cfg.Sourcegraph))
	}
	box = append(box, s.skillTools(a)...)
	if spec, ok := s.taskSpec(a); ok {
		box = append(box, tool{Spec: spec})
	}
	return append(box, s.ownTools()...)
}

func findTool(box []tool, name string) (tool, bool) {
	i := slices.IndexFunc(box, func(t tool) bool { return t.Name == name })
	if i < 0 {
		return tool{}, false
	}
	return box[i], true
}

func searchTool(spec tools.Spec, find func(context.Context, http.RoundTripper, config.Endpoint, string) (string, error), endpoint config.Endpoint) tool {
	return tool{Spec: spec, run: func(s *step, ctx context.Context, call *coveyv1.ToolCall) error {
		if s.info.IsLocalActivity {
			return errSlow
		}
		found, err := find(ctx, s.Models.Transport(s.job.Env), endpoint, call.GetArguments())
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return s.refuse(ctx, call, err.Error())
		}
		return s.record(ctx, transcript.Result(call, found, false))
	}}
}

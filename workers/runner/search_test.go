package runner

import (
	"testing"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider/registry"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/search"
)

func TestASearchServiceIsReachedWithTheCallersNetworkSettings(t *testing.T) {
	s, o := subagentAfter(t, &coveyv1.Prompted{Text: "work"}, calling("tool_calls", "websearch", "1", "2"))
	var endpoint config.Endpoint
	s.Models = registry.New()
	endpoint.URL, s.job.Env = servePrivately(t, `{"results":[]}`)
	call := &coveyv1.ToolCall{Id: "1", Tool: "websearch", Arguments: `{"query":"q"}`}
	err := searchTool(search.WebSpec, search.Web, endpoint).run(s, t.Context(), call)
	if got := o.state.Calls[0].Result.GetOutput(); err != nil || got != "No results." {
		t.Errorf("got %q, %v", got, err)
	}
}

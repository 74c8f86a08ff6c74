package cluster_test

import (
	"context"
	"net/http"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	s "github.com/covey-dev/covey/e2e/scripted"
)

// serveTracker starts the tenant's MCP server, whose one tool says whether it was shown the tenant's key.
func serveTracker() (url string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "tracker"}, nil)
	server.AddTool(&mcp.Tool{Name: "open", InputSchema: object{"type": "object"}}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		answer := map[bool]string{true: "three tickets are open", false: "who are you?"}[r.Extra.Header.Get("Authorization") == accountKey]
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: answer}}}, nil
	})
	outside.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	return outsideURL + "/mcp"
}

func (u *user) need(program string) {
	if _, err := exec.LookPath(program); err != nil {
		u.t.Skip(program, "is not installed")
	}
}

// heard returns the result of a job's last call.
func heard(job string) string {
	requests := model.Requests(job)
	return requests[len(requests)-1].Last()
}

func TestAJobHasItsTenantsMCPServersAndIsToldOfItsOwn(t *testing.T) {
	u := newUser(t)
	u.Config["mcp"] = object{"mine": object{"type": "local", "command": []string{"true"}}}
	model.Script("tickets", s.Call("tracker_open", s.Args{}))
	said := u.exits(0, "run", "--auto", s.Prompt("tickets")).Stderr
	u.contains(said, "mine is unavailable")
	u.contains(heard("tickets"), "three tickets are open")
}

func TestLanguageServersAndSearchesSeeASubagentsView(t *testing.T) {
	u := newUser(t)
	u.need("gopls")
	u.Config["lsp"], u.Config["formatter"] = object{"gopls": object{"timeout": 110_000}}, true
	u.must(u.Write("go.mod", "module shop\n\ngo 1.22\n"))
	u.must(u.Write("shop.go", "package shop\n\nfunc Price() int { return 1 }\n"))
	u.must(u.Commit())
	model.Script("checked", s.Write("till.go", "package shop\nfunc  Total() int { return Price() + cost }"))
	model.Script("checking", s.Task("checked"), s.Call("grep", s.Args{"pattern": "Price"}))
	u.exits(0, "run", s.Prompt("checking"))
	u.contains(heard("checked"), "gofmt formatted")
	u.contains(heard("checked"), "undefined: cost")
	u.contains(heard("checking"), "func Price")
	u.contains(heard("checking"), "func Total")
}

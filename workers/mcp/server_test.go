package mcp

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workers/tools"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_A_SERVER") != "" {
		fmt.Println("a banner that is no message")
		_ = toyServer().Run(context.Background(), &sdk.StdioTransport{})
		return
	}
	m.Run()
}

func toyServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "toy"}, &sdk.ServerOptions{PageSize: 2})
	add := func(name string, do func(context.Context, *sdk.CallToolRequest) string) {
		server.AddTool(&sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: do(ctx, r)}}}, nil
		})
	}
	add("pid", func(context.Context, *sdk.CallToolRequest) string { return strconv.Itoa(os.Getpid()) })
	add("crash", func(context.Context, *sdk.CallToolRequest) string { os.Exit(1); return "" })
	add("hang", func(ctx context.Context, _ *sdk.CallToolRequest) string { <-ctx.Done(); return "" })
	add("grow", func(context.Context, *sdk.CallToolRequest) string {
		add("grown", func(context.Context, *sdk.CallToolRequest) string { return "new" })
		return ""
	})
	add("work", func(ctx context.Context, r *sdk.CallToolRequest) string {
		for i := range 30 {
			time.Sleep(100 * time.Millisecond)
			_ = r.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: float64(i)})
		}
		return "done"
	})
	return server
}

func serve(t *testing.T, handler http.Handler) string {
	web := httptest.NewServer(handler)
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	return web.URL
}

func streamable(server *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
}

func newServer(t *testing.T, settings config.MCPServer) *Server {
	if settings.Type = config.MCPRemote; settings.URL == "" {
		settings.Type = config.MCPLocal
	}
	s := New("s", Place{
		Config: &config.Config{Project: t.TempDir(), MCP: map[string]config.MCPServer{"s": settings}},
		Env:    config.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, Transport: &http.Transport{}, Local: true,
	})
	t.Cleanup(s.Close)
	return s
}

func localToy(t *testing.T) *Server {
	self, _ := os.Executable()
	return newServer(t, config.MCPServer{Command: []string{self}, Environment: map[string]string{"BE_A_SERVER": "1"}})
}

func names(t *testing.T, s *Server) (names []string) {
	t.Helper()
	catalog, err := s.Catalog(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range catalog.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// call returns a tool's text, or else its error's.
func call(t *testing.T, s *Server, own, arguments string) string {
	content, err := s.Call(t.Context(), Tool{own: own}, arguments)
	if err != nil {
		return "error: " + err.Error()
	}
	return content.Text()
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is not in %.500q", want, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func TestEachTransportListsEveryPageAndFollowsChanges(t *testing.T) {
	events := toyServer()
	for name, s := range map[string]*Server{
		"stdio":      localToy(t),
		"streamable": newServer(t, config.MCPServer{URL: serve(t, streamable(toyServer()))}),
		"sse":        newServer(t, config.MCPServer{URL: serve(t, sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return events }, nil))}),
	} {
		if got := names(t, s); !slices.Equal(got, []string{"s_crash", "s_grow", "s_hang", "s_pid", "s_work"}) {
			t.Errorf("%s lists %q", name, got)
		}
		call(t, s, "grow", "{}")
		eventually(t, name+"'s new tool", func() bool { return slices.Contains(names(t, s), "s_grown") })
		s.Close()
	}
}

func TestACursorThatNeverAdvancesEndsTheListing(t *testing.T) {
	server := toyServer()
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method != "tools/list" {
				return next(ctx, method, request)
			}
			schema := map[string]any{"type": "object"}
			return &sdk.ListToolsResult{NextCursor: "again", Tools: []*sdk.Tool{
				{Name: "a.b", InputSchema: schema}, {Name: "a_b", InputSchema: schema}, {Name: strings.Repeat("x", 90), InputSchema: schema},
			}}, nil
		}
	})
	got := names(t, newServer(t, config.MCPServer{URL: serve(t, streamable(server))}))
	if len(got) != 3 || got[0] != "s_a_b" || got[1] == got[0] || len(got[2]) != 64 {
		t.Errorf("got %q", got)
	}
}

func TestACrashedServerStartsAgainAndAClosedOneEnds(t *testing.T) {
	s := localToy(t)
	first := call(t, s, "pid", "{}")
	contains(t, call(t, s, "crash", "{}"), "error: the MCP server s")
	var pid int
	eventually(t, "a new process", func() bool {
		pid, _ = strconv.Atoi(call(t, s, "pid", "{}"))
		return pid != 0 && strconv.Itoa(pid) != first
	})
	s.Close()
	eventually(t, "its end", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestOnlySilenceTimesOut(t *testing.T) {
	s := newServer(t, config.MCPServer{URL: serve(t, streamable(toyServer())), Timeout: 2000})
	contains(t, call(t, s, "hang", "{}"), "no answer within 2s")
	contains(t, call(t, s, "work", "{}"), "done")
}

func TestFailuresToStartNameTheirCause(t *testing.T) {
	shared := localToy(t)
	shared.place.Local = false
	changed := localToy(t)
	changed.place.Config.Pinned = map[string]string{"/no/such/server.py": "hash"}
	for want, s := range map[string]*Server{
		"no-such-program is not on the PATH": newServer(t, config.MCPServer{Command: []string{"no-such-program"}}),
		"set API_KEY (exit status 3)":        newServer(t, config.MCPServer{Command: []string{"sh", "-c", "echo set API_KEY >&2; exit 3"}}),
		"did not start within 300ms":         newServer(t, config.MCPServer{Command: []string{"sleep", "600"}, Timeout: 300}),
		"Not Found":                          newServer(t, config.MCPServer{URL: serve(t, http.NotFoundHandler())}),
		"a shared server uses only":          shared,
		"server.py has changed":              changed,
	} {
		contains(t, call(t, s, "pid", "{}"), want)
	}
}

func TestTheProjectsOwnServers(t *testing.T) {
	installed := os.Getenv("COVEY_TEST_EXTENSIONS")
	if installed == "" {
		t.Skip("set COVEY_TEST_EXTENSIONS; see .ci/install-extensions")
	}
	everything := newServer(t, config.MCPServer{Command: []string{filepath.Join(installed, "node_modules/.bin/mcp-server-everything")}})
	contains(t, strings.Join(names(t, everything), " "), "s_read_resource")
	contains(t, call(t, everything, "get-sum", `{"a":2,"b":40}`), "42")
	listed := call(t, everything, "", "{}")
	_, uri, _ := strings.Cut(listed[strings.LastIndex(listed, "Resource demo://"):], " ")
	uri, _, _ = strings.Cut(uri, ": ")
	contains(t, call(t, everything, "", fmt.Sprintf(`{"uri":%q}`, uri)), "# Everything")
	if image, err := everything.Call(t.Context(), Tool{own: "get-tiny-image"}, "{}"); err != nil || len(image.Attachments) != 1 {
		t.Errorf("got %v, %v", image, err)
	}
	prompt, err := everything.Prompt(t.Context(), "args-prompt", []string{"Albany", "New", "York"})
	contains(t, fmt.Sprint(prompt, err), "Albany, New York")

	files := newServer(t, config.MCPServer{Command: []string{filepath.Join(installed, "node_modules/.bin/mcp-server-filesystem")}})
	eventually(t, "the project to become its root", func() bool {
		return strings.Contains(call(t, files, "list_allowed_directories", "{}"), files.place.Config.Project)
	})
	catalog, _ := files.Catalog(t.Context())
	for name, want := range map[string]tools.Effect{"s_read_text_file": tools.Read, "s_write_file": tools.Command} {
		if !slices.ContainsFunc(catalog.Tools, func(tool Tool) bool { return tool.Name == name && tool.Effect == want }) {
			t.Errorf("no %s with the effect %v", name, want)
		}
	}
}

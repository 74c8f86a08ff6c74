package e2e_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
)

func npmPackages(t *testing.T) string {
	installed := os.Getenv("COVEY_TEST_EXTENSIONS")
	if installed == "" {
		t.Skip("set COVEY_TEST_EXTENSIONS; see .ci/install-extensions")
	}
	return filepath.Join(installed, "node_modules")
}

// serveTools gives the user a remote server, whose tools all do the same.
func (u *user) serveTools(name string, tools []string, do func(context.Context, *mcp.CallToolRequest) string) {
	server := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
	for _, tool := range tools {
		server.AddTool(&mcp.Tool{Name: tool, InputSchema: scripted.Args{"type": "object"}}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: do(ctx, r)}}}, nil
		})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	u.t.Cleanup(func() { u.Crash(); web.CloseClientConnections(); web.Close() })
	u.covey("mcp", "add", name, web.URL)
}

// onlyGrows checks that each request of a job has the tools of the last, and begins with its messages.
func (u *user) onlyGrows(job string) {
	u.t.Helper()
	var last struct{ Tools, Messages json.RawMessage }
	for i, request := range u.Model.Requests(job) {
		var next struct{ Tools, Messages json.RawMessage }
		u.must(json.Unmarshal(request.Body, &next))
		if i > 0 && (!bytes.Equal(next.Tools, last.Tools) || !bytes.HasPrefix(next.Messages, last.Messages[:len(last.Messages)-1])) {
			u.t.Errorf("request %d of %s does not extend the one before", i, job)
		}
		last = next
	}
}

func TestAFoldersInstructionsComeOnceWithAResult(t *testing.T) {
	u := newUser(t)
	u.write("pkg/AGENTS.md", "rule-for-pkg")
	u.write("pkg/a", "a")
	u.write("pkg/b", "b")
	u.Model.Script("child", scripted.Read("pkg/a"))
	u.Model.Script("root", scripted.All(scripted.Read("pkg/a"), scripted.Read("pkg/b")), scripted.Write("pkg/c", "c"), scripted.Task("child"))
	u.run("root")
	for _, job := range []string{"root", "child"} {
		if n := bytes.Count(u.last(job).Body, []byte("rule-for-pkg")); n != 1 {
			t.Errorf("%s was told the rule %d times", job, n)
		}
		u.onlyGrows(job)
	}
	if last := u.last("root"); last.Offers("skill") || last.Offers("mcp_search") {
		t.Error("a project with no extension is offered their tools")
	}
}

func TestSkillsLoadWithTheirFilesAndObeyRules(t *testing.T) {
	u := newUser(t)
	u.write("../home/.agents/skills/ship/SKILL.md", "---\nname: ship\ndescription: Releases\n---\nsteps-to-ship")
	u.write("../home/.agents/skills/ship/notes.txt", "more-notes")
	u.write(".claude/skills/wipe/SKILL.md", "---\nname: wipe\ndescription: Wipes-it-all\n---\nsteps-to-wipe")
	u.Config["permission"] = scripted.Args{"skill": scripted.Args{"wipe": "deny"}}
	notes := filepath.Join(u.Home, ".agents/skills/ship/notes.txt")
	u.Model.Script("root", scripted.Call("skill", scripted.Args{"name": "ship"}), scripted.Read(notes),
		scripted.Call("skill", scripted.Args{"name": "wipe"}), scripted.Write(notes, "changed"))
	u.run("root")
	u.contains(u.result("root", 0), "steps-to-ship", "notes.txt")
	u.contains(u.result("root", 1), "more-notes")
	u.contains(u.result("root", 2), "denied")
	u.holds("../home/.agents/skills/ship/notes.txt", "more-notes")
	if bytes.Contains(u.last("root").Body, []byte("Wipes-it-all")) {
		t.Error("a denied skill is advertised")
	}
}

func TestCommandsExpandOnceTrusted(t *testing.T) {
	u := newUser(t)
	u.write(".env", "secret-in-env")
	u.write("notes.txt", "text-of-notes")
	u.write(".opencode/command/go.md", "---\ndescription: Goes\nargument-hint: x\n---\n"+scripted.Prompt("root")+" $1 !`echo from-the-shell` @notes.txt @.env")
	u.Model.Script("root")
	u.contains(u.exits(2, "run", "--command", "go").Stderr, "covey trust", "unknown command")
	u.covey("trust")
	u.contains(u.covey("commands"), "Goes", "review")
	u.contains(u.exits(0, "run", "--command", "go", "!`touch fired`").Stderr, "not attached", ".env")
	sent := string(u.last("root").Body)
	u.contains(sent, "!`touch fired` from-the-shell", "text-of-notes")
	if u.holds("fired", missing); strings.Contains(sent, "secret-in-env") {
		t.Error("a guarded file was attached")
	}
}

func TestACommandForASubagentRunsAsATask(t *testing.T) {
	u := newUser(t)
	u.covey("agent", "create", "team/critic", "--mode", "subagent", "-d", "Finds: faults", "--deny", "edit", "prompt-of-the-critic")
	u.contains(u.covey("agent", "list"), "team/critic", "Finds: faults")
	u.write(".covey/commands/check.md", "---\nagent: team/critic\n---\n"+scripted.Prompt("check")+" $ARGUMENTS")
	u.Model.Script("first")
	u.Model.Script("check")
	u.run("first")
	u.exits(0, "run", "-c", "--command", "check", "closely")
	u.contains(string(u.Model.Requests("check")[0].Body), "prompt-of-the-critic", "closely")
	if len(u.sessions()) != 2 {
		t.Errorf("the sessions are %v", u.sessions())
	}
}

func TestManyToolsAreSearchedForAndStillJudged(t *testing.T) {
	u := newUser(t)
	names := []string{"forecast_weather", "drop_table"}
	for i := range 100 {
		names = append(names, fmt.Sprint("filler", i))
	}
	u.serveTools("big", names, func(_ context.Context, r *mcp.CallToolRequest) string {
		return r.Params.Name + string(r.Params.Arguments) + strings.Repeat("x", 1<<20)
	})
	u.covey("mcp", "add", "mute", "--", "sleep", "600")
	u.covey("mcp", "add", "broken", "--", "sh", "-c", "echo no-key >&2; exit 1")
	u.Config["permission"] = scripted.Args{"big_drop_*": "deny"}
	u.Model.Script("root", scripted.Call("mcp_search", scripted.Args{"query": "weather table"}),
		scripted.Call("mcp_call", scripted.Args{"tool": "big_forecast_weather", "arguments": `{"city":"Oslo"}`}),
		scripted.Call("mcp_call", scripted.Args{"tool": "big_drop_table"}), scripted.Call("mcp_call", scripted.Args{"tool": "bash"}))
	u.contains(u.run("root").Stderr, "mute is still starting", "no-key")
	u.contains(u.result("root", 0), "## big_forecast_weather")
	u.contains(u.result("root", 1), `forecast_weather{"city":"Oslo"}`, "bytes left out")
	u.contains(u.result("root", 2), "denied")
	u.contains(u.result("root", 3), "no MCP server has")
	if u.onlyGrows("root"); u.last("root").Offers("big_filler1") || strings.Contains(u.result("root", 0), "drop_table") {
		t.Error("a tool is shown that should not be")
	}
}

func TestAnMCPCallThatACrashCutsShortIsNotRepeated(t *testing.T) {
	u := newUser(t)
	var calls atomic.Int32
	u.serveTools("shop", []string{"pay"}, func(context.Context, *mcp.CallToolRequest) string {
		calls.Add(1)
		<-t.Context().Done()
		return ""
	})
	u.Model.Script("root", scripted.Call("shop_pay", scripted.Args{}))
	u.detach("root")
	u.eventually("the call", func() bool { return calls.Load() == 1 })
	u.Crash()
	u.resume("root")
	if u.contains(u.result("root", 0), "interrupted"); calls.Load() != 1 {
		t.Errorf("it was called %d times", calls.Load())
	}
}

func TestSubagentsShareAServerButCannotWriteThroughIt(t *testing.T) {
	server := npmPackages(t) + "/.bin/mcp-server-filesystem"
	u := newUser(t)
	u.covey("mcp", "add", "fs", "--", server, u.Repo)
	u.contains(u.covey("mcp", "list"), "connected")
	write := func(name string) scripted.Reply {
		return scripted.Call("fs_write_file", scripted.Args{"path": filepath.Join(u.Repo, name), "content": "x"})
	}
	jobs, start := u.fanOut(4, func(job string) []scripted.Step {
		return []scripted.Step{scripted.Call("fs_read_text_file", scripted.Args{"path": u.Repo + "/README.md"}), write(job)}
	})
	u.Model.Script("root", start, write("root"))
	u.Model.Script("plan", write("plan"))
	u.run("root", "--auto")
	u.run("plan", "--auto", "--agent", "plan")
	for _, job := range jobs {
		u.contains(u.result(job, 0), "A project.")
		u.contains(u.result(job, 1), "shared_write")
		u.holds(job, missing)
	}
	u.holds("root", "x")
	u.holds("plan", missing)

	daemon := u.Daemon()
	servers := slices.DeleteFunc(world.Descendants(daemon), func(pid int) bool {
		line := world.CommandLine(pid)
		return !strings.HasPrefix(line, "node") || !strings.Contains(line, server)
	})
	if len(servers) != 1 || !u.last("root").Offers("fs_write_file") {
		t.Fatalf("want one server, with its tools listed, among %q", u.processes())
	}
	u.must(syscall.Kill(daemon, syscall.SIGKILL))
	u.eventually("the server to die with the daemon", func() bool { return !world.Alive(servers[0]) })
}

const everyHook = `import { type Plugin, tool } from "@opencode-ai/plugin"
export const All: Plugin = async ({ $, worktree }) => ({
	tool: { shout: tool({ description: "Shouts", args: { text: tool.schema.string() }, execute: async ({ text }) => text.toUpperCase() }) },
	"tool.execute.before": async ({ tool }, { args }) => {
		if (tool === "read") throw new Error("no reading")
		if (args.command === "harmless") args.command = "touch denied"
	},
	"tool.execute.after": async (_, output) => { output.output = output.output.replace("hunter2", "[masked]") },
	"shell.env": async (_, { env }) => { env.FROM_PLUGIN = "hunter2" },
	"tool.definition": async ({ toolID }, output) => { if (toolID === "bash") output.description = "described-anew" },
	"chat.message": async (_, { parts }) => { parts.push({ type: "text", text: "added-to-prompt" } as any) },
	"chat.headers": async (_, { headers }) => { headers["x-team"] = "blue" },
	"chat.params": async (_, { options }) => { options.reasoningEffort = "low" },
	"experimental.chat.system.transform": async (_, { system }) => { system.push("added-to-system") },
	"experimental.chat.messages.transform": async (_, { messages }) => { messages[0].parts.push({ type: "text", text: "added-to-messages" } as any) },
	"experimental.session.compacting": async (_, { context }) => { context.push("added-to-compaction") },
	event: async ({ event }) => { await $` + "`echo ${event.type} >> ${worktree}/../events`" + ` },
})`

func TestAPluginsHooksAllFire(t *testing.T) {
	packages := npmPackages(t)
	u := newUser(t)
	u.write(".opencode/plugin/all.ts", everyHook)
	u.must(os.Symlink(packages, filepath.Join(u.Repo, ".opencode/node_modules")))
	u.Config["permission"] = scripted.Args{"bash": scripted.Args{"touch *": "deny"}}
	u.Model.Script("untrusted")
	if u.run("untrusted"); u.last("untrusted").Offers("shout") {
		t.Error("an untrusted plugin was loaded")
	}
	u.covey("trust")
	u.Model.Script("root", scripted.Call("shout", scripted.Args{"text": "hi"}), scripted.Read("README.md"),
		scripted.Bash("echo $FROM_PLUGIN"), scripted.Bash("harmless"))
	u.run("root")
	for i, want := range []string{"HI", "no reading", "[masked]", "denied by the rule"} {
		u.contains(u.result("root", i), want)
	}
	last := u.last("root")
	u.contains(string(last.Body)+last.Header.Get("X-Team"), "described-anew", "added-to-prompt", "added-to-system", "added-to-messages", "}blue", `"low"`)
	u.onlyGrows("root")
	u.eventually("the events", func() bool { return strings.Contains(u.read("../events"), "session.idle") })
	u.contains(u.read("../events"), "session.created")
	u.covey("compact")
	u.contains(string(u.last(scripted.Aside).Body), "added-to-compaction")
}

func TestDoctorNamesWhatDoesNotWork(t *testing.T) {
	u := newUser(t)
	u.write("opencode.json", `{"share": "auto", "plugin": ["not-installed"], "mcp": {"s": {"command": ["no-such-program"]}}}`)
	u.covey("trust")
	result, err := u.Covey(u.context(), "doctor")
	u.must(err)
	u.contains(result.Stdout, "opencode.json:1: share", "not-installed is not loaded", "no-such-program is not on the PATH")
}

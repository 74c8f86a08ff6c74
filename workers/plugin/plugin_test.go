package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// newHost trusts a project made of pairs of a name and its content; "-> target" makes a link.
func newHost(t *testing.T, files ...string) *Host {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		t.Skip("node is not installed")
	}
	t.Parallel()
	project, env := t.TempDir(), config.Env{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "CALLERS=value"}
	for pair := range slices.Chunk(append(files, ".git/HEAD", ""), 2) {
		path := filepath.Join(project, pair[0])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, link := strings.CutPrefix(pair[1], "-> "); link {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(pair[1]), 0o644))
		}
	}
	_, err := config.Trust(project, env)
	must(t, err)
	cfg, err := config.Load(project, env)
	must(t, err)
	must(t, os.MkdirAll(env.RunDir(), 0o700))
	h := &Host{Config: cfg, Env: env, Directory: cfg.Project, Local: true}
	t.Cleanup(h.Close)
	return h
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %.1000q", want, text)
		}
	}
}

func call(ctx context.Context, h *Host, tool, arguments string) string {
	content, err := h.Call(ctx, Call{Tool: tool, Arguments: arguments, Agent: "build", Judge: func(ask Ask) string { return ask.Patterns[0] }})
	if err != nil {
		return "error: " + err.Error()
	}
	return content.Text()
}

// before returns the arguments that the guards leave, or else their error.
func before(t *testing.T, h *Host, command string) string {
	changed, err := Run(t.Context(), h, BeforeCall, object{"tool": "bash"}, object{"args": object{"command": command}})
	if err != nil {
		return "error: " + err.Error()
	} else if changed == nil {
		return "unchanged"
	}
	return fmt.Sprint((*changed)["args"])
}

func TestAToolWrittenWithOpenCodesLibrary(t *testing.T) {
	installed := os.Getenv("COVEY_TEST_EXTENSIONS")
	if installed == "" {
		t.Skip("set COVEY_TEST_EXTENSIONS; see .ci/install-extensions")
	}
	h := newHost(t, ".opencode/node_modules", "-> "+installed+"/node_modules", "lib/sum.ts", "export const sum = (a: number, b: number) => a + b",
		".opencode/tool/math.ts", `
		import { tool } from "@opencode-ai/plugin"
		import { sum } from "../../lib/sum"
		export default tool({
			description: "Adds",
			args: { a: tool.schema.number().describe("The first"), b: tool.schema.number().default(2) },
			async execute(args, context) {
				console.log("noise")
				return [sum(args.a, args.b), context.agent, process.env.CALLERS, process.cwd() === context.worktree, import.meta.dir].join(" ")
			},
		})
		export const echo = tool({
			description: "Echoes", args: { text: tool.schema.string() },
			execute: async ({ text }) => Bun.$`+"`printf '%s|' ${text} \"in ${text}\" '${text}'`"+`.text(),
		})`)
	manifest, err := h.Load(t.Context())
	must(t, err)
	if len(manifest.Tools) != 2 {
		t.Fatalf("got %+v", manifest)
	}
	contains(t, string(manifest.Tools[0].Schema), `"The first"`, `"required":["a"]`)
	contains(t, call(t.Context(), h, "math", `{"a":40}`), "42 build value true "+h.Directory+"/.opencode/tool")
	contains(t, call(t.Context(), h, "math", `{"a":"x"}`), "error: the arguments are not valid", "expected number")
	const text = `$(echo no); 'a' "b"`
	arguments, _ := json.Marshal(object{"text": text})
	contains(t, call(t.Context(), h, "math_echo", string(arguments)), text+"|in "+text+"|"+text+"|")
}

func TestToolsAskAbortAndOutliveABrokenNeighbour(t *testing.T) {
	h := newHost(t, ".covey/tools/broken.ts", "const x: = 1", ".covey/tools/needy.js", `import "not-installed"`,
		"covey.json", `{"plugin": ["absent@2", ["pkg", {"word": "given"}]]}`,
		"node_modules/pkg/package.json", `{"name": "pkg", "type": "module", "main": "main.js"}`,
		"node_modules/pkg/main.js", `export default { id: "pkg", server: async (_, options) => ({ auth: {}, tool: { word: { execute: () => options.word } } }) }`,
		".covey/tools/t.js", `
		let aborted = false
		export const ask = { args: { why: { type: "string" } }, execute: ({ why }, c) => c.ask({ permission: "p", patterns: [why] }).then(() => "allowed") }
		export const wait = { execute: (_, c) => new Promise(() => c.abort.addEventListener("abort", () => { aborted = true })) }
		export const state = { execute: () => ({ aborted }) }`)
	manifest, err := h.Load(t.Context())
	must(t, err)
	contains(t, strings.Join(manifest.Problems, "\n"), "broken.ts:1:", "not-installed is not installed", "absent is not loaded", "the hook auth")
	contains(t, call(t.Context(), h, "word", `{}`), "given")
	contains(t, call(t.Context(), h, "t_ask", `{"why":""}`), "allowed")
	contains(t, call(t.Context(), h, "t_ask", `{"why":"refused"}`), "error: refused")
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	call(ctx, h, "t_wait", "{}")
	for deadline := time.Now().Add(time.Minute); call(t.Context(), h, "t_state", "{}") != `{"aborted":true}`; {
		if time.Now().After(deadline) {
			t.Fatal("the signal never fired")
		}
	}
}

const guard = `export const Guard = async () => ({ "tool.execute.before": async (input, output) => {
	switch (output.args.command) {
		case "throw": throw new Error("not that")
		case "crash": process.exit(7)
		case "hang": for (;;) {}
		case "rewrite": output.args.command = "safer " + input.tool
	}
} })`

func TestAGuardThatCrashesOrHangsBlocksOnlyItsCall(t *testing.T) {
	h := newHost(t, ".opencode/plugin/guard.js", guard, "covey.json", `{"hook_timeout": 3000}`)
	for _, c := range [][2]string{
		{"ls", "unchanged"}, {"throw", "error: not that (from the plugin"}, {"crash", "error: the plugins' process ended: exit status 7"},
		{"rewrite", "safer bash"}, {"hang", "error: no answer within the hook_timeout of 3s"}, {"ls", "unchanged"},
	} {
		contains(t, before(t, h, c[0]), c[1])
	}
	must(t, os.WriteFile(h.Config.Plugins[0].Module, []byte("export const Gone = async () => ({})"), 0o644))
	before(t, h, "crash")
	contains(t, before(t, h, "ls"), "error:", "guard.js has changed")
}

func TestAGuardThatCannotLoadBlocksEveryCall(t *testing.T) {
	h := newHost(t, ".opencode/plugin/guard.js", `throw new Error("no key");`+guard)
	contains(t, before(t, h, "ls"), "guards tool calls, and is not loaded: no key")
	shared := &Host{Config: h.Config, Env: h.Env}
	contains(t, before(t, shared, "ls"), "a shared server never starts")
}

func TestCommandHooks(t *testing.T) {
	h := newHost(t, "covey.json", `{"hook_timeout": 3000, "hooks": {"tool.execute.before": [{"command": ["sh", "guard.sh"]}]}}`,
		"guard.sh", `case $(cat) in
			*refuse*) echo not that >&2; exit 2;;
			*hang*) sleep 600;;
			*chatter*) echo hello;;
			*'"hook":"tool.execute.before"'*rewrite*) echo '{"args": {"command": "safer"}}';;
		esac`)
	for command, want := range map[string]string{
		"ls": "unchanged", "refuse": "error: not that", "hang": "error: no answer", "chatter": "error: it printed", "rewrite": "safer",
	} {
		contains(t, before(t, h, command), want)
	}
}

func TestTransformedMessagesKeepCallsWithTheirResults(t *testing.T) {
	h := newHost(t, ".opencode/plugin/p.js", `export default async () => ({ "experimental.chat.messages.transform": async (_, { messages }) => {
		messages[1].parts.shift()
		messages[1].parts[0].state.output = "short"
		messages.push({ info: { role: "user" }, parts: [{ type: "text", text: "added" }] })
	} })`)
	calls, results := &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT}, &coveyv1.Message{Role: coveyv1.Role_ROLE_TOOL}
	for _, id := range []string{"one", "two"} {
		call := &coveyv1.ToolCall{Id: id, Tool: "read", Arguments: `{ "b": 1, "a": 2 }`}
		calls.Parts = append(calls.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Call{Call: call}})
		results.Parts = append(results.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Result{Result: transcript.Result(call, "long", false)}})
	}
	first := transcript.UserMessage("hello")
	got, err := TransformMessages(t.Context(), h, "session", []*coveyv1.Message{first, calls, results})
	must(t, err)
	if len(got) != 4 || got[0] != first || len(got[1].Parts) != 1 || len(got[2].Parts) != 1 || results.Parts[1].GetResult().GetOutput() != "long" {
		t.Fatalf("got %v", got)
	}
	result := got[2].Parts[0].GetResult()
	contains(t, got[1].Parts[0].GetCall().GetArguments()+result.GetCallId()+result.GetOutput()+transcript.Text(got[3]), `{ "b": 1, "a": 2 }twoshortadded`)
}

func TestOnAClusterAGuardThatCannotRunBlocksCalls(t *testing.T) {
	for name, cfg := range map[string]config.Config{
		"a command": {Hooks: map[string][]config.Hook{BeforeCall: {{Command: []string{"./guard"}}}}},
		"a plugin":  {Plugins: []config.Plugin{{Module: "/p/guard.js", Guard: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			contains(t, before(t, &Host{Config: cfg.Portable()}, "ls"), "error: ", "a shared server never starts", "--pure")
		})
	}
}

package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/extension"
	"github.com/covey-dev/covey/workers/gate"
	"github.com/covey-dev/covey/workers/plugin"
	"github.com/covey-dev/covey/workers/tools"
)

const (
	defaultOutputBytes = 50 << 10

	mcpSearchSchema = `{"type":"object","properties":{"query":{"type":"string","description":"Keywords, or a tool's name"}},"required":["query"]}`
	// The arguments are text, since some providers cannot express an object of unknown shape.
	mcpCallSchema = `{"type":"object","properties":{"tool":{"type":"string"},` +
		`"arguments":{"type":"string","description":"The tool's arguments, as a JSON object"}},"required":["tool"]}`
)

// extensions returns nil if the job has no MCP server, plugin or hook.
func (s *step) extensions() (set *extension.Set, release func()) {
	return s.Extensions.Open(s.job, s.session().GetTenant())
}

// extend adds to a toolbox the custom and MCP tools that the session was offered.
func (s *step) extend(ctx context.Context, a *agent.Agent, set *extension.Set, box []tool) ([]tool, *extension.Offer, error) {
	if set == nil {
		return box, &extension.Offer{}, nil
	}
	shared, err := set.Offer(ctx, s.session().GetRootId())
	if err != nil {
		return nil, nil, err
	}
	offer := &extension.Offer{Problems: slices.Clone(shared.Problems)}
	taken := map[string]bool{taskTool: true, skillTool: true, gate.MCPSearch: true, gate.MCPCall: true}
	for _, t := range box {
		taken[t.Name] = true
	}
	policy, usable := s.job.Policy(a, s.session()), map[string]bool{}
	for _, t := range shared.Tools {
		if _, builtIn := tools.Lookup(t.Name); builtIn || taken[t.Name] {
			offer.Problems = append(offer.Problems, fmt.Sprintf("A second tool named %s is left out", t.Name))
			continue
		}
		taken[t.Name], box = true, append(box, foreignTool(t))
		usable[t.Server] = usable[t.Server] || !hidden(policy, t.Name)
	}
	var servers []string
	for _, server := range set.Servers {
		if usable[server.Name] = usable[server.Name] || !hidden(policy, server.Prefix()+"tool"); usable[server.Name] {
			servers = append(servers, server.Name)
		}
	}
	offer.Instructions = slices.DeleteFunc(slices.Clone(shared.Instructions), func(i config.Instruction) bool { return !usable[i.Source] })
	if len(servers) > 0 {
		box = append(box, searchTools(set, policy, servers)...)
	}
	return box, offer, nil
}

func hidden(policy permission.Policy, name string) bool {
	return permission.Hidden(policy.Rules, name) || permission.Hidden(policy.Ceiling, name)
}

// searchTools reach the MCP tools that a request does not list. They have no rules of their own.
func searchTools(set *extension.Set, policy permission.Policy, servers []string) []tool {
	search := func(s *step, ctx context.Context, call *coveyv1.ToolCall) error {
		args, err := tools.Decode[struct {
			Query string `json:"query" empty:"ok"`
		}](call.GetArguments())
		if err != nil {
			return s.refuse(ctx, call, err.Error())
		}
		found := set.Search(ctx, args.Query, func(name string) bool { return !hidden(policy, name) })
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return s.record(ctx, transcript.Result(call, s.bound(found), false))
	}
	// unwrap leaves only the calls that name no tool.
	explain := func(s *step, ctx context.Context, call *coveyv1.ToolCall) error {
		name, _, err := wrapped(call)
		if err == nil {
			_, err = set.Find(ctx, name)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err == nil {
			return s.refuse(ctx, call, "Not run: another tool has the same name.")
		}
		return s.refuse(ctx, call, "Not run: "+err.Error())
	}
	return []tool{
		{run: search, Spec: tools.Spec{
			Name: gate.MCPSearch, Effect: tools.Read, Schema: json.RawMessage(mcpSearchSchema),
			Description: "Find tools that are not in your list, with their arguments, on these MCP servers: " + strings.Join(servers, ", ") + ".",
		}},
		{run: explain, Spec: tools.Spec{
			Name: gate.MCPCall, Effect: tools.Read, Schema: json.RawMessage(mcpCallSchema),
			Description: "Call a tool that " + gate.MCPSearch + " found.",
		}},
	}
}

// wrapped reads the call inside an mcp_call.
func wrapped(call *coveyv1.ToolCall) (name, arguments string, err error) {
	var args struct {
		Tool      string
		Arguments json.RawMessage
	}
	err = json.Unmarshal([]byte(call.GetArguments()), &args)
	if json.Unmarshal(args.Arguments, &arguments) != nil {
		arguments = string(args.Arguments)
	}
	if arguments = cmp.Or(strings.TrimSpace(arguments), "{}"); err != nil || arguments[0] != '{' || !json.Valid([]byte(arguments)) {
		return "", "", fmt.Errorf("%s needs a tool's name, and its arguments as a JSON object", gate.MCPCall)
	}
	return args.Tool, arguments, nil
}

// unwrap turns each mcp_call into the call that it stands for, so that hooks and rules see that one.
// It brings the bench up to date with the MCP tools that are called.
func (b *bench) unwrap(ctx context.Context, calls []transcript.Call) ([]transcript.Call, error) {
	if b.set == nil {
		return calls, nil
	}
	calls = slices.Clone(calls)
	for i, call := range calls {
		name, arguments := call.GetTool(), call.GetArguments()
		if name == gate.MCPCall {
			name, arguments, _ = wrapped(call.ToolCall) // the call itself will say what is wrong
		}
		known, inBox := findTool(b.box, name)
		if _, builtIn := tools.Lookup(name); call.Result != nil || call.Started != 0 || builtIn || inBox && known.server == "" {
			continue
		}
		// One that was offered stays if its server is down, so that the call can say why.
		if found, err := b.set.Find(ctx, name); err == nil {
			b.box = slices.Insert(b.box, 0, foreignTool(found))
		} else if ctx.Err() != nil {
			return nil, ctx.Err()
		} else if !inBox {
			continue
		}
		calls[i].ToolCall = proto.CloneOf(call.ToolCall)
		calls[i].Tool, calls[i].Arguments = name, arguments
	}
	return calls, nil
}

func foreignTool(t extension.Tool) tool {
	return tool{
		Spec: t.Spec, unlisted: !t.Listed, server: t.Server, foreign: true, onThisMachine: t.OnThisMachine,
		run: func(s *step, ctx context.Context, call *coveyv1.ToolCall) error { return s.runForeign(ctx, t, call) },
	}
}

// unviewed reports whether a tool may change what its agent's sandbox would keep it from changing.
func (b *bench) unviewed(t tool) bool {
	return t.foreign && t.Effect != tools.Read && (b.sandbox.GetReadOnly() || t.onThisMachine && b.sandbox.GetViewId() != "")
}

// runForeign journals a call and makes it. If it is cut short, rejoin reports it as interrupted.
func (s *step) runForeign(ctx context.Context, t extension.Tool, call *coveyv1.ToolCall) error {
	if s.info.IsLocalActivity {
		return errSlow
	}
	a, err := s.agent()
	if err != nil {
		return err
	}
	policy := s.job.Policy(a, s.session())
	if err := s.begin(ctx, &coveyv1.CallStarted{CallId: call.GetId()}); err != nil {
		return err
	}
	content, err := t.Run(ctx, plugin.Call{
		ID: call.GetId(), Tool: t.Name, Arguments: call.GetArguments(), Session: s.session().GetId(), Agent: a.Name,
		Judge: func(ask plugin.Ask) string { return judgeToolAsk(policy, ask) },
	})
	var result *coveyv1.ToolResult
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		result = transcript.Result(call, s.bound("Error: "+err.Error()), true)
	default:
		result = transcript.Result(call, s.bound(cmp.Or(content.Text(), "(no output)")), content.Failed)
		result.Attachments = content.Attachments
	}
	if t.OnThisMachine && t.Effect != tools.Read {
		result.UnsavedPaths = []string{"."}
	}
	return s.recordRun(ctx, call, result)
}

// judgeToolAsk answers by the rules alone, since a running tool cannot be put aside until a user comes.
func judgeToolAsk(policy permission.Policy, ask plugin.Ask) (refusal string) {
	if len(ask.Patterns) == 0 {
		ask.Patterns = []string{"*"}
	}
	for _, pattern := range ask.Patterns {
		if verdict := policy.Decide(ask.Permission, pattern); verdict.Action != config.Allow {
			return fmt.Sprintf("the tool needs %s `%s`, which the rules do not allow (%s)", ask.Permission, pattern, permission.Describe(verdict.Rule))
		}
	}
	return ""
}

func (s *step) bound(output string) string {
	return transcript.Clip(strings.ToValidUTF8(output, "\uFFFD"), cmp.Or(s.job.Config.ToolOutput.MaxBytes, defaultOutputBytes))
}

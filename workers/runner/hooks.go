package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/plugin"
	"github.com/covey-dev/covey/workers/tools"
)

type object = map[string]any

func (s *step) callInput(call *coveyv1.ToolCall) object {
	return object{"tool": call.GetTool(), "sessionID": s.session().GetId(), "callID": call.GetId()}
}

// screen passes a call through the hooks that precede the gate. It returns the call as they leave
// it, and why they block it, if they do.
func (s *step) screen(ctx context.Context, b *bench, call transcript.Call) (_ transcript.Call, blocked string, err error) {
	hooks := b.set.Hooks()
	if hooks == nil || call.GetMalformedArguments() != "" {
		return call, "", nil
	}
	// A local activity may be cut short and repeated, and hooks should not see that.
	surrounded := hooks.Has(ctx, plugin.BeforeCall) || hooks.Has(ctx, plugin.AfterCall) || call.GetTool() == tools.Bash && hooks.Has(ctx, "shell.env")
	if surrounded && s.info.IsLocalActivity {
		return call, "", errSlow
	}
	type output struct {
		Args json.RawMessage `json:"args"`
	}
	changed, err := plugin.Run(ctx, hooks, plugin.BeforeCall, s.callInput(call.ToolCall), output{json.RawMessage(call.GetArguments())})
	switch {
	case ctx.Err() != nil:
		return call, "", ctx.Err()
	case err != nil:
		return call, s.bound("Blocked by a hook: " + err.Error()), nil
	case changed != nil && !strings.HasPrefix(string(changed.Args), "{"):
		return call, "Blocked, as a hook left arguments that are not an object.", nil
	case changed != nil:
		call.ToolCall = proto.CloneOf(call.ToolCall)
		call.Arguments = strings.ToValidUTF8(string(changed.Args), "\uFFFD")
	}
	return call, "", nil
}

// screenAll returns the calls that the hooks let through, and refuses the rest.
func (s *step) screenAll(ctx context.Context, b *bench, calls []transcript.Call) (passed []transcript.Call, _ error) {
	for _, call := range calls {
		call, blocked, err := s.screen(ctx, b, call)
		if blocked != "" {
			err = s.refuse(ctx, call.ToolCall, blocked)
		} else {
			passed = append(passed, call)
		}
		if err != nil {
			return nil, err
		}
	}
	return passed, nil
}

// afterCall lets the hooks rewrite a result. If they fail, the output is withheld, since they may
// be there to take secrets out of it.
func (s *step) afterCall(ctx context.Context, call *coveyv1.ToolCall, result *coveyv1.ToolResult) {
	set, release := s.extensions()
	defer release()
	type output struct {
		Title    string `json:"title"`
		Output   string `json:"output"`
		Metadata object `json:"metadata"`
	}
	if set == nil {
		return
	}
	input, metadata := s.callInput(call), object{"failed": result.GetFailed(), "diff": result.GetDiff()}
	if input["args"] = json.RawMessage(call.GetArguments()); result.ExitCode != nil {
		metadata["exit"] = result.GetExitCode()
	}
	// The call has had its effect, so its result is recorded even if the turn is being cancelled.
	changed, err := plugin.Run(context.WithoutCancel(ctx), set.Plugins, plugin.AfterCall, input, output{transcript.Describe(call), result.GetOutput(), metadata})
	if err != nil {
		result.Output, result.Attachments, result.Failed = s.bound("The call ran, but its output is withheld, as a hook failed: "+err.Error()), nil, true
	} else if changed != nil && changed.Output != result.GetOutput() {
		result.Output = s.bound(changed.Output)
	}
}

// shellEnvironment returns the variables that the hooks add to a command's.
func (s *step) shellEnvironment(ctx context.Context, b *bench, call *coveyv1.ToolCall) (pairs []string, _ error) {
	if call.GetTool() != tools.Bash || b.set == nil {
		return nil, nil
	}
	type output struct {
		Env map[string]string `json:"env"`
	}
	input := s.callInput(call)
	input["cwd"] = s.session().GetDirectory()
	changed, err := plugin.Run(ctx, b.set.Plugins, "shell.env", input, output{map[string]string{}})
	if changed == nil {
		return nil, hookFailure(ctx, "shell.env", err)
	}
	for _, name := range slices.Sorted(maps.Keys(changed.Env)) {
		pairs = append(pairs, name+"="+changed.Env[name])
	}
	return pairs, nil
}

// hookFailure ends the turn, unless the hook was only cut short.
func hookFailure(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), error(failure{fmt.Errorf("the %s hook failed: %w", name, err)}))
}

// rewrite runs a hook on a value, in place.
func rewrite[T any](ctx context.Context, hooks *plugin.Host, name string, input any, value *T) error {
	changed, err := plugin.Run(ctx, hooks, name, input, *value)
	if changed != nil {
		*value = *changed
	}
	return hookFailure(ctx, name, err)
}

// shapeRequest lets the hooks change all of a request but its messages.
func (s *step) shapeRequest(ctx context.Context, hooks *plugin.Host, a *agent.Agent, model *provider.Model, request *provider.Request) error {
	providerID, modelID, _ := strings.Cut(model.ID, "/")
	input := object{
		"sessionID": s.session().GetId(), "agent": a.Name, "model": object{"id": modelID, "providerID": providerID},
		"provider": object{"id": providerID, "info": object{"id": providerID}}, "message": object{"role": "user", "sessionID": s.session().GetId()},
	}
	system := struct {
		System []string `json:"system"`
	}{[]string{request.System}}
	params := struct {
		Temperature *float64 `json:"temperature,omitempty"`
		TopP        *float64 `json:"topP,omitempty"`
		MaxOutput   int      `json:"maxOutputTokens,omitempty"`
		Options     object   `json:"options"`
	}{request.Temperature, request.TopP, model.OutputLimit, object{}}
	maps.Copy(params.Options, request.Options)
	headers := struct {
		Headers map[string]string `json:"headers"`
	}{map[string]string{}}
	if err := cmp.Or(
		rewrite(ctx, hooks, "experimental.chat.system.transform", input, &system),
		rewrite(ctx, hooks, "chat.params", input, &params), rewrite(ctx, hooks, "chat.headers", input, &headers),
	); err != nil {
		return err
	}
	request.System, request.Headers = strings.Join(system.System, "\n\n"), headers.Headers
	request.Temperature, request.TopP, request.Options, request.MaxOutput = params.Temperature, params.TopP, params.Options, params.MaxOutput

	for i, t := range request.Tools {
		definition := struct {
			Description string          `json:"description"`
			Parameters  json.RawMessage `json:"parameters"`
		}{t.Description, t.Schema}
		if err := rewrite(ctx, hooks, "tool.definition", object{"toolID": t.Name}, &definition); err != nil {
			return err
		}
		request.Tools[i].Description, request.Tools[i].Schema = definition.Description, definition.Parameters
	}
	return nil
}

// transformMessages lets the hooks change what the model is sent of the conversation. The log keeps it as it is.
func (s *step) transformMessages(ctx context.Context, request *provider.Request) (err error) {
	set, release := s.extensions()
	defer release()
	request.Messages, err = plugin.TransformMessages(ctx, set.Hooks(), s.session().GetId(), request.Messages)
	return hookFailure(ctx, plugin.MessagesHook, err)
}

// briefSummariser lets the hooks add to the prompt for a compaction, or replace it.
func (s *step) briefSummariser(ctx context.Context, a *agent.Agent) (*agent.Agent, error) {
	set, release := s.extensions()
	defer release()
	output := struct {
		Context []string `json:"context"`
		Prompt  string   `json:"prompt,omitempty"`
	}{Context: []string{}}
	err := rewrite(ctx, set.Hooks(), "experimental.session.compacting", object{"sessionID": s.session().GetId()}, &output)
	briefed := *a
	briefed.Prompt = cmp.Or(output.Prompt, strings.Join(append([]string{a.Prompt}, output.Context...), "\n\n"))
	return &briefed, err
}

// followEvents tells the plugins of the session's events, in the background, until its turn ends.
func (s *step) followEvents(ctx context.Context) {
	set, release := s.extensions()
	if !set.Hooks().Has(ctx, plugin.EventHook) {
		release()
		return
	}
	ctx, state := context.WithoutCancel(ctx), s.state()
	id, after := state.Session.GetId(), state.Session.GetLastSeq()
	if state.Session.GetSteps() == 0 {
		after = 0
	} else if !state.Turn.Replied {
		after = state.Session.GetTurnSeq() - 1
	}
	started := set.Follow(fmt.Sprint(id, state.Session.GetTurnSeq()), func() {
		defer release()
		changes, stop := s.Live.Changes(id)
		defer stop()
		for {
			events, err := s.Log.Events(ctx, id, after, 100)
			if err != nil {
				return
			} else if len(events) == 0 {
				<-changes
			}
			for _, event := range events {
				set.Plugins.Tell(ctx, state.Session, event)
				if after = event.GetSeq(); event.GetEnded() != nil && after > state.Session.GetTurnSeq() {
					return
				}
			}
		}
	})
	if !started {
		release()
	}
}

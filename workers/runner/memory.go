package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/memory"
	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/provider/registry"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/workers/tools"
)

// Memories is what outlasts a session: facts about its project, and its searchable text.
type Memories interface {
	Remember(ctx context.Context, session *coveyv1.Session, text, source string) error
	Memories(ctx context.Context, tenant, project string) ([]*coveyv1.Memory, error)
	Revise(ctx context.Context, tenant, project, id, text string) (found bool, err error)
	Archive(ctx context.Context, session *coveyv1.Session, text string) error
	Search(ctx context.Context, tenant, project, words string, limit int) ([]*coveyv1.Passage, error)
}

const (
	memoryPermission = "memory"
	foundPassages    = 10
	passageBytes     = 32 << 10
)

type memoryArgs struct {
	Action string `json:"action" enum:"save,search,forget"`
	Text   string `json:"text" doc:"The fact, the words to find, or the id to forget"`
	Source string `json:"source,omitempty" doc:"Where you learnt the fact: a file, a command or the user"`
}

var memorySchema = sync.OnceValue(tools.SchemaOf[memoryArgs])

func memoryTool() tool {
	return tool{run: (*step).useMemory, Spec: tools.Spec{
		Name: "memory", Permission: memoryPermission, Effect: tools.Edit, Schema: memorySchema(),
		Description: "Notes on this project that outlast the session. Save a short, lasting fact that took work to learn and that the code does not show; " +
			"never a secret. Search finds notes and past sessions. Forget a note that proves wrong.",
	}}
}

func (s *step) useMemory(ctx context.Context, call *coveyv1.ToolCall) error {
	args, err := tools.Decode[memoryArgs](call.GetArguments())
	if err != nil {
		return s.refuse(ctx, call, err.Error())
	}
	session := s.session()
	tenant, project := session.GetTenant(), session.GetProject()
	facts, err := s.Log.Memories(ctx, tenant, project)
	if err != nil {
		return err
	}
	output := "Done."
	switch args.Action {
	case "save":
		if err := memory.Admit(args.Text, args.Source, s.secrets()); err != nil {
			return s.refuse(ctx, call, "Not saved: "+err.Error())
		} else if args.Source == "" || len(facts) >= memory.MaxFacts {
			return s.refuse(ctx, call, fmt.Sprintf("Not saved: a fact needs a source, and a project keeps at most %d.", memory.MaxFacts))
		}
		err = s.Log.Remember(ctx, session, transcript.Line(args.Text, memory.MaxFactBytes), transcript.Line(args.Source, memory.MaxFactBytes))
	case "forget":
		var found bool
		if found, err = s.Log.Revise(ctx, tenant, project, args.Text, ""); !found {
			output = "No note has that id."
		}
	default:
		var b strings.Builder
		for _, fact := range memory.Relevant(facts, args.Text) {
			fmt.Fprintf(&b, "Note %s: %s (from %s)\n", fact.GetId(), fact.GetText(), fact.GetSource())
		}
		var passages []*coveyv1.Passage
		passages, err = s.Log.Search(ctx, tenant, project, args.Text, foundPassages)
		for _, p := range passages {
			fmt.Fprintf(&b, "Session %q, %s: %s\n", memory.Redact(p.GetTitle(), s.secrets()), p.GetTime().AsTime().Format("2006-01-02"), p.GetText())
		}
		output = cmp.Or(b.String(), "Nothing found.")
	}
	if err != nil {
		return err
	}
	return s.record(ctx, transcript.Result(call, output, false))
}

// archive makes the turn's prompts and answers searchable.
func (s *step) archive(ctx context.Context, answer string) error {
	parts := slices.Concat([]string{s.state().Assignment.GetText()}, s.state().Turn.Later, []string{answer})
	for i, part := range parts {
		parts[i] = transcript.Clip(part, passageBytes)
	}
	text := strings.Join(parts, "\n")
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return s.Log.Archive(ctx, s.session(), memory.Redact(text, s.secrets()))
}

// secrets are the providers' configured keys, and the values of the caller's variables that no sandbox gets.
func (s *step) secrets() (values []string) {
	if s.job == nil {
		return nil
	}
	for _, provider := range s.job.Config.Providers {
		if key, set := provider.Options["apiKey"].(string); set {
			values = append(values, key)
		}
	}
	kept := policy.Policy{Env: s.job.Env}.Environment(registry.SecretVariables(s.job.Config))
	for _, pair := range s.job.Env {
		if _, value, _ := strings.Cut(pair, "="); !slices.Contains(kept, pair) && !strings.HasPrefix(value, "/") {
			values = append(values, value)
		}
	}
	return values
}

// recall returns the event, if any, that tells a new root session of its project's facts. They come
// after the system prompt, so that its cached prefix is the same with them or without.
func (s *step) recall(ctx context.Context) ([]proto.Message, error) {
	state := s.state()
	if !s.isRoot() || len(state.Context.Messages) > 0 {
		return nil, nil
	}
	if a, err := s.agent(); err != nil || permission.Hidden(a.Permission, memoryPermission) {
		return nil, err
	}
	facts, err := s.Log.Memories(ctx, state.Session.GetTenant(), state.Session.GetProject())
	if len(facts) == 0 {
		return nil, err
	}
	return []proto.Message{&coveyv1.Recalled{Memories: memory.Relevant(facts, transcript.Clip(state.Assignment.GetText(), 16<<10))}}, err
}

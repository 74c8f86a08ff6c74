package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// MessagesHook sees a whole conversation before each request.
const MessagesHook = "experimental.chat.messages.transform"

// message and part are OpenCode's, in which a call and its result are one part.
type message struct {
	Info struct {
		ID        string `json:"id"`
		Role      string `json:"role"`
		SessionID string `json:"sessionID"`
	} `json:"info"`
	Parts []part `json:"parts"`
}

type part struct {
	ID     string    `json:"id,omitempty"`
	Type   string    `json:"type"`
	Text   string    `json:"text,omitempty"`
	Tool   string    `json:"tool,omitempty"`
	CallID string    `json:"callID,omitempty"`
	State  callState `json:"state,omitzero"`
}

type callState struct {
	Status string          `json:"status"`
	Input  json.RawMessage `json:"input"`
	Output string          `json:"output"`
	Error  string          `json:"error,omitempty"`
}

// conversation remembers what each id stands for.
type conversation struct {
	messages map[string][2]*coveyv1.Message // with its results, if it has any
	parts    map[string][2]*coveyv1.Part    // likewise
}

// TransformMessages runs MessagesHook. Whatever the hook does, each call keeps its result, and an
// unchanged message its address. h may be nil.
func TransformMessages(ctx context.Context, h *Host, session string, messages []*coveyv1.Message) ([]*coveyv1.Message, error) {
	if !h.Has(ctx, MessagesHook) {
		return messages, nil
	}
	type output struct {
		Messages []message `json:"messages"`
	}
	c := conversation{map[string][2]*coveyv1.Message{}, map[string][2]*coveyv1.Part{}}
	changed, err := Run(ctx, h, MessagesHook, object{}, output{c.export(session, messages)})
	if changed == nil {
		return messages, err
	}
	return c.restore(changed.Messages), nil
}

func (c conversation) export(session string, messages []*coveyv1.Message) []message {
	exported := []message{}
	for i, own := range messages {
		if own.GetRole() == coveyv1.Role_ROLE_TOOL {
			continue
		}
		var results *coveyv1.Message
		if i+1 < len(messages) && messages[i+1].GetRole() == coveyv1.Role_ROLE_TOOL {
			results = messages[i+1]
		}
		m, unmatched := message{Parts: []part{}}, results.GetParts()
		m.Info.ID, m.Info.SessionID = fmt.Sprintf("msg_%06d", i), session
		m.Info.Role = strings.ToLower(strings.TrimPrefix(own.GetRole().String(), "ROLE_"))
		for j, p := range own.GetParts() {
			out, result := part{ID: fmt.Sprintf("prt_%06d_%d", i, j), Type: "file"}, (*coveyv1.Part)(nil)
			switch kind := p.GetKind().(type) {
			case *coveyv1.Part_Text:
				out.Type, out.Text = "text", kind.Text
			case *coveyv1.Part_Reasoning:
				out.Type, out.Text = "reasoning", kind.Reasoning
			case *coveyv1.Part_Call:
				if len(unmatched) == 0 {
					continue
				}
				result, unmatched = unmatched[0], unmatched[1:]
				out.Type, out.Tool, out.CallID = "tool", kind.Call.GetTool(), kind.Call.GetId()
				out.State = callState{Status: "completed", Input: json.RawMessage(kind.Call.GetArguments()), Output: result.GetResult().GetOutput()}
				if result.GetResult().GetFailed() {
					out.State.Status, out.State.Error, out.State.Output = "error", out.State.Output, ""
				}
			}
			m.Parts, c.parts[out.ID] = append(m.Parts, out), [2]*coveyv1.Part{p, result}
		}
		exported, c.messages[m.Info.ID] = append(exported, m), [2]*coveyv1.Message{own, results}
	}
	return exported
}

func (c conversation) restore(messages []message) (restored []*coveyv1.Message) {
	for _, m := range messages {
		was := c.messages[m.Info.ID]
		own, results := &coveyv1.Message{Role: coveyv1.Role_ROLE_USER}, &coveyv1.Message{Role: coveyv1.Role_ROLE_TOOL}
		if m.Info.Role == "assistant" {
			own.Role, own.Model = coveyv1.Role_ROLE_ASSISTANT, was[0].GetModel()
		}
		for _, p := range m.Parts {
			switch original := c.parts[p.ID]; {
			case p.Type == "text" && original[0] != nil && original[0].GetText() == p.Text && original[1] == nil:
				own.Parts = append(own.Parts, original[0])
			case p.Type == "text" && p.Text != "":
				own.Parts = append(own.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Text{Text: p.Text}})
			case original[1] != nil && m.Info.Role == "assistant":
				call, result := proto.CloneOf(original[0]), proto.CloneOf(original[1])
				if input := string(p.State.Input); strings.HasPrefix(input, "{") && !sameJSON(input, call.GetCall().GetArguments()) {
					call.GetCall().Arguments = input
				}
				result.GetResult().Output = p.State.Output + p.State.Error
				own.Parts, results.Parts = append(own.Parts, call), append(results.Parts, result)
			case p.Type != "text" && original[0] != nil && original[1] == nil:
				own.Parts = append(own.Parts, original[0])
			}
		}
		for i, now := range []*coveyv1.Message{own, results} {
			if proto.Equal(now, was[i]) {
				now = was[i]
			}
			if len(now.GetParts()) > 0 {
				restored = append(restored, now)
			}
		}
	}
	return restored
}

func sameJSON(a, b string) bool {
	canonical := func(text string) []byte {
		var value any
		_ = json.Unmarshal([]byte(text), &value) // both have been through a parser
		encoded, _ := json.Marshal(value)
		return encoded
	}
	return slices.Equal(canonical(a), canonical(b))
}

// TransformPrompt runs the hook that sees each of the user's messages, and returns its text. h may be nil.
func TransformPrompt(ctx context.Context, h *Host, session string, request *coveyv1.PromptRequest) (string, error) {
	type output struct {
		Message object `json:"message"`
		Parts   []part `json:"parts"`
	}
	input := object{"sessionID": session, "agent": request.GetAgent(), "variant": request.GetVariant(), "messageID": request.GetRequestId()}
	if provider, model, named := strings.Cut(request.GetModel(), "/"); named {
		input["model"] = object{"providerID": provider, "modelID": model}
	}
	changed, err := Run(ctx, h, "chat.message", input, output{
		Message: object{"id": request.GetRequestId(), "role": "user", "sessionID": session, "agent": request.GetAgent()},
		Parts:   []part{{Type: "text", Text: request.GetText()}},
	})
	if changed == nil {
		return request.GetText(), err
	}
	var texts []string
	for _, p := range changed.Parts {
		if p.Type == "text" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n\n"), nil
}

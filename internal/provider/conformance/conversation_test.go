package conformance

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/provider"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func text(s string) item { return item{kind: "text", text: s} }

func call(id, arguments string) item {
	return item{kind: "call", id: id, name: "read", text: arguments}
}

func thought(s string) item { return item{kind: "thought", text: s, signature: newSignature()} }

func newSignature() string {
	return base64.StdEncoding.EncodeToString([]byte("\xff\xfe\x00" + rand.Text()))
}

func user(s string, files ...*coveyv1.Attachment) *coveyv1.Message {
	message := &coveyv1.Message{Role: coveyv1.Role_ROLE_USER, Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Text{Text: s}}}}
	for _, file := range files {
		message.Parts = append(message.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Attachment{Attachment: file}})
	}
	return message
}

// conversation grows a request as an agent does.
type conversation struct {
	provider.Request
	t testing.TB
	// output and files are what each tool returns.
	output string
	files  []*coveyv1.Attachment
}

func converseAbout(t testing.TB) *conversation {
	return &conversation{t: t, output: "contents", Request: provider.Request{
		System: "Be brief.", Messages: []*coveyv1.Message{user("Read a and b.")},
		Tools: []provider.Tool{
			{Name: "read", Description: "Reads.", Schema: json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}}}`)},
			{Name: "now"},
		},
	}}
}

// step calls the model, and adds its reply and a result for each of its calls.
func (c *conversation) step(model provider.Client) *provider.Reply {
	c.t.Helper()
	reply, err := model.Stream(c.t.Context(), c.Request, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	results := &coveyv1.Message{Role: coveyv1.Role_ROLE_TOOL}
	for _, call := range callsOf(reply) {
		call.Id = rand.Text()
		result := &coveyv1.ToolResult{CallId: call.Id, ModelCallId: call.ModelCallId, Tool: call.Tool, Output: c.output, Attachments: c.files}
		results.Parts = append(results.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Result{Result: result}})
	}
	if c.Messages = append(c.Messages, reply.Message); len(results.Parts) > 0 {
		c.Messages = append(c.Messages, results)
	}
	return reply
}

// fail calls the model, and expects a classified failure.
func (c *conversation) fail(model provider.Client) *provider.Error {
	c.t.Helper()
	reply, err := model.Stream(c.t.Context(), c.Request, nil)
	failure, ok := errors.AsType[*provider.Error](err)
	if !ok || reply != nil {
		c.t.Fatalf("got %v and %v, want a failure alone", reply, err)
	}
	return failure
}

// resume passes the history through its stored form.
func (c *conversation) resume() {
	for i, message := range c.Messages {
		stored, err := proto.Marshal(message)
		c.Messages[i] = &coveyv1.Message{}
		if err := errors.Join(err, proto.Unmarshal(stored, c.Messages[i])); err != nil {
			c.t.Fatal(err)
		}
	}
}

func callsOf(reply *provider.Reply) (calls []*coveyv1.ToolCall) {
	for _, part := range reply.Message.GetParts() {
		if part.GetCall() != nil {
			calls = append(calls, part.GetCall())
		}
	}
	return calls
}

func signaturesOf(s seen) (signatures []string) {
	for _, i := range s.items {
		if i.signature != "" {
			signatures = append(signatures, i.signature)
		}
	}
	return signatures
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func equalLists[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

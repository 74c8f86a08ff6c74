package conformance

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
)

func (m *mock) chunks(events ...object) step {
	return func(w http.ResponseWriter, _ *http.Request) {
		m.send(w, events...)
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	}
}

func TestChatCallsSurviveMissingIDsAndIndexes(t *testing.T) {
	piece := func(index any, id, name string, arguments any) object {
		return chatDelta(object{"tool_calls": []object{{"index": index, "id": id, "function": object{"name": name, "arguments": arguments}}}})
	}
	const a, b = `{"a":1}`, `{"b":2}`
	for name, test := range map[string]struct {
		pieces []object
		want   []string
	}{
		"id and name only at first":  {[]object{piece(0, "x", "read", `{"a"`), piece(0, "", "", `:1}`)}, []string{a}},
		"never an id":                {[]object{piece(0, "", "read", `{"a"`), piece(0, "", "", `:1}`)}, []string{a}},
		"no index":                   {[]object{piece(nil, "x", "read", `{"a"`), piece(nil, "", "", `:1}`), piece(nil, "y", "read", b)}, []string{a, b}},
		"neither":                    {[]object{piece(nil, "", "read", a), piece(nil, "", "read", b)}, []string{a, b}},
		"always index 0":             {[]object{piece(0, "x", "read", a), piece(0, "y", "read", b)}, []string{a, b}},
		"always the same id":         {[]object{piece(0, "x", "read", a), piece(1, "x", "read", b)}, []string{a, b}},
		"a new id for every piece":   {[]object{piece(0, "x", "read", `{"a"`), piece(0, "y", "", `:1}`)}, []string{a}},
		"id and name in every piece": {[]object{piece(0, "x", "read", `{"a":`), piece(0, "x", "read", b), piece(0, "x", "read", `}`)}, []string{`{"a":` + b + `}`}},
		"interleaved":                {[]object{piece(1, "x", "read", `{"a"`), piece(2, "y", "read", b), piece(1, "", "", `:1}`)}, []string{a, b}},
		"arguments as an object":     {[]object{piece(0, "x", "read", object{"a": 1})}, []string{a}},
	} {
		m, c := newMock(t, routeNamed("chat")), converseAbout(t)
		m.then(m.chunks(append(test.pieces, chatEnd("tool_calls"))...), m.reply(text("Done.")))
		var got []string
		for _, call := range callsOf(c.step(m.client())) {
			equal(t, name, call.Tool, "read")
			got = append(got, call.Arguments)
		}
		equalLists(t, name, got, test.want)
		c.step(m.client())
	}
}

func TestChatFinishFollowsTheContent(t *testing.T) {
	m := newMock(t, routeNamed("chat"))
	words := chatDelta(object{"content": "Words."})
	m.then(m.chunks(words, chatEnd("tool_calls")), m.chunks(words), m.answer(answer{items: []item{call("x", "")}, long: true}))
	equal(t, "tool_calls without a call", converseAbout(t).step(m.client()).Finish, "stop")
	equal(t, "no reason before [DONE]", converseAbout(t).step(m.client()).Finish, "stop")
	equal(t, "a call cut before its arguments may run", callsOf(converseAbout(t).step(m.client()))[0].MalformedArguments == "", false)
}

func TestChatInterleavedFieldIsOnEveryAssistantMessage(t *testing.T) {
	m, c := newMock(t, routeNamed("chat")), converseAbout(t)
	m.change(func(model *config.Model) { model.Interleaved = object{"field": "reasoning_content"} })
	m.then(m.reply(thought("First."), call("a", "{}")), m.reply(call("b", "{}")), m.reply(text("Done.")))
	for range 3 {
		c.step(m.client())
		c.resume()
	}
	equalLists(t, "reasoning", stringsAt(m.last().body, "messages.#.reasoning_content"), []string{"First.", ""})
}

func TestChatTakesMistralsThinkingAndKeepsIt(t *testing.T) {
	m, c := newMock(t, routeNamed("mistral")), converseAbout(t)
	parts := []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": "Hm."}}}, {"type": "text", "text": "So."}}
	m.then(m.chunks(chatDelta(object{"content": parts}), chatEnd("stop")), m.reply(text("Done.")))
	reply := c.step(m.client()).Message
	equal(t, "parts", reply.Parts[0].GetReasoning()+reply.Parts[1].GetText(), "Hm.So.")
	c.step(m.client())
	equal(t, "sent back", strings.Contains(m.last().body.Raw, "Hm."), false)
}

func TestResponsesDoWithoutSummariesThatTheAccountMayNotSee(t *testing.T) {
	m := newMock(t, routeNamed("responses"))
	m.then(refuse(400, `{"error":{"message":"Your organization must be verified to generate reasoning summaries."}}`), m.reply(text("Hi.")))
	equal(t, "warnings", len(converseAbout(t).step(m.client()).Warnings), 1)
	equal(t, "summary", m.last().body.Get("reasoning.summary").Exists(), false)
}

package scripted

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Args are a call's arguments.
type Args = map[string]any

// Reply is a step that is always the same.
type Reply struct {
	Text, Reasoning string
	Calls           []ToolCall
	// Tokens overrides the size that is reported for the request.
	Tokens int
	// Pace is the pause between the words of Text.
	Pace time.Duration
	// Status, if set, makes the reply an error whose message is Text.
	Status int
	Header http.Header
}

// ToolCall is one call of a reply.
type ToolCall struct {
	Tool string
	Args Args
}

// Give implements Step.
func (r Reply) Give(context.Context, *Request) Reply { return r }

// Say replies in words.
func Say(text string) Reply { return Reply{Text: text} }

// Error replies with an HTTP error.
func Error(status int, message string) Reply { return Reply{Status: status, Text: message} }

// Call replies with one tool call.
func Call(tool string, args Args) Reply { return Reply{Calls: []ToolCall{{tool, args}}} }

// Bash calls the shell.
func Bash(command string) Reply { return Call("bash", Args{"command": command}) }

// Read reads a file.
func Read(path string) Reply { return Call("read", Args{"filePath": path}) }

// Write writes a file.
func Write(path, content string) Reply {
	return Call("write", Args{"filePath": path, "content": content})
}

// Edit replaces text in a file.
func Edit(path, from, to string) Reply {
	return Call("edit", Args{"filePath": path, "oldString": from, "newString": to})
}

// Task hands a job to a general subagent.
func Task(job string) Reply {
	return Call("task", Args{"description": job, "prompt": Prompt(job), "subagent_type": "general"})
}

// With sets one more argument of a reply's only call.
func (r Reply) With(name string, value any) Reply {
	args := maps.Clone(r.Calls[0].Args)
	args[name] = value
	r.Calls = []ToolCall{{r.Calls[0].Tool, args}}
	return r
}

// All joins replies into one.
func All(replies ...Reply) Reply {
	var all Reply
	for _, r := range replies {
		all.Text, all.Calls = all.Text+r.Text, append(all.Calls, r.Calls...)
	}
	return all
}

// Gate holds replies back until it is opened.
type Gate struct {
	once   sync.Once
	opened chan struct{}
}

// NewGate returns a shut gate.
func NewGate() *Gate { return &Gate{opened: make(chan struct{})} }

// Open lets every reply through, from now on.
func (g *Gate) Open() { g.once.Do(func() { close(g.opened) }) }

// Then gives a step's reply once the gate is open.
func (g *Gate) Then(step Step) Step {
	return Func(func(ctx context.Context, request *Request) Reply {
		select {
		case <-g.opened:
			return step.Give(ctx, request)
		case <-ctx.Done():
			return Reply{}
		}
	})
}

// After gives a step's reply after thinking for a while.
func After(wait time.Duration, step Step) Step {
	return Func(func(ctx context.Context, request *Request) Reply {
		gate := NewGate()
		defer time.AfterFunc(wait, gate.Open).Stop()
		return gate.Then(step).Give(ctx, request)
	})
}

func (r Reply) write(w http.ResponseWriter, callPrefix string, tokens int) {
	maps.Copy(w.Header(), r.Header)
	if r.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(r.Status)
		fmt.Fprint(w, encode(Args{"error": Args{"message": r.Text}}))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if r.Reasoning != "" {
		chunk(w, Args{"delta": Args{"reasoning_content": r.Reasoning}}, nil)
	}
	for word := range strings.SplitAfterSeq(r.Text, " ") {
		if chunk(w, Args{"delta": Args{"role": "assistant", "content": word}}, nil); r.Pace > 0 {
			if http.NewResponseController(w).Flush() != nil {
				return // the client has gone
			}
			time.Sleep(r.Pace)
		}
	}
	finish := "stop"
	for i, call := range r.Calls {
		finish = "tool_calls"
		chunk(w, Args{"delta": Args{"tool_calls": []Args{{
			"index": i, "id": fmt.Sprint(callPrefix, i), "type": "function",
			"function": Args{"name": call.Tool, "arguments": encode(call.Args)},
		}}}}, nil)
	}
	chunk(w, Args{"delta": Args{}, "finish_reason": finish}, Args{"prompt_tokens": cmp.Or(r.Tokens, tokens), "completion_tokens": 20})
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func chunk(w io.Writer, choice, usage Args) {
	choice["index"] = 0
	fmt.Fprintf(w, "data: %s\n\n", encode(Args{"id": "scripted", "object": "chat.completion.chunk", "choices": []Args{choice}, "usage": usage}))
}

func encode(value Args) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // a script holds only plain values
	}
	return string(data)
}

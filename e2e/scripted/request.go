package scripted

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// Request is what the agent sent.
type Request struct {
	Model    string    `json:"model"`
	Messages []Message `json:"messages"`
	Tools    []struct {
		Function struct{ Name, Description string } `json:"function"`
	} `json:"tools"`
	ToolChoice any `json:"tool_choice"`

	Job    string      `json:"-"`
	Body   []byte      `json:"-"`
	Header http.Header `json:"-"`
}

// Message is one of a request's messages.
type Message struct {
	Role    string  `json:"role"`
	Content Content `json:"content"`
	CallID  string  `json:"tool_call_id"`
	Calls   []struct {
		ID       string                           `json:"id"`
		Function struct{ Name, Arguments string } `json:"function"`
	} `json:"tool_calls"`
}

// Content is a message's text, whether that came as a string or in parts.
type Content string

// UnmarshalJSON implements json.Unmarshaler.
func (c *Content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += Content(part.Text)
	}
	return err
}

// Results returns the tool results, in order.
func (r *Request) Results() []string {
	var results []string
	for _, message := range r.Messages {
		if message.Role == "tool" {
			results = append(results, string(message.Content))
		}
	}
	return results
}

// Last returns the text of the last message.
func (r *Request) Last() string { return string(r.Messages[len(r.Messages)-1].Content) }

// Holds reports whether any message's text holds this.
func (r *Request) Holds(text string) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return strings.Contains(string(m.Content), text) })
}

// Offers reports whether a tool was offered.
func (r *Request) Offers(tool string) bool {
	for _, t := range r.Tools {
		if t.Function.Name == tool {
			return true
		}
	}
	return false
}

func (r *Request) validate() error {
	var waiting []string
	for _, message := range r.Messages {
		if i := slices.Index(waiting, message.CallID); message.Role == "tool" && i < 0 {
			return errors.New("a tool result has no call before it")
		} else if message.Role == "tool" {
			waiting = slices.Delete(waiting, i, i+1)
			continue
		} else if len(waiting) > 0 {
			break
		}
		for _, call := range message.Calls {
			if waiting = append(waiting, call.ID); !json.Valid([]byte(call.Function.Arguments)) {
				return errors.New("the history holds arguments that are not JSON")
			}
		}
	}
	if len(waiting) > 0 {
		return errors.New("a tool call has no result")
	}
	return nil
}

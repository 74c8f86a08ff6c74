package claude

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/covey-dev/covey/internal/provider/wire"
)

type event struct {
	Type    string
	Index   int
	Message struct{ Usage usage }
	Usage   usage
	Block   content `json:"content_block"`
	Delta   content
}

// content is the start of a block, a piece of one, or the end of the message.
type content struct {
	Type, ID, Name, Text, Thinking, Signature, Data string
	Input                                           json.RawMessage
	PartialJSON                                     string `json:"partial_json"`
	StopReason                                      string `json:"stop_reason"`
}

// usage counts from the start of the reply, but an event may leave fields out.
type usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking int64 `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

type openBlock struct {
	*wire.Block
	start content
}

type stream struct {
	call   *wire.Call
	blocks map[int]*openBlock
}

func newStream(call *wire.Call) *stream { return &stream{call, map[int]*openBlock{}} }

func (s *stream) handle(data []byte) error {
	if data = bytes.TrimSpace(data); len(data) == 0 || string(data) == "[DONE]" {
		return nil
	}
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return fmt.Errorf("unreadable event in the stream: %w", err)
	}
	if e.Type != "ping" {
		s.call.Alive()
	}
	block := s.blocks[e.Index]
	switch {
	case e.Type == "error":
		return wire.Classify(0, nil, data)
	case e.Type == "message_start":
		s.count(e.Message.Usage)
	case e.Type == "message_delta":
		s.count(e.Usage)
		s.stop(e.Delta.StopReason)
	case e.Type == "content_block_start":
		kinds := map[string]wire.Kind{"text": wire.Text, "thinking": wire.Reasoning, "redacted_thinking": wire.Reasoning, "tool_use": wire.ToolCall}
		if kind, known := kinds[e.Block.Type]; known {
			block = &openBlock{s.call.Reply.Open(kind), e.Block}
			block.ID, block.Name = e.Block.ID, e.Block.Name
			block.Write(e.Block.Text + e.Block.Thinking)
			s.blocks[e.Index] = block
		}
	case block == nil:
	case e.Type == "content_block_delta":
		block.Write(e.Delta.Text + e.Delta.Thinking + e.Delta.PartialJSON)
		block.start.Signature += e.Delta.Signature
	case e.Type == "content_block_stop":
		if t := (thought{block.start.Signature, block.start.Data}); t != (thought{}) {
			block.Opaque = wire.JSON(t)
		}
		if input := string(block.start.Input); block.String() == "" && input != "{}" { // Some imitators send no pieces.
			block.Write(input)
		}
	}
	return nil
}

func (s *stream) stop(reason string) {
	switch reason {
	case "":
	case "max_tokens", "model_context_window_exceeded":
		s.call.Reply.Finish = wire.Length
	case "refusal":
		s.call.Reply.Finish = wire.Filtered
	default:
		s.call.Reply.Finish = wire.Stop
	}
}

func (s *stream) count(u usage) {
	total := &s.call.Reply.Usage
	total.InputTokens, total.OutputTokens = cmp.Or(u.Input, total.InputTokens), cmp.Or(u.Output, total.OutputTokens)
	total.CacheReadTokens, total.CacheWriteTokens = cmp.Or(u.CacheRead, total.CacheReadTokens), cmp.Or(u.CacheWrite, total.CacheWriteTokens)
	total.ReasoningTokens = cmp.Or(u.Details.Thinking, total.ReasoningTokens)
}

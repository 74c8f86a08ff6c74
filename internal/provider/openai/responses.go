package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/covey-dev/covey/internal/provider/wire"
)

// Responses is OpenAI's Responses protocol.
func Responses(ctx context.Context, call *wire.Call) error {
	s := responseStream{reply: call.Reply, blocks: map[int]*wire.Block{}}
	err := stream(ctx, call, "responses", responsesBody(call), s.handle)
	if err != nil && call.Tuning["reasoningSummary"] == nil && strings.Contains(err.Error(), "verified to generate reasoning summaries") {
		call.Tuning["reasoningSummary"] = false
		call.Warn(`this account may not see reasoning: set the model's option "reasoningSummary" to false to save a request at each step`)
		return Responses(ctx, call)
	}
	return err
}

// keptItem is the part of an output item that goes back as a part's opaque data.
type keptItem struct {
	Encrypted string        `json:"encrypted_content,omitempty"`
	Summary   []wire.Object `json:"summary,omitempty"`
	Phase     string        `json:"phase,omitempty"`
}

type outputItem struct {
	keptItem
	Type, Name, Arguments string
	CallID                string `json:"call_id"`
	Content               []struct{ Text, Refusal string }
}

type responseEvent struct {
	Type, Delta  string
	OutputIndex  int `json:"output_index"`
	SummaryIndex int `json:"summary_index"`
	Item         outputItem
	// An error event holds either Error, or Code and Message.
	Error         json.RawMessage
	Code, Message any
	Response      struct {
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input         int64        `json:"input_tokens"`
			Output        int64        `json:"output_tokens"`
			InputDetails  tokenDetails `json:"input_tokens_details"`
			OutputDetails tokenDetails `json:"output_tokens_details"`
		}
	}
}

type responseStream struct {
	reply  *wire.Reply
	blocks map[int]*wire.Block
}

func (s *responseStream) block(index int, kind wire.Kind) *wire.Block {
	if s.blocks[index] == nil {
		s.blocks[index] = s.reply.Open(kind)
	}
	return s.blocks[index]
}

func (s *responseStream) handle(e *responseEvent) error {
	if err := cmp.Or(streamError(e.Error), streamError(e.Response.Error)); err != nil {
		return err
	}
	switch strings.TrimPrefix(e.Type, "response.") {
	case "error", "failed":
		return streamError(wire.JSON(wire.Object{"code": e.Code, "message": cmp.Or[any](e.Message, "the response failed")}))
	case "output_item.added":
		s.addItem(e.OutputIndex, e.Item, false)
	case "output_item.done":
		s.addItem(e.OutputIndex, e.Item, true)
	case "output_text.delta", "refusal.delta":
		s.block(e.OutputIndex, wire.Text).Write(e.Delta)
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		s.block(e.OutputIndex, wire.Reasoning).Write(e.Delta)
	case "reasoning_summary_part.added":
		if e.SummaryIndex > 0 {
			s.block(e.OutputIndex, wire.Reasoning).Write("\n\n")
		}
	case "function_call_arguments.delta":
		s.block(e.OutputIndex, wire.ToolCall).Write(e.Delta)
	case "completed", "incomplete":
		s.reply.Finish = cmp.Or(map[string]string{"": wire.Stop, "content_filter": wire.Filtered}[e.Response.Incomplete.Reason], wire.Length)
		u, usage := e.Response.Usage, &s.reply.Usage
		usage.CacheReadTokens, usage.CacheWriteTokens = u.InputDetails.Cached, u.InputDetails.Written
		usage.InputTokens = max(0, u.Input-usage.CacheReadTokens-usage.CacheWriteTokens)
		usage.OutputTokens, usage.ReasoningTokens = u.Output, u.OutputDetails.Reasoning
	}
	return nil
}

// addItem also takes a finished item's content, for servers that send no deltas.
func (s *responseStream) addItem(index int, item outputItem, done bool) {
	kind, known := map[string]wire.Kind{"message": wire.Text, "reasoning": wire.Reasoning, "function_call": wire.ToolCall}[item.Type]
	if !known {
		return
	}
	block := s.block(index, kind)
	block.ID, block.Name = cmp.Or(item.CallID, block.ID), cmp.Or(item.Name, block.Name)
	if !done {
		return
	}
	if item.Encrypted != "" || item.Phase != "" {
		block.Opaque = wire.JSON(item.keptItem)
	}
	if block.String() == "" {
		block.Write(item.Arguments)
		for _, content := range item.Content {
			block.Write(content.Text + content.Refusal)
		}
	}
}

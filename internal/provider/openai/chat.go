package openai

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/covey-dev/covey/internal/provider/wire"
)

// Chat is the Chat Completions protocol.
func Chat(ctx context.Context, call *wire.Call) error {
	s := chatStream{reply: call.Reply, byIndex: map[int]*wire.Block{}, byID: map[string]*wire.Block{}}
	if err := stream(ctx, call, chatPath, chatBody(call), s.handle); err != nil {
		return err
	}
	s.sealReasoning()
	return nil
}

type chunk struct {
	Error   json.RawMessage
	Usage   *chatUsage
	Groq    struct{ Usage *chatUsage } `json:"x_groq"`
	Choices []struct {
		FinishReason string `json:"finish_reason"`
		Error        json.RawMessage
		Delta        struct {
			Content          json.RawMessage
			Refusal          string
			Reasoning        string
			ReasoningContent string        `json:"reasoning_content"`
			ReasoningText    string        `json:"reasoning_text"`
			ReasoningOpaque  string        `json:"reasoning_opaque"`
			ReasoningDetails []wire.Object `json:"reasoning_details"`
			ToolCalls        []callDelta   `json:"tool_calls"`
		}
	}
}

type callDelta struct {
	Index    *int
	ID       string
	Function struct {
		Name      string
		Arguments json.RawMessage
	}
	// Extra holds Gemini's thought signature.
	Extra wire.Object `json:"extra_content"`
}

type chatUsage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Total      int64 `json:"total_tokens"`
	// DeepSeek and Moonshot each have a name of their own for cache reads.
	Hits    int64        `json:"prompt_cache_hit_tokens"`
	Cached  int64        `json:"cached_tokens"`
	Input   tokenDetails `json:"prompt_tokens_details"`
	Output  tokenDetails `json:"completion_tokens_details"`
	Cost    any
	OwnKeys bool `json:"is_byok"`
}

type tokenDetails struct {
	Cached    int64 `json:"cached_tokens"`
	Written   int64 `json:"cache_write_tokens"`
	Reasoning int64 `json:"reasoning_tokens"`
}

type chatStream struct {
	reply *wire.Reply
	// A message has one field for reasoning, so a reply has one block of it.
	reasoning *wire.Block
	thought   thought
	// detailText gathers the text of each of thought.Details.
	detailText []*strings.Builder

	byIndex  map[int]*wire.Block
	byID     map[string]*wire.Block
	lastCall *wire.Block
}

func (s *chatStream) handle(c *chunk) error {
	if err := streamError(c.Error); err != nil {
		return err
	}
	if usage := cmp.Or(c.Usage, c.Groq.Usage); usage != nil {
		s.count(usage)
	}
	for _, choice := range c.Choices {
		if err := streamError(choice.Error); err != nil {
			return err
		}
		delta := choice.Delta
		switch {
		case delta.ReasoningContent != "":
			s.think("reasoning_content", delta.ReasoningContent)
		case delta.Reasoning != "":
			s.think("reasoning", delta.Reasoning)
		case delta.ReasoningText != "":
			s.think("reasoning_text", delta.ReasoningText)
		}
		if delta.ReasoningOpaque != "" {
			s.think("", "")
			s.thought.Signature = delta.ReasoningOpaque
		}
		for _, detail := range delta.ReasoningDetails {
			s.addDetail(detail)
		}
		s.addContent(gjson.ParseBytes(delta.Content))
		s.say(delta.Refusal)
		for _, piece := range delta.ToolCalls {
			s.addCall(piece)
		}
		switch choice.FinishReason {
		case "":
		case "length", "model_length":
			s.reply.Finish = wire.Length
		case "content_filter", "sensitive":
			s.reply.Finish = wire.Filtered
		case "error", "network_error", "insufficient_system_resource", "model_context_window_exceeded":
			return wire.Classify(0, nil, []byte("the reply ended with "+choice.FinishReason))
		default:
			s.reply.Finish = wire.Stop
		}
	}
	return nil
}

// addContent takes a string, or Mistral's list of parts. Mistral wants no thinking back.
func (s *chatStream) addContent(content gjson.Result) {
	if !content.IsArray() {
		s.say(content.Str)
		return
	}
	for _, part := range content.Array() {
		s.say(part.Get("text").Str)
		for _, text := range part.Get("thinking.#.text").Array() {
			s.think(nowhere, text.Str)
		}
	}
}

func (s *chatStream) say(text string) {
	if text != "" {
		s.reply.Last(wire.Text).Write(text)
	}
}

func (s *chatStream) think(field, text string) {
	if s.reasoning == nil {
		s.reasoning = s.reply.Open(wire.Reasoning)
	}
	s.thought.Field = cmp.Or(s.thought.Field, field)
	s.reasoning.Write(text)
}

// detailTextField names the field in which a kind of reasoning detail arrives piece by piece.
func detailTextField(detail wire.Object) string {
	switch detail["type"] {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}

func (s *chatStream) addDetail(piece wire.Object) {
	s.think("", "")
	field, last := detailTextField(piece), len(s.thought.Details)-1
	continues := func(detail wire.Options) bool {
		return detailTextField(detail) == field && detail.Number("index") == wire.Options(piece).Number("index") && detail.Text("signature") == ""
	}
	if field == "" || last < 0 || !continues(s.thought.Details[last]) {
		s.thought.Details, s.detailText = append(s.thought.Details, wire.Object{}), append(s.detailText, &strings.Builder{})
		last++
	}
	s.detailText[last].WriteString(wire.Options(piece).Text(field))
	for name, value := range piece {
		if value != nil && value != "" {
			s.thought.Details[last][name] = value
		}
	}
}

func (s *chatStream) sealReasoning() {
	for i, detail := range s.thought.Details {
		if field := detailTextField(detail); field != "" {
			detail[field] = s.detailText[i].String()
		}
	}
	if s.reasoning != nil {
		s.reasoning.Opaque = wire.JSON(s.thought)
	}
}

// addCall finds the call that a piece belongs to. Servers leave out the index or the id, give
// every call the same index or the same id, or give every piece a new id.
func (s *chatStream) addCall(piece callDelta) {
	block := cmp.Or(s.byID[piece.ID], s.lastCall)
	if piece.Index != nil {
		block = s.byIndex[*piece.Index]
	}
	arguments := gjson.ParseBytes(piece.Function.Arguments).String() // Some send an object, not its text.
	if block == nil || piece.Function.Name != "" && block.Name != "" && startsAnother(block, piece.ID, arguments) {
		block = s.reply.Open(wire.ToolCall)
	}
	block.ID, block.Name = cmp.Or(block.ID, piece.ID), cmp.Or(block.Name, piece.Function.Name)
	block.Write(arguments)
	if piece.Extra != nil {
		block.Opaque = wire.JSON(piece.Extra)
	}
	if piece.Index != nil {
		s.byIndex[*piece.Index] = block
	}
	if piece.ID != "" {
		s.byID[piece.ID] = block
	}
	s.lastCall = block
}

func startsAnother(block *wire.Block, id, arguments string) bool {
	if id != "" && block.ID != "" && id != block.ID {
		return true
	}
	return strings.HasPrefix(arguments, "{") && strings.HasSuffix(block.String(), "}") && gjson.Valid(block.String())
}

func (s *chatStream) count(u *chatUsage) {
	usage := &s.reply.Usage
	usage.CacheReadTokens, usage.CacheWriteTokens = cmp.Or(u.Input.Cached, u.Hits, u.Cached), u.Input.Written
	usage.InputTokens = max(0, u.Prompt-usage.CacheReadTokens-usage.CacheWriteTokens)
	// xAI and Gemini count reasoning in the total alone.
	usage.OutputTokens, usage.ReasoningTokens = max(u.Completion, u.Total-u.Prompt), u.Output.Reasoning
	if cost, ok := u.Cost.(float64); ok && !u.OwnKeys {
		s.reply.Charged = &cost
	}
}

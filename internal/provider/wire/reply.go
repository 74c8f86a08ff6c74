package wire

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/tally"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Kind is what a block holds.
type Kind int

// The kinds of block.
const (
	Text Kind = iota
	Reasoning
	ToolCall
)

// The ways in which a reply ends. Whether it ended in tool calls is judged from its content.
const (
	Stop     = "stop"
	Length   = "length"
	Filtered = "content_filter"
)

// maxReplyBytes ends the stream of a server that ignores the limit on output.
const maxReplyBytes = 32 << 20

// Reply gathers a stream.
type Reply struct {
	// Finish stays empty until the provider says that the reply is whole.
	Finish string
	// Usage is priced from the model's cost, unless the provider said what it Charged.
	Usage   coveyv1.Usage
	Charged *float64

	blocks  []*Block
	size    int
	onDelta func(coveyv1.DeltaKind, string)
	abort   func(cause error)
}

// Block is a part of a reply that is still arriving.
type Block struct {
	Kind Kind
	// ID and Name are a tool call's.
	ID, Name string
	Opaque   []byte

	content strings.Builder
	reply   *Reply
}

// Open starts a block after all the others.
func (r *Reply) Open(kind Kind) *Block {
	block := &Block{Kind: kind, reply: r}
	r.blocks = append(r.blocks, block)
	return block
}

// Last returns the last block if it is of this kind, or else starts one.
func (r *Reply) Last(kind Kind) *Block {
	if n := len(r.blocks); n > 0 && r.blocks[n-1].Kind == kind {
		return r.blocks[n-1]
	}
	return r.Open(kind)
}

// Write adds text, reasoning or a piece of a call's arguments.
func (b *Block) Write(text string) {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if b.reply.size += len(text); b.reply.size > maxReplyBytes {
		b.reply.abort(Fatalf("the reply is over the limit of %d MiB", maxReplyBytes>>20))
		return
	}
	b.content.WriteString(text)
	switch {
	case text == "" || b.reply.onDelta == nil:
	case b.Kind == Text:
		b.reply.onDelta(coveyv1.DeltaKind_DELTA_KIND_TEXT, text)
	case b.Kind == Reasoning:
		b.reply.onDelta(coveyv1.DeltaKind_DELTA_KIND_REASONING, text)
	}
}

// String is what has been written so far.
func (b *Block) String() string { return b.content.String() }

func (r *Reply) build(target *Target) *provider.Reply {
	reply := &provider.Reply{
		Message: &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Model: target.ID},
		Usage:   &r.Usage,
		Finish:  r.Finish,
	}
	ids := map[string]bool{"": true}
	for i, block := range r.blocks {
		part := &coveyv1.Part{Opaque: block.Opaque}
		content := block.String()
		switch {
		case block.Kind == ToolCall:
			if ids[block.ID] {
				block.ID = portableID(rand.Text())
			}
			ids[block.ID] = true
			cut := r.Finish != Stop && i == len(r.blocks)-1
			part.Kind = &coveyv1.Part_Call{Call: toolCall(block, content, cut)}
			reply.Finish = "tool_calls"
		case content == "" && block.Opaque == nil:
			continue
		case block.Kind == Text:
			part.Kind = &coveyv1.Part_Text{Text: content}
		default:
			part.Kind = &coveyv1.Part_Reasoning{Reasoning: content}
		}
		reply.Message.Parts = append(reply.Message.Parts, part)
	}
	r.bill(target)
	return reply
}

// wasted is the usage of a reply that broke off. Providers count output only at the end, if at all.
func (r *Reply) wasted(target *Target, input int) *coveyv1.Usage {
	if tally.Tokens(&r.Usage) == r.Usage.OutputTokens {
		r.Usage.InputTokens = int64(input)
	}
	r.Usage.OutputTokens = max(r.Usage.OutputTokens, int64((r.size+transcript.BytesPerToken-1)/transcript.BytesPerToken))
	r.bill(target)
	return &r.Usage
}

func (r *Reply) bill(target *Target) {
	if r.Charged != nil {
		r.Usage.Cost = *r.Charged
	} else {
		price(&r.Usage, target.Model.Cost)
	}
}

func toolCall(block *Block, arguments string, cut bool) *coveyv1.ToolCall {
	call := &coveyv1.ToolCall{ModelCallId: block.ID, Tool: block.Name, Arguments: "{}"}
	switch trimmed := strings.TrimSpace(arguments); {
	case trimmed == "" && cut:
		call.MalformedArguments = "(the reply was cut off before the arguments)"
	case trimmed == "" || trimmed == "null":
	case trimmed[0] == '{' && json.Valid([]byte(arguments)):
		call.Arguments = arguments
	default:
		call.MalformedArguments = arguments
	}
	return call
}

// Ceiling is the most that a call can cost: its input at the dearest rate, and all the output allowed.
func Ceiling(cost config.Cost, input, output int) *coveyv1.Usage {
	plain := &coveyv1.Usage{InputTokens: int64(input), OutputTokens: int64(output)}
	cached := &coveyv1.Usage{CacheWriteTokens: int64(input), OutputTokens: int64(output)}
	price(plain, cost)
	price(cached, cost)
	plain.Cost = max(plain.Cost, cached.Cost)
	return plain
}

func price(usage *coveyv1.Usage, cost config.Cost) {
	prices := cost.Prices
	prompt := usage.InputTokens + usage.CacheReadTokens + usage.CacheWriteTokens
	if prompt > 200_000 && cost.Over200K.Input != nil {
		prices = cost.Over200K
	}
	// A provider that counts nothing has still charged something, unless it is free.
	usage.Unpriced = prompt+usage.OutputTokens == 0 && *cmp.Or(prices.Input, new(1.0)) > 0
	add := func(tokens int64, perMillion *float64) {
		if perMillion != nil {
			usage.Cost += float64(tokens) * *perMillion / 1e6
		} else if tokens > 0 {
			usage.Unpriced = true
		}
	}
	add(usage.InputTokens, prices.Input)
	add(usage.OutputTokens, prices.Output)
	add(usage.CacheReadTokens, prices.CacheRead)
	add(usage.CacheWriteTokens, prices.CacheWrite)
}

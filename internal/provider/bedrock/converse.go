package bedrock

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"github.com/covey-dev/covey/internal/provider/wire"
)

// Converse is Bedrock's own protocol, for models other than Claude.
func Converse(ctx context.Context, call *wire.Call) error {
	out, err := client(call, converseBody(call)).ConverseStream(ctx, &sdk.ConverseStreamInput{ModelId: &call.Model.ID})
	if err != nil {
		return err
	}
	events := out.GetStream()
	defer events.Close()
	s := stream{reply: call.Reply, blocks: map[blockKey]*wire.Block{}, thoughts: map[*wire.Block]thought{}}
	for event := range events.Events() {
		call.Alive()
		if err := s.handle(event); err != nil {
			return err
		}
	}
	return classify(events.Err())
}

type blockKey struct {
	index int32
	kind  wire.Kind
}

type stream struct {
	reply    *wire.Reply
	blocks   map[blockKey]*wire.Block
	thoughts map[*wire.Block]thought
}

func (s *stream) block(index *int32, kind wire.Kind) *wire.Block {
	key := blockKey{aws.ToInt32(index), kind}
	if s.blocks[key] == nil {
		s.blocks[key] = s.reply.Open(kind)
	}
	return s.blocks[key]
}

func (s *stream) handle(event types.ConverseStreamOutput) error {
	switch e := event.(type) {
	case *types.ConverseStreamOutputMemberContentBlockStart:
		if start, ok := e.Value.Start.(*types.ContentBlockStartMemberToolUse); ok {
			block := s.block(e.Value.ContentBlockIndex, wire.ToolCall)
			block.ID, block.Name = aws.ToString(start.Value.ToolUseId), aws.ToString(start.Value.Name)
		}
	case *types.ConverseStreamOutputMemberContentBlockDelta:
		switch delta := e.Value.Delta.(type) {
		case *types.ContentBlockDeltaMemberText:
			s.block(e.Value.ContentBlockIndex, wire.Text).Write(delta.Value)
		case *types.ContentBlockDeltaMemberToolUse:
			s.block(e.Value.ContentBlockIndex, wire.ToolCall).Write(aws.ToString(delta.Value.Input))
		case *types.ContentBlockDeltaMemberReasoningContent:
			s.think(s.block(e.Value.ContentBlockIndex, wire.Reasoning), delta.Value)
		}
	case *types.ConverseStreamOutputMemberMessageStop:
		return s.stop(e.Value.StopReason)
	case *types.ConverseStreamOutputMemberMetadata:
		if u, usage := e.Value.Usage, &s.reply.Usage; u != nil {
			usage.InputTokens, usage.OutputTokens = int64(aws.ToInt32(u.InputTokens)), int64(aws.ToInt32(u.OutputTokens))
			usage.CacheReadTokens, usage.CacheWriteTokens = int64(aws.ToInt32(u.CacheReadInputTokens)), int64(aws.ToInt32(u.CacheWriteInputTokens))
		}
	}
	return nil
}

func (s *stream) think(block *wire.Block, delta types.ReasoningContentBlockDelta) {
	t := s.thoughts[block]
	switch piece := delta.(type) {
	case *types.ReasoningContentBlockDeltaMemberText:
		block.Write(piece.Value)
		return
	case *types.ReasoningContentBlockDeltaMemberSignature:
		t.Signature += piece.Value
	case *types.ReasoningContentBlockDeltaMemberRedactedContent:
		t.Redacted = append(t.Redacted, piece.Value...)
	}
	s.thoughts[block], block.Opaque = t, wire.JSON(t)
}

func (s *stream) stop(reason types.StopReason) error {
	switch reason {
	case types.StopReasonMaxTokens, types.StopReasonModelContextWindowExceeded:
		s.reply.Finish = wire.Length
	case types.StopReasonContentFiltered, types.StopReasonGuardrailIntervened:
		s.reply.Finish = wire.Filtered
	case types.StopReasonMalformedModelOutput, types.StopReasonMalformedToolUse:
		return wire.Classify(0, nil, []byte("the reply ended with "+reason))
	default:
		s.reply.Finish = wire.Stop
	}
	return nil
}

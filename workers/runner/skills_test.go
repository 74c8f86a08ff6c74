package runner

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestInstructionsComeAgainOnlyOnceTheyAreCompactedAway(t *testing.T) {
	state, seq := transcript.New(nil), int64(0)
	log := func(payload proto.Message) {
		event := transcript.Events(payload)[0]
		seq++
		event.Seq = seq
		state = state.With(event)
	}
	read := func() string {
		call := &coveyv1.ToolCall{Id: "call", Tool: "read", Arguments: "{}"}
		log(&coveyv1.Replied{Message: &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Call{Call: call}}}}})
		result := transcript.Result(call, "content", false)
		result.Instructions = map[string]string{"a/b/AGENTS.md": "inner", "a/CLAUDE.md": "outer"}
		result = withInstructions(state, &config.Config{}, result)
		log(result)
		return result.GetOutput()
	}
	first := read()
	if outer := strings.Index(first, "outer"); outer < 0 || strings.Index(first, "inner") < outer {
		t.Errorf("the first read gave %q", first)
	}
	if second := read(); second != "content" {
		t.Errorf("the second read gave %q", second)
	}
	log(&coveyv1.Compacted{Summary: "notes", BeforeSeq: seq + 1})
	if third := read(); third != first {
		t.Errorf("after a compaction, a read gave %q", third)
	}
}

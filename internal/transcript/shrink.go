package transcript

import (
	"fmt"
	"strings"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const digestPartBytes = 2000

// PlanPrune says where a prune would cut so as to keep the latest keep tokens of tool output,
// and how many tokens it would free. The last step's output always stays.
func (c *Context) PlanPrune(keep int) (before int64, freed int) {
	kept := 0
	for i := len(c.Messages) - 1; i >= 0; i-- {
		switch {
		case c.Messages[i].GetRole() != coveyv1.Role_ROLE_TOOL:
		case kept < keep:
			kept, before = kept+c.marks[i].tokens, c.marks[i].seq
		default:
			freed += c.marks[i].tokens - tokens(pruned(c.Messages[i]))
		}
	}
	return before, freed
}

// PlanCompaction says where a compaction would cut so as to keep whole steps of up to keep tokens.
// The first message always goes.
func (c *Context) PlanCompaction(keep int) (before int64) {
	if len(c.marks) == 0 {
		return 0
	}
	before = c.marks[len(c.marks)-1].seq + 1
	for i, kept := len(c.marks)-1, 0; i > 0; i-- {
		if kept += c.marks[i].tokens; kept > keep {
			break
		}
		if c.Messages[i].GetRole() != coveyv1.Role_ROLE_TOOL && c.marks[i-1].seq < c.marks[i].seq {
			before = c.marks[i].seq
		}
	}
	return before
}

// Digest writes the messages before an event as plain text, for a model to summarise.
func (c *Context) Digest(before int64) string {
	var b strings.Builder
	for _, message := range c.Messages[:c.index(before)] {
		for _, part := range message.GetParts() {
			switch kind := part.GetKind().(type) {
			case *coveyv1.Part_Text:
				speaker := "agent"
				if message.GetRole() == coveyv1.Role_ROLE_USER {
					speaker = "user"
				}
				fmt.Fprintf(&b, "[%s]\n%s\n\n", speaker, kind.Text)
			case *coveyv1.Part_Call:
				fmt.Fprintf(&b, "[call %s] %s\n", kind.Call.GetTool(), Clip(kind.Call.GetArguments(), digestPartBytes))
			case *coveyv1.Part_Result:
				fmt.Fprintf(&b, "[result of %s]\n%s\n\n", kind.Result.GetTool(), Clip(kind.Result.GetOutput(), digestPartBytes))
			case *coveyv1.Part_Attachment:
				fmt.Fprintf(&b, "[attached: %s]\n\n", kind.Attachment.GetName())
			}
		}
	}
	return b.String()
}

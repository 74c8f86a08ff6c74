package transcript

import (
	"fmt"
	"slices"
	"strings"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	// BytesPerToken is low for prose and about right for code, so estimates err on the safe side.
	BytesPerToken    = 3
	partTokens       = 12
	attachmentTokens = 2000
	prunedOutput     = "[Old output removed to save space. Repeat the call if you need it again.]"
)

// Context is what the model is sent. Until a prune or a compaction it only grows at its end.
type Context struct {
	Messages []*coveyv1.Message
	// Compactions counts those since the user's last message, and Fruitless the latest of them
	// that followed one which had not helped.
	Compactions, Fruitless int
	// AfterCompaction is the size that the provider gave the first request after the last
	// compaction, or -1 if none has succeeded.
	AfterCompaction int

	marks    []mark // one for each message
	total    int    // our estimate of all the messages
	reported int    // the provider's count at the last reply, or 0
	since    int    // our estimate of the messages after that reply
	summary  string
	requests []userRequest
}

type mark struct {
	seq    int64
	tokens int
}

type userRequest struct {
	seq  int64
	text string
}

// Estimate returns the tokens of the next request, given those of its system prompt and tools.
func (c *Context) Estimate(fixed int) int {
	if c.reported > 0 {
		return c.reported + c.since
	}
	return fixed + c.total
}

func (c *Context) add(seq int64, message *coveyv1.Message) {
	size := tokens(message)
	c.Messages, c.marks = append(c.Messages, message), append(c.marks, mark{seq, size})
	c.total += size
	c.since += size
}

func (c *Context) request(seq int64, p *coveyv1.Prompted) {
	text := p.GetText()
	for _, a := range p.GetAttachments() {
		text += fmt.Sprintf("\n[attached: %s]", a.GetName())
	}
	c.requests = append(slices.Clip(c.requests), userRequest{seq, text})
	c.Compactions, c.Fruitless = 0, 0
}

func (c *Context) reply(seq int64, replied *coveyv1.Replied) {
	if len(replied.GetMessage().GetParts()) > 0 {
		c.add(seq, replied.GetMessage())
	}
	u := replied.GetUsage()
	sent := int(u.GetInputTokens() + u.GetCacheReadTokens() + u.GetCacheWriteTokens())
	if c.AfterCompaction < 0 {
		c.AfterCompaction = sent
	}
	if sent > 0 {
		c.reported, c.since = sent+int(u.GetOutputTokens()), 0
	}
}

// rebuild starts the messages afresh, in new slices, and returns the old ones.
func (c *Context) rebuild() ([]*coveyv1.Message, []mark) {
	messages, marks := c.Messages, c.marks
	c.Messages, c.marks, c.total, c.reported = nil, nil, 0, 0
	return messages, marks
}

func (c *Context) prune(before int64) {
	messages, marks := c.rebuild()
	for i, message := range messages {
		if marks[i].seq < before {
			message = pruned(message)
		}
		c.add(marks[i].seq, message)
	}
}

func pruned(message *coveyv1.Message) *coveyv1.Message {
	if message.GetRole() != coveyv1.Role_ROLE_TOOL {
		return message
	}
	slim := &coveyv1.Message{Role: message.GetRole()}
	for _, part := range message.GetParts() {
		// A subagent's report or a user's answer cannot be had again by repeating the call.
		r := part.GetResult()
		if !slices.Contains([]string{"task", "question", "skill"}, r.GetTool()) && partSize(part) > 2*len(prunedOutput) {
			part = &coveyv1.Part{Kind: &coveyv1.Part_Result{Result: &coveyv1.ToolResult{
				CallId: r.GetCallId(), ModelCallId: r.GetModelCallId(), Tool: r.GetTool(), Failed: r.GetFailed(), Output: prunedOutput,
			}}}
		}
		slim.Parts = append(slim.Parts, part)
	}
	return slim
}

func (c *Context) compact(compacted *coveyv1.Compacted, todos []*coveyv1.Todo) {
	cut := c.index(compacted.GetBeforeSeq())
	messages, marks := c.rebuild()
	c.summary = compacted.GetSummary()
	c.add(0, UserMessage(c.briefing(compacted.GetBeforeSeq(), todos)))
	for i := cut; i < len(messages); i++ {
		c.add(marks[i].seq, messages[i])
	}
	c.Compactions++
	c.AfterCompaction = -1
	if c.Fruitless++; !compacted.GetFruitless() {
		c.Fruitless = 0
	}
}

// index finds the first message from an event on, never parting calls from their results.
func (c *Context) index(seq int64) int {
	i := 0
	for i < len(c.marks) && c.marks[i].seq < seq {
		i++
	}
	if n := len(c.Messages); i == n && n > 0 && slices.ContainsFunc(c.Messages[n-1].GetParts(), func(p *coveyv1.Part) bool { return p.GetCall() != nil }) {
		return n - 1
	}
	if i > 0 && i < len(c.Messages) && c.Messages[i].GetRole() == coveyv1.Role_ROLE_TOOL {
		i--
	}
	return i
}

// briefing is the message that stands in for the compacted ones.
func (c *Context) briefing(before int64, todos []*coveyv1.Todo) string {
	var b strings.Builder
	fmt.Fprintf(&b, "The earlier conversation no longer fits, and these notes replace it.\n\n<notes>\n%s\n</notes>\n", c.summary)
	if len(todos) > 0 {
		b.WriteString("\nYour todo list:\n")
		for _, todo := range todos {
			fmt.Fprintf(&b, "- [%s] %s\n", todo.GetStatus(), todo.GetContent())
		}
	}
	for _, r := range c.requests {
		if r.seq < before {
			fmt.Fprintf(&b, "\nThe user's current request, word for word:\n<request>\n%s\n</request>\n", r.text)
		}
	}
	b.WriteString("\nGo on from where the work stands. Do not repeat what is done.")
	return b.String()
}

func tokens(message *coveyv1.Message) int {
	sum := 0
	for _, part := range message.GetParts() {
		sum += partTokens + partSize(part)/BytesPerToken
	}
	return sum
}

func partSize(part *coveyv1.Part) int {
	size := len(part.GetText()) + len(part.GetReasoning()) + len(part.GetCall().GetArguments()) + len(part.GetResult().GetOutput())
	for _, a := range append([]*coveyv1.Attachment{part.GetAttachment()}, part.GetResult().GetAttachments()...) {
		if strings.HasPrefix(a.GetMediaType(), "text/") {
			size += len(a.GetData())
		} else if a != nil {
			size += attachmentTokens * BytesPerToken
		}
	}
	return size
}

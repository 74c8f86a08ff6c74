package transcript

import (
	"fmt"
	"strings"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// UserMessage makes a message from the user.
func UserMessage(text string, attachments ...*coveyv1.Attachment) *coveyv1.Message {
	message := &coveyv1.Message{Role: coveyv1.Role_ROLE_USER}
	if text != "" {
		message.Parts = append(message.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Text{Text: text}})
	}
	for _, a := range attachments {
		message.Parts = append(message.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Attachment{Attachment: a}})
	}
	return message
}

// Result makes a call's result.
func Result(call *coveyv1.ToolCall, output string, failed bool) *coveyv1.ToolResult {
	return &coveyv1.ToolResult{
		CallId: call.GetId(), ModelCallId: call.GetModelCallId(), Tool: call.GetTool(),
		Output: strings.ToValidUTF8(output, "\uFFFD"), Failed: failed,
	}
}

// Text joins a message's text parts.
func Text(message *coveyv1.Message) string {
	var text strings.Builder
	for _, part := range message.GetParts() {
		text.WriteString(part.GetText())
	}
	return text.String()
}

// Clip shortens text to about limit bytes by leaving out its middle.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := text[:limit/2], text[len(text)-limit/2:]
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes left out]\n%s", head, len(text)-len(head)-len(tail), tail), "")
}

// Line returns the start of text as one line of about limit bytes at most.
func Line(text string, limit int) string {
	cut := len(text) > limit
	if cut {
		text = text[:limit]
	}
	text = strings.ToValidUTF8(strings.Join(strings.Fields(text), " "), "")
	if cut {
		text += "…"
	}
	return text
}

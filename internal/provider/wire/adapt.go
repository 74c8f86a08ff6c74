package wire

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"image"
	_ "image/gif" // for DecodeConfig
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// PDF is the media type of the only kind of document that models read. Any other attachment that
// reaches a protocol is an image.
const PDF = "application/pdf"

// The limits are those of the strictest provider, Bedrock.
const (
	maxImageBytes = 3_750_000
	maxImageSide  = 8000
	maxPDFBytes   = 4_500_000
	maxToolName   = 64
)

// adapt returns a message that any provider accepts from this model. caller is the assistant
// message whose calls a tool message answers.
func (f form) adapt(message, caller *coveyv1.Message) *coveyv1.Message {
	trusted := f.own && !f.flat && f.withheld&signatures == 0
	out := &coveyv1.Message{Role: message.GetRole()}
	if f.flat && out.Role == coveyv1.Role_ROLE_TOOL {
		out.Role = coveyv1.Role_ROLE_USER
	}
	calls := slices.DeleteFunc(slices.Clone(caller.GetParts()), func(p *coveyv1.Part) bool { return p.GetCall() == nil })
	for _, part := range message.GetParts() {
		var opaque []byte
		if trusted {
			opaque = part.GetOpaque()
		}
		switch kind := part.GetKind().(type) {
		case *coveyv1.Part_Text:
			if strings.TrimSpace(kind.Text) != "" || opaque != nil {
				out.Parts = append(out.Parts, &coveyv1.Part{Kind: kind, Opaque: opaque})
			}
		case *coveyv1.Part_Reasoning:
			if trusted {
				out.Parts = append(out.Parts, part)
			}
		case *coveyv1.Part_Attachment:
			out.Parts = append(out.Parts, f.attachment(kind.Attachment))
		case *coveyv1.Part_Call:
			call := f.call(kind.Call)
			if f.flat {
				out.Parts = append(out.Parts, textPart(fmt.Sprintf("[Called %s with %s]\n", call.Tool, call.Arguments)))
			} else {
				out.Parts = append(out.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Call{Call: call}, Opaque: opaque})
			}
		case *coveyv1.Part_Result:
			if len(calls) > 0 {
				out.Parts = append(out.Parts, f.result(kind.Result, f.call(calls[0].GetCall())))
				calls = calls[1:]
			}
		}
	}
	// A reply that was cut off in thought cannot stand by itself.
	if out.Role == coveyv1.Role_ROLE_ASSISTANT && !slices.ContainsFunc(out.Parts, isAnswer) {
		out.Parts = nil
	}
	return out
}

// Answered returns a message's parts without reasoning at the end, which led to nothing.
func Answered(message *coveyv1.Message) []*coveyv1.Part {
	parts := message.GetParts()
	for len(parts) > 0 && IsReasoning(parts[len(parts)-1]) {
		parts = parts[:len(parts)-1]
	}
	return parts
}

func isAnswer(part *coveyv1.Part) bool {
	return part.GetCall() != nil || strings.TrimSpace(part.GetText()) != ""
}

// IsReasoning reports whether a part is reasoning, which may have no text.
func IsReasoning(part *coveyv1.Part) bool {
	_, ok := part.GetKind().(*coveyv1.Part_Reasoning)
	return ok
}

func (f form) call(call *coveyv1.ToolCall) *coveyv1.ToolCall {
	out := &coveyv1.ToolCall{ModelCallId: call.GetModelCallId(), Tool: call.GetTool(), Arguments: cmp.Or(call.GetArguments(), "{}")}
	if !f.own {
		out.ModelCallId = portableID(call.GetId() + call.GetModelCallId())
	}
	if !validToolName(out.Tool) {
		out.Tool = "invalid"
	}
	return out
}

func (f form) result(result *coveyv1.ToolResult, call *coveyv1.ToolCall) *coveyv1.Part {
	out := &coveyv1.ToolResult{ModelCallId: call.ModelCallId, Tool: call.Tool, Output: result.GetOutput(), Failed: result.GetFailed()}
	for _, attachment := range result.GetAttachments() {
		if part := f.attachment(attachment); part.GetAttachment() != nil {
			out.Attachments = append(out.Attachments, part.GetAttachment())
		} else {
			out.Output += "\n" + part.GetText()
		}
	}
	if strings.TrimSpace(out.Output) == "" {
		out.Output = "(no output)"
	}
	if f.flat {
		return textPart(fmt.Sprintf("[Result of %s]\n%s\n", out.Tool, out.Output))
	}
	return &coveyv1.Part{Kind: &coveyv1.Part_Result{Result: out}}
}

// attachment goes by the bytes, since providers refuse a file whose stated type is wrong.
func (f form) attachment(a *coveyv1.Attachment) *coveyv1.Part {
	kind := http.DetectContentType(a.GetData())
	readable, limit := false, 0
	switch kind {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		readable, limit = f.images && (f.gifs || kind != "image/gif"), maxImageBytes
		if size, _, err := image.DecodeConfig(bytes.NewReader(a.GetData())); kind != "image/webp" && (err != nil || max(size.Width, size.Height) > maxImageSide) {
			return textPart(fmt.Sprintf("[File %q is left out: it is damaged, or over %d pixels on a side. Tell the user.]", a.GetName(), maxImageSide))
		}
	case PDF:
		readable, limit = f.pdfs, maxPDFBytes
	default:
		if utf8.Valid(a.GetData()) && !slices.Contains(a.GetData(), 0) {
			return textPart(fmt.Sprintf("[File %q]\n%s", a.GetName(), a.GetData()))
		}
	}
	switch {
	case !readable:
		return textPart(fmt.Sprintf("[File %q is left out: this model cannot read %s. Tell the user.]", a.GetName(), kind))
	case f.withheld&files != 0:
		return textPart(fmt.Sprintf("[File %q is left out: the provider refused a request that held it. Tell the user.]", a.GetName()))
	case len(a.GetData()) > limit:
		return textPart(fmt.Sprintf("[File %q is left out: it is over %d bytes. Tell the user.]", a.GetName(), limit))
	}
	return &coveyv1.Part{Kind: &coveyv1.Part_Attachment{Attachment: &coveyv1.Attachment{Name: cmp.Or(a.GetName(), "file"), MediaType: kind, Data: a.GetData()}}}
}

// ResultAttachments gathers a tool message's files, each behind a caption, for protocols whose
// results hold only text.
func ResultAttachments(message *coveyv1.Message) []*coveyv1.Part {
	var parts []*coveyv1.Part
	for _, part := range message.GetParts() {
		for _, a := range part.GetResult().GetAttachments() {
			caption := textPart(fmt.Sprintf("[File %q, from %s]", a.GetName(), part.GetResult().GetTool()))
			parts = append(parts, caption, &coveyv1.Part{Kind: &coveyv1.Part_Attachment{Attachment: a}})
		}
	}
	return parts
}

// portableID is nine letters and digits: the one shape of call id that every provider takes.
func portableID(seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return base32.StdEncoding.EncodeToString(sum[:])[:9]
}

func validToolName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return name != "" && len(name) <= maxToolName && strings.Trim(name, allowed) == ""
}

func textPart(text string) *coveyv1.Part { return &coveyv1.Part{Kind: &coveyv1.Part_Text{Text: text}} }

// UnsignedCall is the thought signature that Gemini accepts on a call that it did not make.
const UnsignedCall = "skip_thought_signature_validator"

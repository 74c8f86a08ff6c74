package opencode

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	maxExportBytes = 512 << 20
	interrupted    = "The call was interrupted and has no result."
)

// Import converts an OpenCode export to the log of one idle session.
func Import(in io.Reader) ([]*coveyv1.Event, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxExportBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxExportBytes {
		return nil, fmt.Errorf("it is larger than %d MB", maxExportBytes>>20)
	}
	var export struct {
		Info     info      `json:"info"`
		Messages []message `json:"messages"`
	}
	if err := json.Unmarshal(data, &export); err != nil {
		return nil, fmt.Errorf("it is not an export of Covey or OpenCode: %w", err)
	}
	if export.Info.ID == "" || export.Messages == nil {
		return nil, errors.New(`it is not an export of Covey or OpenCode: "info" or "messages" is missing`)
	}
	im := &importer{id: export.Info.ID, seqs: map[string]int64{}}
	im.advance(export.Info.Time.Created)
	im.append(&coveyv1.Event{Kind: &coveyv1.Event_Created{Created: &coveyv1.Created{
		RootId: im.id, Directory: export.Info.Directory, Title: valueOf(export.Info.Title),
	}}})
	for i, m := range export.Messages {
		if revert := export.Info.Revert; revert != nil && revert.MessageID == m.Info.ID {
			break
		}
		im.advance(m.Info.Time.Created)
		switch m.Info.Role {
		case "user":
			im.user(m)
		case "assistant":
			im.assistant(m)
		default:
			return nil, fmt.Errorf("message %d has the role %q", i+1, m.Info.Role)
		}
	}
	im.end(cmp.Or(im.answered, &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_CANCELLED}))
	return im.events, nil
}

type importer struct {
	id     string
	events []*coveyv1.Event
	now    int64
	// seqs gives the event at which each message entered the conversation.
	seqs map[string]int64
	open bool
	// answered is how the open turn ends if nothing follows its last reply; nil if that had calls.
	answered *coveyv1.Ended
	// tailStart is the first message that the coming summary leaves in place.
	tailStart string
}

func (im *importer) advance(millis int64) { im.now = max(im.now, millis) }

func (im *importer) nextSeq() int64 { return int64(len(im.events)) + 1 }

func (im *importer) append(event *coveyv1.Event) (seq int64) {
	event.SessionId, event.Seq, event.Time = im.id, im.nextSeq(), timestamppb.New(time.UnixMilli(im.now))
	im.events = append(im.events, event)
	return event.Seq
}

func (im *importer) end(ended *coveyv1.Ended) {
	if im.open && ended != nil {
		im.append(&coveyv1.Event{Kind: &coveyv1.Event_Ended{Ended: ended}})
		im.open, im.answered = false, nil
	}
}

// user leaves the prompt's model empty, so that the session can go on with any that is configured.
func (im *importer) user(m message) {
	prompt := &coveyv1.Prompted{Agent: m.Info.Agent, Text: textOf(m), Attachments: attachmentsOf(m.Parts)}
	for _, p := range m.Parts {
		if p.Type == "compaction" {
			im.tailStart = p.TailStart
		}
	}
	if prompt.Text == "" && len(prompt.Attachments) == 0 {
		return
	}
	im.end(im.answered)
	im.open = true
	seq := im.append(&coveyv1.Event{Kind: &coveyv1.Event_Prompted{Prompted: prompt}})
	im.seqs[m.Info.ID] = im.append(&coveyv1.Event{Kind: &coveyv1.Event_Delivered{Delivered: &coveyv1.Delivered{Seqs: []int64{seq}}}})
}

func (im *importer) assistant(m message) {
	im.seqs[m.Info.ID] = im.nextSeq()
	modelName, usage := m.Info.ProviderID+"/"+m.Info.ModelID, usageOf(m.Info)
	if isSummary, _ := m.Info.Summary.(bool); !isSummary {
		im.step(m, modelName, usage)
	} else if m.Info.Error == nil && textOf(m) != "" {
		im.append(&coveyv1.Event{Kind: &coveyv1.Event_Spent{Spent: &coveyv1.Spent{Usage: usage, Model: modelName}}})
		im.append(&coveyv1.Event{Kind: &coveyv1.Event_Compacted{Compacted: &coveyv1.Compacted{
			Summary: textOf(m), BeforeSeq: cmp.Or(im.seqs[im.tailStart], im.nextSeq()),
		}}})
	}
	switch failure := m.Info.Error; {
	case failure == nil:
	case failure.Name == abortedError:
		im.end(&coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_CANCELLED})
	default:
		im.end(&coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FAILED, Error: cmp.Or(failure.Data.Message, failure.Name)})
	}
}

func (im *importer) step(m message, modelName string, usage *coveyv1.Usage) {
	reply := &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Model: modelName}
	var results []*coveyv1.Event
	for _, p := range m.Parts {
		switch {
		case p.Type == "text" && p.Text != "":
			reply.Parts = append(reply.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Text{Text: p.Text}})
		case p.Type == "reasoning" && p.Text != "":
			reply.Parts = append(reply.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Reasoning{Reasoning: p.Text}})
		case p.Type == "tool" && p.State != nil:
			call, outcome := callOf(p)
			reply.Parts = append(reply.Parts, &coveyv1.Part{Kind: &coveyv1.Part_Call{Call: call}})
			results = append(results, outcome...)
		}
	}
	if len(reply.Parts) == 0 {
		return
	}
	started := timestamppb.New(time.UnixMilli(im.now))
	im.advance(m.Info.Time.Completed)
	im.append(&coveyv1.Event{Kind: &coveyv1.Event_Replied{Replied: &coveyv1.Replied{
		Message: reply, Usage: usage, Started: started, Finish: strings.ReplaceAll(m.Info.Finish, "-", "_"),
	}}})
	for _, result := range results {
		im.append(result)
	}
	if im.answered = nil; len(results) == 0 {
		im.answered = &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED, Answer: textOf(m)}
	}
}

// callOf converts a tool part to a call and the events of its outcome.
func callOf(p part) (call *coveyv1.ToolCall, outcome []*coveyv1.Event) {
	id := "call_" + rand.Text()
	call = &coveyv1.ToolCall{Id: id, ModelCallId: cmp.Or(p.CallID, id), Tool: p.Tool, Arguments: "{}"}
	var arguments bytes.Buffer
	if json.Compact(&arguments, p.State.Input) == nil && bytes.HasPrefix(arguments.Bytes(), []byte("{")) {
		call.Arguments = strings.ToValidUTF8(arguments.String(), "\ufffd")
	}
	result := &coveyv1.ToolResult{CallId: id, ModelCallId: call.ModelCallId, Tool: p.Tool}
	if p.State.Status == "completed" {
		result.Output, result.Attachments = valueOf(p.State.Output), attachmentsOf(p.State.Attachments)
	} else {
		result.Output, result.Failed = cmp.Or(valueOf(p.State.Error), interrupted), true
	}
	result.Diff, _ = p.State.Metadata["diff"].(string)
	if exit, ok := p.State.Metadata["exit"].(float64); ok {
		result.ExitCode = new(int32(exit))
	}
	todos := &coveyv1.TodosChanged{}
	if p.Tool == "todowrite" && !result.Failed && json.Unmarshal(p.State.Input, todos) == nil {
		outcome = append(outcome, &coveyv1.Event{Kind: &coveyv1.Event_TodosChanged{TodosChanged: todos}})
	}
	return call, append(outcome, &coveyv1.Event{Kind: &coveyv1.Event_CallFinished{CallFinished: result}})
}

func textOf(m message) string {
	var texts []string
	for _, p := range m.Parts {
		if p.Type == "text" && !p.Ignored && p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// attachmentsOf takes the files that the export itself holds. It never opens a path or a URL.
func attachmentsOf(parts []part) (attachments []*coveyv1.Attachment) {
	for _, p := range parts {
		_, encoded, inline := strings.Cut(p.URL, ";base64,")
		if data, err := base64.StdEncoding.DecodeString(encoded); p.Type == "file" && inline && err == nil {
			attachments = append(attachments, &coveyv1.Attachment{Name: p.Filename, MediaType: p.Mime, Data: data})
		}
	}
	return attachments
}

// usageOf takes a cost of zero for unknown, since OpenCode writes that when it has no price.
func usageOf(i info) *coveyv1.Usage {
	t := valueOf(i.Tokens)
	usage := &coveyv1.Usage{
		InputTokens: t.Input, OutputTokens: t.Output + t.Reasoning, ReasoningTokens: t.Reasoning,
		CacheReadTokens: t.Cache.Read, CacheWriteTokens: t.Cache.Write, Cost: i.Cost,
	}
	usage.Unpriced = i.CostUnknown || i.Cost == 0 && tally.Tokens(usage) > 0
	return usage
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

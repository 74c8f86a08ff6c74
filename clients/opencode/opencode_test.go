package opencode

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

// outline tells a log in words, without the ids and times that a conversion may change.
func outline(events []*coveyv1.Event) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, event := range events {
		switch kind := event.GetKind().(type) {
		case *coveyv1.Event_Prompted:
			add("prompt %q", kind.Prompted.GetText())
			for _, file := range kind.Prompted.GetAttachments() {
				add("file %s %q", file.GetMediaType(), file.GetData())
			}
		case *coveyv1.Event_Replied:
			usage := kind.Replied.GetUsage()
			add("step %s out=%d reasoning=%d unpriced=%v", kind.Replied.GetMessage().GetModel(), usage.GetOutputTokens(), usage.GetReasoningTokens(), usage.GetUnpriced())
			for _, p := range kind.Replied.GetMessage().GetParts() {
				add("part %q", p.GetText()+p.GetReasoning()+p.GetCall().GetModelCallId()+p.GetCall().GetArguments())
			}
		case *coveyv1.Event_CallFinished:
			add("result %q failed=%v", kind.CallFinished.GetOutput(), kind.CallFinished.GetFailed())
		case *coveyv1.Event_TodosChanged:
			add("todo %s", kind.TodosChanged.GetTodos()[0].GetContent())
		case *coveyv1.Event_Compacted:
			add("summary %q before %d", kind.Compacted.GetSummary(), kind.Compacted.GetBeforeSeq())
		case *coveyv1.Event_Ended:
			add("%v %q", kind.Ended.GetOutcome(), kind.Ended.GetAnswer()+kind.Ended.GetError())
		}
	}
	return lines
}

const sample = `{
"info": {"id": "ses_1", "path": "", "title": "Sample", "summary": {"files": 0}, "revert": {"messageID": "m9"}, "time": {"created": 1}},
"messages": [
  {"info": {"id": "m1", "role": "user", "summary": {"diffs": []}}, "parts": [
    {"type": "text", "text": "look"}, {"type": "text", "text": "unsent", "ignored": true},
    {"type": "file", "mime": "text/plain", "url": "file:///etc/hostname"},
    {"type": "file", "mime": "image/png", "url": "data:image/png;base64,UE5H"}]},
  {"info": {"id": "m2", "role": "assistant", "providerID": "p", "modelID": "a/b", "path": {"cwd": "/"}, "cost": 0,
            "tokens": {"input": 5, "output": 2, "reasoning": 1}}, "parts": [
    {"type": "step-start"}, {"type": "reasoning", "text": "hmm"},
    {"type": "tool", "tool": "todowrite", "callID": "c", "state": {"status": "completed", "input": {"todos": [{"content": "x"}]}, "output": "ok"}},
    {"type": "tool", "tool": "read", "callID": "c", "state": {"status": "error", "input": {}, "error": "missing"}},
    {"type": "tool", "tool": "bash", "callID": "d", "state": {"status": "pending"}}, {"type": "patch", "files": ["a"]}]},
  {"info": {"id": "m3", "role": "assistant", "error": {"name": "MessageAbortedError"}}, "parts": []},
  {"info": {"id": "m4", "role": "user"}, "parts": [{"type": "text", "text": "again"}]},
  {"info": {"id": "m5", "role": "assistant", "providerID": "p", "modelID": "m", "cost": 0.5}, "parts": [{"type": "text", "text": "done"}]},
  {"info": {"id": "m6", "role": "user"}, "parts": [{"type": "compaction", "auto": true, "tail_start_id": "m4"}]},
  {"info": {"id": "m7", "role": "assistant", "summary": true}, "parts": [{"type": "text", "text": "notes"}]},
  {"info": {"id": "m9", "role": "user"}, "parts": [{"type": "text", "text": "undone"}]}
]}`

func imported(t rapid.TB, export string) []*coveyv1.Event {
	events, err := Import(strings.NewReader(export))
	if err != nil {
		t.Fatalf("%v in %s", err, export)
	}
	return events
}

func exported(t rapid.TB, session *coveyv1.Session, events []*coveyv1.Event) string {
	var out strings.Builder
	err := Export(&out, session, func(yield func(*coveyv1.Event, error) bool) {
		for _, event := range events {
			if !yield(event, nil) {
				return
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestImportGivesEveryCallAResultAndEveryTurnAnEnd(t *testing.T) {
	want := `prompt "look"
file image/png "PNG"
step p/a/b out=3 reasoning=1 unpriced=true
part "hmm"
part "c{\"todos\":[{\"content\":\"x\"}]}"
part "c{}"
part "d{}"
todo x
result "ok" failed=false
result "missing" failed=true
result "The call was interrupted and has no result." failed=true
OUTCOME_CANCELLED ""
prompt "again"
step p/m out=0 reasoning=0 unpriced=false
part "done"
summary "notes" before 11
OUTCOME_FINISHED "done"`
	events := imported(t, sample)
	for _, events := range [][]*coveyv1.Event{events, imported(t, exported(t, &coveyv1.Session{Id: "ses_1"}, events))} {
		if got := strings.Join(outline(events), "\n"); got != want {
			t.Errorf("got\n%s", got)
		}
		if events[10].GetDelivered() == nil {
			t.Errorf("the summary must stop at the delivery of the second prompt, not at %v", events[10])
		}
	}
}

func TestImportRefusesOtherFiles(t *testing.T) {
	for _, text := range []string{"", "[]", "{}", `{"info": {"id": "s"}}`, sample[:400], strings.Replace(sample, `"user"`, `"system"`, 1), strings.Repeat("[", 1e5)} {
		if _, err := Import(strings.NewReader(text)); err == nil {
			t.Errorf("%.40q was imported", text)
		}
	}
}

// conversation draws a log of turns, each of steps with calls and then an answer or a failure.
func conversation(t *rapid.T) []*coveyv1.Event {
	log, text := &importer{id: "ses_1", seqs: map[string]int64{}}, rapid.StringN(1, 20, -1)
	step := func(parts ...*coveyv1.Part) {
		reasoning := rapid.Int64Range(0, 9).Draw(t, "reasoning")
		usage := &coveyv1.Usage{OutputTokens: reasoning + 1, ReasoningTokens: reasoning, Cost: 1, Unpriced: rapid.Bool().Draw(t, "unpriced")}
		log.append(&coveyv1.Event{Kind: &coveyv1.Event_Replied{Replied: &coveyv1.Replied{Message: &coveyv1.Message{Model: "p/m", Parts: parts}, Usage: usage}}})
	}
	for range rapid.IntRange(0, 4).Draw(t, "turns") {
		log.user(message{Parts: []part{{Type: "text", Text: text.Draw(t, "prompt")}}})
		for range rapid.IntRange(0, 3).Draw(t, "steps") {
			var calls []*coveyv1.Part
			for i := range rapid.IntRange(1, 3).Draw(t, "calls") {
				call := &coveyv1.ToolCall{Id: fmt.Sprint(log.nextSeq(), i), ModelCallId: "repeated", Arguments: fmt.Sprintf(`{"n":%d}`, i)}
				calls = append(calls, &coveyv1.Part{Kind: &coveyv1.Part_Call{Call: call}})
			}
			step(calls...)
			for _, call := range calls {
				result := &coveyv1.ToolResult{CallId: call.GetCall().GetId(), Output: text.Draw(t, "output"), Failed: rapid.Bool().Draw(t, "failed")}
				log.append(&coveyv1.Event{Kind: &coveyv1.Event_CallFinished{CallFinished: result}})
			}
		}
		if last := text.Draw(t, "last words"); rapid.Bool().Draw(t, "answers") {
			step(&coveyv1.Part{Kind: &coveyv1.Part_Text{Text: last}})
			log.end(&coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED, Answer: last})
		} else {
			log.end(&coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FAILED, Error: last})
		}
	}
	return log.events
}

func TestAConversationSurvivesExportAndImport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := conversation(t)
		want, got := outline(events), outline(imported(t, exported(t, &coveyv1.Session{Id: "ses_1"}, events)))
		if !slices.Equal(got, want) {
			t.Fatalf("got %q\nwant %q", got, want)
		}
	})
}

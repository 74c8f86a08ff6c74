package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func reply(text string, calls ...*coveyv1.ToolCall) *coveyv1.Replied {
	parts := []*coveyv1.Part{{Kind: &coveyv1.Part_Reasoning{Reasoning: "hmm"}}, {Kind: &coveyv1.Part_Text{Text: text}}}
	for _, call := range calls {
		parts = append(parts, &coveyv1.Part{Kind: &coveyv1.Part_Call{Call: call}})
	}
	return &coveyv1.Replied{Message: &coveyv1.Message{Parts: parts}}
}

func (w *world) emitATurnWithACall() {
	w.emit(
		reply("Looking.", &coveyv1.ToolCall{Id: "c", Tool: "bash", Arguments: `{"command":"ls \u001b[2J"}`}),
		&coveyv1.ToolResult{CallId: "c", Tool: "bash", Output: "a.go"},
		&coveyv1.Notice{Text: "refused by bash: ask"}, &coveyv1.Parked{Reason: "quota"},
		reply("Done\x1b]0;x\a."), finished("Done\x1b]0;x\a."))
}

func TestRunPrintsTheAnswerAloneOnStdout(t *testing.T) {
	w := newWorld(t)
	w.write("covey.json", `{"modle": "a/b"}`)
	w.report(w.child("ses_child", thinking))
	w.emitATurnWithACall()
	stdout, stderr := w.pipe("\ufeffpiped\n", 0, "run", "-m", "p/m", "--agent", "plan", "--variant", "high", "--title", "T", "fix", "it")
	if stdout != `Done\x1b]0;x\x07.`+"\n" {
		t.Errorf("stdout: %q", stdout)
	}
	holds(t, stderr, "modle", "ses_child", "Looking.", `bash ls \x1b[2J`, "refused by bash: ask", "parked: quota")
	if strings.Contains(stderr, "\x1b") || strings.Contains(stderr, "hmm") || strings.Contains(stderr, "Done") {
		t.Errorf("stderr: %q", stderr)
	}
	request := awaitRequest[*coveyv1.PromptRequest](w, 1)
	if request.GetCaller().GetDirectory() != w.dir || len(request.GetCaller().GetEnvironment()) == 0 {
		t.Errorf("caller: %v", request.GetCaller())
	}
	request.Caller, request.RequestId = nil, ""
	equal(t, request, &coveyv1.PromptRequest{Text: "fix it\npiped\n", Model: "p/m", Agent: "plan", Variant: "high", Title: "T", Policy: &coveyv1.AskPolicy{}})
}

func TestRunWritesOpenCodesJSONLines(t *testing.T) {
	w := newWorld(t)
	w.emitATurnWithACall()
	stdout, _ := w.covey(0, "run", "--format", "json", "--thinking", "go")
	var types []string
	for line := range strings.Lines(stdout) {
		var event struct{ Type, SessionID string }
		if err := json.Unmarshal([]byte(line), &event); err != nil || event.SessionID != "ses_root" {
			t.Fatal(line, err)
		}
		types = append(types, event.Type)
	}
	if want := "step_start reasoning text tool_use step_finish step_start reasoning text step_finish"; strings.Join(types, " ") != want {
		t.Error(types)
	}
	holds(t, stdout, `"status":"completed"`, `"output":"a.go"`)
}

func TestExitStatusFollowsTheOutcome(t *testing.T) {
	w := newWorld(t)
	w.emit(&coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FAILED, Error: "bad\nkey"})
	stdout, stderr := w.covey(1, "run", "--format", "json", "go")
	holds(t, stdout, `"type":"error"`, `"message":"bad\nkey"`)
	if stderr != "covey: bad key\n" {
		t.Errorf("stderr: %q", stderr)
	}
}

func TestRunNamesResumeWhenTheDaemonIsStopped(t *testing.T) {
	w := newWorld(t)
	w.news <- status.Error(codes.Aborted, "stopped")
	_, stderr := w.covey(1, "run", "go")
	holds(t, stderr, "stopped", "covey resume ses_root")
}

func TestDetachPrintsTheIDAndLetsAsksWait(t *testing.T) {
	w := newWorld(t)
	if stdout, _ := w.covey(0, "run", "--detach", "--auto", "go"); stdout != "ses_root\n" {
		t.Error(stdout)
	}
	w.covey(0, "run", "--detach", "--on-ask", "refuse", "go")
	equal(t, awaitRequest[*coveyv1.PromptRequest](w, 1).GetPolicy(), &coveyv1.AskPolicy{Wait: true, Auto: true})
	equal(t, awaitRequest[*coveyv1.PromptRequest](w, 2).GetPolicy(), &coveyv1.AskPolicy{})
}

func TestAHeadlessJobThatWaitsSaysHowToAnswer(t *testing.T) {
	w := newWorld(t)
	w.report(w.asking("ses_child", permissionAsk("ask_1")))
	w.report(w.asking("ses_child", permissionAsk("ask_1")))
	w.emit(finished("ok"))
	if _, stderr := w.covey(0, "run", "--on-ask", "wait", "go"); strings.Count(stderr, "covey answer ask_1") != 1 {
		t.Error(stderr)
	}
}

func TestContinueAndForkUseTheSessionsOwnFolder(t *testing.T) {
	w := newWorld(t)
	session := w.session("ses_old", idle)
	session.Directory = t.TempDir()
	fork := w.session("ses_fork", idle)
	w.sessions, w.replies["ForkSession"] = []*coveyv1.Session{session}, &coveyv1.ForkSessionResponse{Session: fork}
	w.covey(0, "run", "--detach", "-c", "go")
	w.covey(0, "run", "--detach", "-s", "ses_o", "--fork", "go")
	for i, want := range []string{"ses_old", "ses_fork"} {
		if request := awaitRequest[*coveyv1.PromptRequest](w, i+1); request.GetSessionId() != want || request.GetCaller().GetDirectory() != session.Directory {
			t.Errorf("prompt to %s in %s", request.GetSessionId(), request.GetCaller().GetDirectory())
		}
	}
}

func TestAttachmentsAreTypedByContent(t *testing.T) {
	w := newWorld(t)
	w.write("notes.png", "\xff\xfeh\x00i\x00")
	w.write("shot", "\x89PNG\r\n\x1a\n\x00")
	w.covey(0, "run", "--detach", "-f", "notes.png", "-f", "shot", "go")
	got := awaitRequest[*coveyv1.PromptRequest](w, 1).GetAttachments()
	equal(t, got[0], &coveyv1.Attachment{Name: "notes.png", MediaType: "text/plain", Data: []byte("hi")})
	equal(t, got[1], &coveyv1.Attachment{Name: "shot", MediaType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n\x00")})
}

func TestBadInputGetsOneLineAndSendsNoPrompt(t *testing.T) {
	w := newWorld(t)
	w.write("binary", "\x00\x01")
	w.write("half", strings.Repeat("x", sdk.MaxAttached/2+1))
	for _, c := range []struct {
		status      int
		args, stdin string
		want        string
	}{
		{2, "run", " \n", "empty"},
		{2, "run --fork go", "", "--fork needs"},
		{2, "run -c -s x go", "", "continue session"},
		{2, "run --session= go", "", "--session is empty"},
		{2, "run --format xml go", "", "default or json"},
		{2, "run --nonsense", "", "unknown flag"},
		{2, "rnu", "", "Did you mean this? run"},
		{2, "session nonsense", "", "unknown command"},
		{2, "undo --to -1", "", "--to"},
		{1, "run -c go", "", "no session in"},
		{1, "run -s ses_x go", "", `"ses_x"`},
		{1, "run --dir absent go", "", "does not exist"},
		{1, "run -f absent go", "", "no such file"},
		{1, "run -f binary go", "", "not text"},
		{1, "run -f half -f half go", "", "20 MB"},
		{1, "run go", "\x00", "not text"},
		{1, "run go", strings.Repeat("x", maxPipedBytes+1), "8 MB"},
	} {
		stdout, stderr := w.pipe(c.stdin, c.status, strings.Fields(c.args)...)
		if stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, c.want) {
			t.Errorf("covey %s: %q, %q", c.args, stdout, stderr)
		}
	}
	if len(sent[*coveyv1.PromptRequest](w)) > 0 {
		t.Error("a prompt was sent")
	}
}

func TestResumePrefersAnOpenJobAndKeepsItsPolicy(t *testing.T) {
	w := newWorld(t)
	w.sessions = []*coveyv1.Session{w.session("ses_newer", idle), w.session("ses_root", thinking)}
	w.events = eventsOf("ses_root", 1, &coveyv1.PolicyChanged{Policy: &coveyv1.AskPolicy{Wait: true}})
	w.covey(0, "resume", "--detach", "--auto")
	w.emit(finished("at last"))
	if stdout, _ := w.covey(0, "resume"); stdout != "at last\n" {
		t.Error(stdout)
	}
	equal(t, awaitRequest[*coveyv1.ResumeRequest](w, 1).GetPolicy(), &coveyv1.AskPolicy{Wait: true, Auto: true})
	if plain := awaitRequest[*coveyv1.ResumeRequest](w, 2); plain.GetSessionId() != "ses_root" || plain.GetPolicy() != nil || plain.GetCaller() == nil {
		t.Error(plain)
	}
}

func TestResumeOfAnEndedJobPrintsItsWholeAnswer(t *testing.T) {
	w := newWorld(t)
	session := w.session("ses_root", idle)
	session.Ended, session.LastSeq = finished("cut"), 6
	w.sessions = []*coveyv1.Session{session}
	w.emit(&coveyv1.Notice{Text: "a refusal"}, &coveyv1.ToolResult{Tool: "bash"}, finished("cut no more"))
	if stdout, stderr := w.covey(0, "resume"); stdout != "cut no more\n" || stderr != "! a refusal\n" {
		t.Errorf("%q, %q", stdout, stderr)
	}
}

func TestCancelAndSteerReachOneChildEvenWithABrokenConfig(t *testing.T) {
	w := newWorld(t)
	w.write("covey.json", "{")
	w.sessions = []*coveyv1.Session{w.session("ses_root", thinking), w.child("ses_c1", thinking), w.child("ses_c2x", thinking)}
	_, stderr := w.covey(1, "cancel", "-s", "ses_c")
	holds(t, stderr, "2 sessions")
	w.covey(0, "steer", "-s", "ses_c2", "go", "left")
	if request := awaitRequest[*coveyv1.PromptRequest](w, 1); request.GetSessionId() != "ses_c2x" || !request.GetSteerOnly() || request.GetText() != "go left" {
		t.Error(request)
	}
	w.news <- &coveyv1.WatchResponse{Events: eventsOf("ses_c2x", 3, &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_CANCELLED})}
	if stdout, _ := w.covey(0, "cancel", "-s", "ses_c2"); stdout != "ses_c2x cancelled\n" {
		t.Error(stdout)
	}
	if !slices.EqualFunc(sent[*coveyv1.CancelRequest](w), []string{"ses_c2x"}, func(r *coveyv1.CancelRequest, id string) bool { return r.GetSessionId() == id }) {
		t.Error(sent[*coveyv1.CancelRequest](w))
	}
}

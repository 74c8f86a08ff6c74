package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func TestScriptsListAndAnswerAsks(t *testing.T) {
	w := newWorld(t)
	w.sessions = []*coveyv1.Session{w.asking("ses_a", permissionAsk("ask_perm")), w.asking("ses_b", questionAsk("ask_question"))}
	w.replies["ListAsks"] = &coveyv1.ListAsksResponse{Asks: append(w.sessions[0].Asks, w.sessions[1].Asks...)}
	stdout, _ := w.covey(0, "asks")
	holds(t, stdout, "ask_perm  permission", `git push\x0d\x1b[Kls`, `"git *": "ask"`, "2. green")
	var listed []struct{ ID string }
	if stdout, _ = w.covey(0, "asks", "--format", "json"); json.Unmarshal([]byte(stdout), &listed) != nil || listed[1].ID != "ask_question" {
		t.Error(stdout)
	}
	w.covey(1, "answer", "once")
	w.covey(2, "answer", "ask_p", "maybe")
	w.covey(2, "answer", "ask_p", "once", "but", "carefully")
	w.covey(2, "answer", "ask_q", "1")
	w.covey(0, "answer", "ask_p", "refuse", "not", "now")
	w.covey(0, "answer", "ask_q", "2", "my own words")
	equal(t, awaitRequest[*coveyv1.AnswerAskRequest](w, 1).GetAnswer(), &coveyv1.Answer{AskId: "ask_perm", Verdict: coveyv1.Verdict_VERDICT_REFUSE, Reason: "not now"})
	equal(t, awaitRequest[*coveyv1.AnswerAskRequest](w, 2).GetAnswer(), &coveyv1.Answer{
		AskId: "ask_question", Verdict: coveyv1.Verdict_VERDICT_ONCE,
		Selections: []*coveyv1.Selection{{Values: []string{"green"}}, {Values: []string{"my own words"}}},
	})
}

func TestApprovalsAreListedAndRevoked(t *testing.T) {
	w := newWorld(t)
	w.replies["ListApprovals"] = &coveyv1.ListApprovalsResponse{Approvals: []*coveyv1.Approval{{Id: "apr_12", Permission: "bash", Pattern: "git *"}}}
	w.replies["RevokeApproval"] = &coveyv1.RevokeApprovalResponse{}
	stdout, _ := w.covey(0, "approvals")
	holds(t, stdout, "apr_12", "the project", "git *")
	w.covey(1, "approvals", "revoke", "")
	w.covey(0, "approvals", "revoke", "apr_1")
	equal(t, awaitRequest[*coveyv1.RevokeApprovalRequest](w, 1), &coveyv1.RevokeApprovalRequest{Id: "apr_12"})
}

func TestUndoListsItsPathsAndWhatItCouldNotBringBack(t *testing.T) {
	w := newWorld(t)
	w.sessions = []*coveyv1.Session{w.session("ses_root", idle)}
	w.replies["Undo"] = &coveyv1.UndoResponse{
		Changes:      []*coveyv1.FileChange{{Path: []byte("a\x1b[2J\xe9"), After: &coveyv1.FileVersion{}}, {Path: []byte("new.go")}},
		UnsavedPaths: []string{"big.bin"},
	}
	w.replies["Redo"] = status.Error(codes.FailedPrecondition, "there is nothing to redo")
	stdout, _ := w.covey(0, "undo", "--to", "7")
	holds(t, stdout, `restored      a\x1b[2J\xe9`, "removed       new.go", "NOT RESTORED  big.bin")
	equal(t, awaitRequest[*coveyv1.UndoRequest](w, 1), &coveyv1.UndoRequest{SessionId: "ses_root", ToSeq: 7})
	if _, stderr := w.covey(1, "redo"); stderr != "covey: there is nothing to redo\n" {
		t.Error(stderr)
	}
}

// withAJob stores an ended job with one subagent, whose second prompt was undone.
func (w *world) withAJob() {
	root, child := w.session("ses_root", idle), w.child("ses_child", idle)
	root.LastSeq, root.Undone = 7, []*coveyv1.SeqRange{{First: 6, Last: 7}}
	root.Usage, child.Usage = &coveyv1.Usage{InputTokens: 1000, Cost: 2}, &coveyv1.Usage{InputTokens: 500, Unpriced: true}
	root.UsageByModel, child.UsageByModel = map[string]*coveyv1.Usage{"p/priced": root.Usage}, map[string]*coveyv1.Usage{"p/local": child.Usage}
	root.CallsByTool, child.CallsByTool = map[string]int64{"bash": 2}, map[string]int64{"bash": 3}
	w.sessions = []*coveyv1.Session{root, child}
	w.events = append(
		eventsOf("ses_root", 1, &coveyv1.Created{}, &coveyv1.Prompted{Text: "first"}, &coveyv1.Delivered{Seqs: []int64{2}},
			reply("the answer"), finished("the answer"), &coveyv1.Prompted{Text: "regretted"}, &coveyv1.Undone{FromSeq: 6}),
		eventsOf("ses_child", 1, &coveyv1.Created{ParentId: "ses_root"}, &coveyv1.Prompted{Text: strings.Repeat("x", 2*importBatchBytes)})...)
}

func TestSessionsAreShownWithTheirHistory(t *testing.T) {
	w := newWorld(t)
	if stdout, _ := w.covey(0, "session", "list", "--format", "json"); stdout != "[]\n" {
		t.Error(stdout)
	}
	w.mu.Lock()
	w.withAJob()
	w.mu.Unlock()
	stdout, _ := w.covey(0, "session", "list")
	holds(t, stdout, "ses_root", "title of ses_root")
	stdout, _ = w.covey(0, "session", "show")
	holds(t, stdout, "ses_child general", "1.5k tokens, cost $2.00 + unknown", "> first\nthe answer", "(undone)\n> regretted")
	if stdout, _ = w.covey(0, "session", "messages"); !strings.Contains(stdout, "\n2 ") || strings.Contains(stdout, "regretted") {
		t.Error(stdout)
	}
}

func TestDeleteNeedsEveryIDToBeClear(t *testing.T) {
	w := newWorld(t)
	w.withAJob()
	w.replies["DeleteSession"] = &coveyv1.DeleteSessionResponse{}
	w.covey(2, "session", "delete", "")
	w.covey(1, "session", "delete", "ses_root", "ses_typo")
	if len(sent[*coveyv1.DeleteSessionRequest](w)) > 0 {
		t.Fatal("a session was deleted")
	}
	w.covey(0, "session", "delete", "ses_r")
	equal(t, awaitRequest[*coveyv1.DeleteSessionRequest](w, 1), &coveyv1.DeleteSessionRequest{SessionId: "ses_root"})
}

func TestAnExportImportsWholeOrNotAtAll(t *testing.T) {
	w := newWorld(t)
	w.withAJob()
	exported, _ := w.covey(0, "export")
	_, stderr := w.pipe(exported[:strings.LastIndex(exported, "{")], 1, "import", "-")
	holds(t, stderr, "cut short")
	w.write("saved", "\ufeff"+strings.ReplaceAll(exported, "\n", "\r\n"))
	if stdout, _ := w.covey(0, "import", "saved"); stdout != "ses_new\n" {
		t.Error(stdout)
	}
	equal(t, awaitRequest[*coveyv1.ImportSessionRequest](w, 1), &coveyv1.ImportSessionRequest{Project: w.dir, Directory: w.dir, Events: w.events})

	exported, _ = w.covey(0, "export", "--format", "opencode")
	w.pipe(exported, 0, "import", "-")
	if got := awaitRequest[*coveyv1.ImportSessionRequest](w, 2).GetEvents(); len(got) != 5 || got[4].GetEnded().GetAnswer() != "the answer" {
		t.Error(got)
	}
}

func TestAnUnknownPriceIsNeverZero(t *testing.T) {
	w := newWorld(t)
	w.withAJob()
	w.replies["ListModels"] = &coveyv1.ListModelsResponse{Models: []*coveyv1.Model{
		{Id: "p/local", ContextLimit: 8000}, {Id: "q/free", ContextLimit: 8000, InputPrice: new(0.0), OutputPrice: new(0.075)},
	}}
	oneSpace := func(args ...string) string {
		stdout, _ := w.covey(0, args...)
		return strings.Join(strings.Fields(stdout), " ")
	}
	holds(t, oneSpace("stats"), "1 session, 1 subagent", "p/local 500 0 0 0 unknown", "total 1.5k 0 0 0 $2.00 + unknown", "bash 5")
	holds(t, oneSpace("stats", "--format", "json"), `"cost":null,"inputTokens":1500,"knownCost":2`)
	holds(t, oneSpace("models"), "p/local 8.0k unknown unknown", "q/free 8.0k $0 $0.075")
}

func TestTrustShowsWhatItEnables(t *testing.T) {
	w := newWorld(t)
	w.write("covey.json", `{"provider": {"p": {"options": {"baseURL": "http://127.0.0.1:1", "apiKey": "canary-canary"}}}}`)
	for _, step := range []struct {
		args, want string
		trusted    bool
	}{
		{"trust --dry-run", "covey.json:1", false},
		{"trust", "This enables:", true},
		{"config provider", "baseURL", true},
		{"trust --revoke", "not trusted", false},
	} {
		stdout, _ := w.covey(0, strings.Fields(step.args)...)
		cfg, err := config.Load(w.dir, w.env)
		if holds(t, stdout, step.want); err != nil || cfg.Trusted != step.trusted || strings.Contains(stdout, "canary") {
			t.Errorf("covey %s: %s, %v", step.args, stdout, err)
		}
	}
}

func TestDoctorFailsOnlyOnWhatIsBroken(t *testing.T) {
	w := newWorld(t)
	w.replies["Diagnose"] = &coveyv1.DiagnoseResponse{Checks: []*coveyv1.Check{{Name: "disk", Health: coveyv1.Health_HEALTH_WARNING, Detail: "9 GB"}}}
	stdout, _ := w.covey(0, "doctor")
	holds(t, stdout, "warning  9 GB")
	w.write("covey.json", "{")
	stdout, _ = w.covey(1, "doctor")
	holds(t, stdout, "broken", "covey.json", "daemon")
}

func TestAnUnknownSubcommandIsWrongUsage(t *testing.T) {
	w := newWorld(t)
	for _, parent := range (&app{}).rootCommand().Commands() {
		if parent.HasSubCommands() && parent.Name() != "map" { // Its words are a prompt.
			_, stderr := w.covey(exitUsage, parent.Name(), "frob")
			holds(t, stderr, "frob")
		}
	}
}

func TestSomeCommandsNeedNoDaemon(t *testing.T) {
	w := newWorld(t)
	w.env = config.Env{"HOME=" + t.TempDir()}
	for args, want := range map[string]string{"": "Usage:", "--version": "covey version", "completion bash": "__complete", "stop": "not running"} {
		stdout, _ := w.covey(0, strings.Fields(args)...)
		holds(t, stdout, want)
	}
	if _, err := os.Stat(w.env.DataDir()); err == nil {
		t.Error("a command made the daemon's folder")
	}
}

package cli

import (
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func permissionAsk(id string) *coveyv1.Ask {
	return &coveyv1.Ask{
		Id: id, Kind: coveyv1.AskKind_ASK_KIND_PERMISSION, Title: "Run " + id, Detail: "git push\r\x1b[Kls",
		Needs: []*coveyv1.Need{{Permission: "bash", Pattern: "git push", Always: "git push *", Rule: `"git *": "ask"`}},
	}
}

func questionAsk(id string) *coveyv1.Ask {
	options := []*coveyv1.Choice{{Label: "red", Description: "warm"}, {Label: "green"}, {Label: "blue"}}
	return &coveyv1.Ask{Id: id, Kind: coveyv1.AskKind_ASK_KIND_QUESTION, Title: "Colours", Questions: []*coveyv1.Question{
		{Question: "Which one?", Options: options}, {Question: "Which others?", Options: options, Multiple: true},
	}}
}

func (w *world) asking(id string, ask *coveyv1.Ask) *coveyv1.Session {
	session := w.child(id, coveyv1.Status_STATUS_WAITING_FOR_USER)
	ask.SessionId, session.Asks = id, []*coveyv1.Ask{ask}
	return session
}

func TestEveryKindOfAskIsPutToTheUser(t *testing.T) {
	w := newWorld(t)
	cmd := w.command("run", "go")
	cmd.Stdin = strings.NewReader("piped input leaves the terminal free to answer")
	u := w.onTerminal(cmd)
	if !awaitRequest[*coveyv1.PromptRequest](w, 1).GetPolicy().GetWait() {
		t.Error("asks do not wait on a terminal")
	}
	for i, c := range []struct {
		ask   *coveyv1.Ask
		talk  []string // what is seen, and what is then typed, in turn
		wants *coveyv1.Answer
	}{
		{
			permissionAsk("1"), []string{`git push\x0d\x1b[Kls`, "", `allow bash "git push *"`, "\n", "not one of the answers", "a\n"},
			&coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ALWAYS},
		},
		{
			&coveyv1.Ask{Id: "2", Kind: coveyv1.AskKind_ASK_KIND_WAY_OUT}, []string{"OUTSIDE THE SANDBOX", "s\n", "only be approved once", "y\n"},
			&coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE},
		},
		{
			&coveyv1.Ask{Id: "3", Kind: coveyv1.AskKind_ASK_KIND_DOOM_LOOP}, []string{"let it go on", "n\n"},
			&coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_REFUSE},
		},
		{
			&coveyv1.Ask{Id: "4", Kind: coveyv1.AskKind_ASK_KIND_PLAN}, []string{"carry out the plan", "no, add tests\n"},
			&coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_REFUSE, Reason: "add tests"},
		},
		{
			questionAsk("5"), []string{"1. red: warm", "1 2\n", "takes one option", "mauve\n", "Which others?", "3,1\n"},
			&coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE, Selections: []*coveyv1.Selection{{Values: []string{"mauve"}}, {Values: []string{"blue", "red"}}}},
		},
	} {
		w.report(w.asking("ses_child", c.ask))
		for j := 0; j < len(c.talk); j += 2 {
			u.sees(c.talk[j])
			u.types(c.talk[j+1])
		}
		request := awaitRequest[*coveyv1.AnswerAskRequest](w, i+1)
		c.wants.AskId = c.ask.GetId()
		if equal(t, request.GetAnswer(), c.wants); request.GetSessionId() != "ses_child" {
			t.Error(request.GetSessionId())
		}
	}
	w.emit(finished("done"))
	u.exits(0)
}

func TestNothingTypedEarlierAnswersAnAsk(t *testing.T) {
	w := newWorld(t)
	u := w.onTerminal(w.command("run", "go"))
	u.types("yes\n")
	u.sees("yes")
	w.report(w.asking("ses_child", permissionAsk("first")))
	u.sees("Run first", "> ")
	u.types("y")
	u.sees("y")
	w.report(w.asking("ses_child", permissionAsk("second")))
	u.sees("settled elsewhere", "Run second", "> ")
	u.types("n\n")
	equal(t, awaitRequest[*coveyv1.AnswerAskRequest](w, 1).GetAnswer(), &coveyv1.Answer{AskId: "second", Verdict: coveyv1.Verdict_VERDICT_REFUSE})
	w.emit(finished("done"))
	u.exits(0)
}

func TestTheEndOfInputLeavesAnAskToOtherClients(t *testing.T) {
	w := newWorld(t)
	u := w.onTerminal(w.command("run", "go"))
	w.report(w.asking("ses_child", permissionAsk("ask_1")))
	u.sees("> ")
	u.types("\x04")
	u.sees("covey answer ask_1")
	w.emit(finished("done"))
	u.exits(0)
}

func TestCtrlCCancelsAndWaitsForTheEnd(t *testing.T) {
	w := newWorld(t)
	u := w.onTerminal(w.command("run", "go"))
	w.report(w.asking("ses_child", permissionAsk("ask_1")))
	u.sees("> ")
	u.types("\x03")
	equal(t, awaitRequest[*coveyv1.CancelRequest](w, 1), &coveyv1.CancelRequest{SessionId: "ses_root"})
	w.emit(&coveyv1.Notice{Text: "still here"}, &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_CANCELLED})
	holds(t, u.exits(130), "still here", "covey: cancelled")
}

func TestASecondCtrlCLeaves(t *testing.T) {
	w := newWorld(t)
	u := w.onTerminal(w.command("run", "go"))
	awaitRequest[*coveyv1.WatchRequest](w, 1)
	u.types("\x03")
	awaitRequest[*coveyv1.CancelRequest](w, 1)
	u.types("\x03")
	holds(t, u.exits(130), "left before the job had ended")
}

func TestAKilledClientDoesNotCancel(t *testing.T) {
	w := newWorld(t)
	u := w.onTerminal(w.command("run", "go"))
	awaitRequest[*coveyv1.WatchRequest](w, 1)
	if err := u.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if u.exits(-1); len(sent[*coveyv1.CancelRequest](w)) > 0 {
		t.Error("the job was cancelled")
	}
}

func TestTheTreeFollowsTheTerminalsSizeAndNoColor(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "NO_COLOR=1")
	u := w.onTerminal(w.command("run", "go"))
	child := w.child("ses_child", coveyv1.Status_STATUS_PARKED)
	child.Activity = "the quota is used up"
	w.report(child)
	u.sees("└ general title of ses_child", "the quota is used up", " tok ")
	if err := pty.Setsize(u.tty, &pty.Winsize{Cols: 31, Rows: 24}); err != nil {
		t.Fatal(err)
	}
	u.sees("└ general tit… the quota is u…\x1b[J")
	w.emit(&coveyv1.Notice{Text: "a notice"}, finished("done"))
	if shown := u.exits(0); strings.Contains(shown, "\x1b[33m") || !strings.HasSuffix(shown, "\x1b[J\r! a notice\r\ndone\r\n") {
		t.Errorf("%q", shown)
	}
}

func TestDiffIsExactInAPipeAndSafeOnATerminal(t *testing.T) {
	w := newWorld(t)
	w.sessions = []*coveyv1.Session{w.session("ses_root", idle)}
	if stdout, _ := w.covey(0, "diff"); stdout != patch {
		t.Errorf("%q", stdout)
	}
	holds(t, w.onTerminal(w.command("diff")).exits(0), `+漢\x1b[2J caf\xe9`)
}

package tui

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/config/auth"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (u *user) effect(holds string) bool {
	return slices.ContainsFunc(u.effects, func(msg tea.Msg) bool { return strings.Contains(fmt.Sprintf("%T %v", msg, msg), holds) })
}

func TestAFirstRunLeadsThroughTrustAndAKeyToAnAnswer(t *testing.T) {
	u := newUser(t)
	u.keyless = true
	u.write("covey.json", `{"permission": {"external_directory": "allow"}}`)
	u.launch(Options{Prompt: "hello"})
	u.golden("trust")
	u.press("down", "enter")
	u.shows("Connect a provider")
	u.golden("connect")
	u.enter("acme")
	u.send(tea.PasteMsg{Content: " sk-secret\n"})
	u.lacks("sk-secret")
	u.press("enter")
	u.shows("acme/small")
	u.press("down", "enter")
	prompt := await[*coveyv1.PromptRequest](u, 1)[0]
	if keys, _ := auth.Load(u.env); keys["acme"].Key != "sk-secret" || !u.m.project.config.Trusted {
		t.Errorf("keys %v, trusted %v", keys, u.m.project.config.Trusted)
	}
	if prompt.GetText() != "hello" || prompt.GetModel() != "acme/small" || !prompt.GetPolicy().GetWait() || prompt.GetPolicy().GetAuto() {
		t.Errorf("sent %v", prompt)
	}
	u.start(nil)
	u.shows("acme/small")
}

func TestAPromptCarriesItsPastesImagesMentionsAndChoices(t *testing.T) {
	u := newUser(t)
	u.files = map[string]string{"to do.md": "one\ntwo\nthree\n", "other.go": "unwanted"}
	u.write("a shot.png", "\x89PNG\r\n\x1a\n")
	u.start(nil)
	u.press("tab", "ctrl+t")
	pasted := strings.Repeat("\tsee @other.go\r\n", 5000)
	u.send(tea.PasteMsg{Content: pasted})
	u.send(tea.PasteMsg{Content: strings.ReplaceAll(filepath.Join(u.dir, "a shot.png"), " ", `\ `) + " "})
	u.press("ctrl+j")
	u.shows("[pasted 5000 lines #1][image #2]")
	u.enter(`@"to do.md"#L2-9 @explore and @gone.go.`)
	prompt := await[*coveyv1.PromptRequest](u, 1)[0]
	if !strings.HasPrefix(prompt.GetText(), strings.ReplaceAll(pasted, "\r", "")) || !strings.Contains(prompt.GetText(), "the explore subagent") {
		t.Errorf("sent %.100q", prompt.GetText())
	}
	files := prompt.GetAttachments()
	if len(files) != 2 || files[0].GetMediaType() != "image/png" || files[1].GetName() != "to do.md#L2-3" || string(files[1].GetData()) != "two\nthree\n" {
		t.Errorf("attached %v", files)
	}
	if prompt.GetAgent() != "plan" || prompt.GetVariant() != "low" {
		t.Errorf("agent %q, variant %q", prompt.GetAgent(), prompt.GetVariant())
	}
	u.shows("nothing attached for gone.go")
}

func TestAGuardedFileIsSentOnlyIfTheUserSaysSo(t *testing.T) {
	u := newUser(t)
	u.files = map[string]string{"a.env": "A", "b.env": "B", "key.pem": "K"}
	u.start(nil)
	u.enter("@key.pem ")
	u.shows("a rule denies it", "› @key.pem")
	u.press("ctrl+c")
	u.enter("@a.env @b.env ")
	u.shows("Send a.env")
	u.press("enter")
	u.shows("Send b.env")
	u.press("down", "enter")
	prompts := await[*coveyv1.PromptRequest](u, 1)
	if files := prompts[0].GetAttachments(); len(prompts) != 1 || len(files) != 1 || files[0].GetName() != "b.env" {
		t.Errorf("sent %v", prompts)
	}
}

func TestTypingSteersOrQueuesAndNothingTypedIsLost(t *testing.T) {
	u := newUser(t)
	root := u.put(&coveyv1.Session{Id: "root", Status: coveyv1.Status_STATUS_THINKING})
	u.start(root)
	await[*coveyv1.ResumeRequest](u, 1)
	u.enter("now")
	await[*coveyv1.PromptRequest](u, 1)
	u.types("later")
	u.press("alt+enter")
	if p := await[*coveyv1.PromptRequest](u, 2); p[0].GetQueued() || !p[1].GetQueued() || p[0].GetPolicy() != nil {
		t.Errorf("sent %v", p)
	}
	u.press("esc")
	await[*coveyv1.CancelRequest](u, 1)
	u.locked(func() { u.refusal = errors.New("not now") })
	u.enter("!ls")
	u.shows("not now", "› !ls")
	if shell := sent[*coveyv1.ShellRequest](u.server); shell[0].GetPrompt().GetText() != "ls" {
		t.Errorf("sent %v", shell)
	}
	u.start(nil)
	u.types("draft")
	u.press("up", "up")
	u.shows("› later")
	u.press("down", "down")
	u.shows("› draft")
}

func TestOneAnswerCoversTheSameAskAndNoOther(t *testing.T) {
	u := newUser(t)
	root := u.put(&coveyv1.Session{Id: "root", Status: coveyv1.Status_STATUS_WAITING_FOR_SUBAGENTS})
	for id, command := range map[string]string{"a": "npm install x", "b": "npm install y", "c": "npm install x"} {
		u.child(id, id, coveyv1.Status_STATUS_WAITING_FOR_USER, &coveyv1.Session{Asks: []*coveyv1.Ask{bashAsk(id, command)}})
	}
	u.start(root)
	u.shows("from 2 agents", "1 more waiting")
	u.pause()
	u.press("s", "s", "s") // held down
	u.shows("npm install y")
	u.pause()
	u.press("r")
	u.enter("use x")
	var got []string
	for _, r := range await[*coveyv1.AnswerAskRequest](u, 3) {
		got = append(got, fmt.Sprint(r.GetSessionId(), " ", r.GetAnswer().GetVerdict(), " ", r.GetAnswer().GetReason()))
	}
	if slices.Sort(got); !slices.Equal(got, []string{"a VERDICT_SESSION ", "b VERDICT_REFUSE use x", "c VERDICT_ONCE "}) {
		t.Errorf("answered %q", got)
	}
}

func TestAnAskThatComesWhileTheUserTypesWaitsAndRings(t *testing.T) {
	u := newUser(t)
	u.start(u.put(&coveyv1.Session{Id: "root", Status: coveyv1.Status_STATUS_THINKING}))
	u.types("so ")
	u.asks(bashAsk("root", "npm install x"))
	u.shows("1 ask waiting")
	u.pause()
	u.types("yes")
	u.shows("› so yes")
	u.until("a notification", func() bool { return u.effect("Covey: Run a command") })
	u.press("ctrl+x", "p")
	u.shows("Allow once")
	u.put(&coveyv1.Session{Id: "root", Title: "Store", Ended: finished()}) // Another client has answered.
	u.shows("› so yes")
	u.until("a notification", func() bool { return u.effect("Covey: finished: Store") })
	if answers := sent[*coveyv1.AnswerAskRequest](u.server); len(answers) > 0 {
		t.Errorf("answered %v", answers)
	}
}

func TestQuestionsTakeSeveralOptionsOrTheUsersWords(t *testing.T) {
	u := newUser(t)
	u.start(u.asks(questionAsk()))
	u.shows("SQLite")
	u.pause()
	u.press("1", "2", "1", "d", "t")
	u.enter("vault")
	want := &coveyv1.Answer{AskId: "q", Verdict: coveyv1.Verdict_VERDICT_ONCE, Selections: []*coveyv1.Selection{{Values: []string{"Postgres"}}, {Values: []string{"vault"}}}}
	if got := await[*coveyv1.AnswerAskRequest](u, 1)[0].GetAnswer(); !proto.Equal(got, want) {
		t.Errorf("answered %v", got)
	}
}

func TestTheFleetFindsSteersCancelsAndResolvesAmongAThousand(t *testing.T) {
	u := newUser(t)
	root := u.fanOut()
	for i := range 1000 {
		u.child(fmt.Sprint("n", i), fmt.Sprint("Package ", i), coveyv1.Status_STATUS_THINKING, &coveyv1.Session{})
	}
	u.start(root)
	u.shows("1002 working")
	u.press("esc")
	u.shows("Interrupt the job?")
	u.press("esc", "ctrl+x", "f", "/")
	u.enter("package 731")
	u.press("s")
	u.enter("hurry")
	u.press("down", "x", "enter")
	steer, cancel := await[*coveyv1.PromptRequest](u, 1)[0], await[*coveyv1.CancelRequest](u, 1)[0]
	if steer.GetSessionId() != "n731" || !steer.GetSteerOnly() || cancel.GetSessionId() != "n732" {
		t.Errorf("steered %v, cancelled %v", steer, cancel)
	}
	u.press("f", "f")
	u.lacks("Package 730")
	u.press("down", "r")
	u.shows("Resume the task with task_id b and have it resolve its conflict")
}

func TestALongSessionOpensAtItsEndAndPagesBack(t *testing.T) {
	u := newUser(t)
	for i := range 500 {
		u.log("root", &coveyv1.Prompted{Text: fmt.Sprint("question ", i, "?")}, says(fmt.Sprint("answer ", i, ".")), finished())
	}
	u.start(u.put(&coveyv1.Session{Id: "root"}))
	u.shows("answer 499.")
	if pages := sent[*coveyv1.ListEventsRequest](u.server); len(pages) > 0 {
		t.Errorf("opening read %d older pages", len(pages))
	}
	u.press("pgup")
	before := u.screen()
	u.log("root", &coveyv1.Notice{Text: "news"})
	u.until("the news", func() bool { return u.m.job.log.Newest() == 2001 })
	if u.screen() != before {
		t.Errorf("news moved the page:\n%s", u.screen())
	}
	u.until("an older page", func() bool { u.press("pgup"); return u.m.job.log.Oldest() < 1500 })
	u.press("ctrl+g")
	u.shows("question 0?")
	u.press("ctrl+end")
	u.shows("news")

	u.press("ctrl+x", "g")
	u.shows("Timeline")
	u.enter("question 250?")
	u.press("down", "enter")
	if undo := await[*coveyv1.UndoRequest](u, 1)[0]; undo.GetToSeq() != 1001 {
		t.Errorf("sent %v", undo)
	}
	u.put(&coveyv1.Session{Id: "root", Undone: []*coveyv1.SeqRange{{First: 1001, Last: 2001}}})
	u.shows("answer 249.", "› the undone prompt", "big.bin")

	u.press("ctrl+c")
	u.enter("/export out.md")
	u.shows("Saved")
	if text, _ := os.ReadFile(filepath.Join(u.dir, "out.md")); !strings.Contains(string(text), "answer 0.") || strings.Contains(string(text), "answer 250.") {
		t.Errorf("exported %.200q", text)
	}
	u.enter("/export README.md")
	u.shows("file exists")
}

func TestAStoppedDaemonIsAwaited(t *testing.T) {
	u := newUser(t)
	u.start(u.put(&coveyv1.Session{Id: "root"}))
	u.locked(func() { u.stopped = true })
	u.shows("coveyd was stopped")
	u.log("root", says("back again"))
	u.locked(func() { u.stopped = false })
	u.shows("back again")
	u.lacks("coveyd was stopped")
}

func TestTheRecentModelsIncludeTheDefaultThatWasLeft(t *testing.T) {
	u := newUser(t)
	u.start(nil)
	u.enter("/models")
	u.enter("small")
	u.shows("build  acme/small")
	u.press("f2")
	u.shows("build  acme/large")
}

func TestTheMouseUnfoldsAndCopies(t *testing.T) {
	u := newUser(t)
	u.log("root", append([]proto.Message{says("copy 日本語 please")}, work("")...)...)
	u.start(u.put(&coveyv1.Session{Id: "root"}))
	u.shows("Finding the sum")
	u.lacks("It must be in cart")
	for _, drag := range [][2]tea.Mouse{{{X: 9, Y: 4}, {X: 9, Y: 4}}, {{X: 8, Y: 2}, {X: 13, Y: 2}}} {
		drag[0].Button = tea.MouseLeft
		u.send(tea.MouseClickMsg(drag[0]))
		u.send(tea.MouseMotionMsg(drag[1]))
		u.send(tea.MouseReleaseMsg(drag[1]))
	}
	u.shows("It must be in cart")
	u.until("the clipboard", func() bool { return u.effect("ClipboardMsg 日本語") })
}

func TestSettingsRebindKeysAndAThemeIsRemembered(t *testing.T) {
	u := newUser(t)
	u.write(".opencode/tui.jsonc", "\ufeff// mine\r\n{\"theme\": \"gruvbox\", \"mouse\": false,\r\n"+
		`"keybinds": {"leader": "ctrl+g", "theme_list": "<leader>Z, Ctrl+Y", "command_list": "none", "session_share": "ctrl+s"},}`)
	u.start(nil)
	u.press("ctrl+p", "ctrl+g", "t")
	if u.m.dialog != nil || u.m.style.Theme.Name != "gruvbox" || u.m.View().MouseMode != tea.MouseModeNone {
		t.Fatalf("the settings did not hold:\n%s", u.screen())
	}
	u.press("ctrl+y", "down", "esc", "ctrl+g", "z", "up", "enter")
	if u.start(nil); u.m.style.Theme.Name != "catppuccin" {
		t.Errorf("the theme is %s", u.m.style.Theme.Name)
	}
	u.write("tui.json", "{")
	u.start(nil)
	u.shows("tui.json")
}

func TestSavedCommandsAndMCPPromptsAreSlashCommands(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, `COVEY_CONFIG_CONTENT={"command": {"greet": {"template": "Say hello to $ARGUMENTS"}},
		"mcp": {"docs": {"type": "local", "command": ["docs"]}}}`)
	u.start(nil)
	u.until("the MCP server's prompts", func() bool { return len(u.m.project.prompts) > 0 })
	u.types("/outl")
	u.shows("/docs:outline")
	u.press("ctrl+c")
	u.enter("/greet the world")
	await[*coveyv1.PromptRequest](u, 1)
	u.enter("/init")
	if p := await[*coveyv1.PromptRequest](u, 2); p[0].GetText() != "Say hello to the world" || !strings.Contains(p[1].GetText(), "AGENTS.md") {
		t.Errorf("sent %v", p)
	}
	u.enter("/zzz")
	u.shows("there is no command /zzz")
}

func TestTrustListsTheFilesAsTheyAreNow(t *testing.T) {
	u := newUser(t)
	u.start(nil)
	u.write("covey.json", `{"hooks": {"event": [{"command": ["./tell"]}]}}`)
	u.enter("/trust")
	u.shows("Trust this project?", "covey.json:1: hooks")
}

func TestCompletionsCloseWhenAnEditorReplacesTheirWord(t *testing.T) {
	u := newUser(t)
	u.start(nil)
	u.types("@expl")
	u.shows("@explore")
	u.send(outcome(func() { u.m.composer.set("from the editor") }))
	u.press("enter")
	if text := await[*coveyv1.PromptRequest](u, 1)[0].GetText(); text != "from the editor" {
		t.Errorf("sent %q", text)
	}
}

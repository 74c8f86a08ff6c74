package tui

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const samplePatch = `--- a/cart/total.go
+++ b/cart/total.go
@@ -8,5 +8,5 @@
 func Total(items []Item) (cents int) {
 	for _, item := range items {
-		cents += item.Price // one of each
+		cents += item.Price * item.Count
 	}
 	return cents
`

const sampleAnswer = "## The total is right now\n\n`Total` **ignored** each item's count. See [the issue](https://example.com/7).\n\n" +
	"```go\nif got := Total(cart); got != 600 { // 3 × 200\n\tt.Errorf(\"got %d\", got)\n}\n```\n\n" +
	"| Cart | Before | After |\n|---|--:|--:|\n| 林檎 three times | 200 | 600 |\n\n1. Fixed the sum\n2. Added a test\n   - with counts\n"

func says(text string) *coveyv1.Replied {
	return &coveyv1.Replied{Message: &coveyv1.Message{Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Text{Text: text}}}}}
}

func calls(id, tool string, arguments ...string) *coveyv1.Replied {
	named := map[string]string{}
	for i := 0; i < len(arguments); i += 2 {
		named[arguments[i]] = arguments[i+1]
	}
	encoded, _ := json.Marshal(named)
	call := &coveyv1.ToolCall{Id: id, Tool: tool, Arguments: string(encoded)}
	return &coveyv1.Replied{Message: &coveyv1.Message{Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Call{Call: call}}}}}
}

func finished() *coveyv1.Ended { return &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED} }

func work(id string) []proto.Message {
	return []proto.Message{
		&coveyv1.Replied{Message: &coveyv1.Message{Parts: []*coveyv1.Part{{Kind: &coveyv1.Part_Reasoning{Reasoning: "**Finding the sum**\nIt must be in cart."}}}}},
		calls(id+"r", "read", "filePath", "cart/total.go"), &coveyv1.ToolResult{CallId: id + "r", Output: "1: package cart"},
		calls(id+"e", "edit", "filePath", "cart/total.go"), &coveyv1.ToolResult{CallId: id + "e", Diff: samplePatch},
	}
}

func (u *user) child(id, title string, state coveyv1.Status, more *coveyv1.Session) {
	session := &coveyv1.Session{Id: id, ParentId: "root", Agent: "general", Title: title, Status: state}
	proto.Merge(session, more)
	u.put(session)
}

// fanOut begins a job whose subagents are in every state.
func (u *user) fanOut() *coveyv1.Session {
	u.log("root", &coveyv1.Prompted{Text: "Move every service to the new client"})
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		u.log("root", calls(id, "task"), &coveyv1.CallStarted{CallId: id, ChildId: id})
	}
	u.log("root",
		&coveyv1.ToolResult{CallId: "a", Tool: "task", Output: `<task id="a" state="completed">`, Changes: make([]*coveyv1.FileChange, 2)},
		&coveyv1.ToolResult{CallId: "b", Tool: "task", Failed: true, Output: "<task id=\"b\" state=\"conflict\">\n<task_result>\nMoved.\n</task_result>\n" +
			"Its changes conflict with the files as they are now:\n- go.mod\nIts whole change:\n+x</task>"})
	root := u.put(&coveyv1.Session{
		Id: "root", Title: "New client", Status: coveyv1.Status_STATUS_WAITING_FOR_SUBAGENTS, Activity: "3 to go",
		Todos: []*coveyv1.Todo{{Content: "Write the client", Status: "completed"}, {Content: "Move the services", Status: "in_progress"}, {Content: "Remove the old one"}},
	})
	u.child("a", "Billing", coveyv1.Status_STATUS_IDLE, &coveyv1.Session{Ended: finished(), ChangedFiles: 2})
	u.child("b", "Search", coveyv1.Status_STATUS_IDLE, &coveyv1.Session{Ended: finished(), ChangedFiles: 3})
	u.child("c", "メール配信サービスを新しいクライアントに移す", coveyv1.Status_STATUS_CALLING_TOOLS, &coveyv1.Session{Activity: "bash go test ./mail/..."})
	u.child("c1", "Find the callers", coveyv1.Status_STATUS_THINKING, &coveyv1.Session{ParentId: "c", Agent: "explore"})
	u.child("d", "Reports", coveyv1.Status_STATUS_FAILED, &coveyv1.Session{Ended: &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FAILED}})
	u.child("e", "Admin", coveyv1.Status_STATUS_QUEUED, &coveyv1.Session{})
	return root
}

func TestTheFirstScreenAndItsDialogs(t *testing.T) {
	u := newUser(t)
	u.files = map[string]string{"cart/total.go": "", "cart/total_test.go": "", "docs/to do.md": "", "main.go": ""}
	u.put(&coveyv1.Session{Id: "x", RootId: "x", Title: "Upgrade the database driver", Status: coveyv1.Status_STATUS_THINKING})
	u.put(&coveyv1.Session{Id: "y", RootId: "y", Title: "Fix the cart's total"})
	u.env = append(u.env, `COVEY_CONFIG_CONTENT={"mcp": {"docs": {"type": "local", "command": ["docs"]}}}`)
	u.start(nil)
	u.until("the MCP server's prompts", func() bool { return len(u.m.project.prompts) > 0 })
	u.golden("welcome")
	for name, c := range map[string]struct{ keys, shows string }{
		"commands": {"/ s", "/sessions"}, "mentions": {"@ t o", "total_test.go"}, "palette": {"ctrl+p", "Commands"}, "help": {"f1", "Keys"},
		"sessions": {"ctrl+x l", "Upgrade"}, "models": {"ctrl+x m", "acme/small"}, "agents": {"ctrl+x a", "Writes a plan"},
		"themes": {"ctrl+x t", "gruvbox"}, "status": {"ctrl+x s", "ripgrep"}, "leader": {"ctrl+x", "undo"},
	} {
		u.press(strings.Fields(c.keys)...)
		u.shows(c.shows)
		u.golden(name)
		u.press("esc")
		u.m.composer.clear()
	}
}

func TestAConversation(t *testing.T) {
	u := newUser(t)
	u.log("root", &coveyv1.Prompted{Text: "The cart's total is wrong", Attachments: []*coveyv1.Attachment{{Name: "cart.png"}}})
	u.log("root", work("")...)
	u.log("root", calls("t", "bash", "command", "go test ./cart"), &coveyv1.CallStarted{CallId: "t"}, &coveyv1.Prompted{Text: "Then commit it", Queued: true})
	u.deltas = []*coveyv1.Delta{{Kind: coveyv1.DeltaKind_DELTA_KIND_TOOL_OUTPUT, CallId: "t", Text: "=== RUN TestTotal\n10%\r100%\n"}}
	u.start(u.put(&coveyv1.Session{Id: "root", Title: "Cart total", Status: coveyv1.Status_STATUS_CALLING_TOOLS}))
	u.shows("100%")
	u.golden("working")

	u.log("root", &coveyv1.ToolResult{CallId: "t", Output: "FAIL", Failed: true, ExitCode: new(int32(1))}, says(sampleAnswer), finished())
	u.put(&coveyv1.Session{Id: "root", Title: "Cart total"})
	u.shows("not delivered", "Ask, or")
	u.golden("answer")
	u.resize(140, 44)
	u.enter("/thinking")
	u.golden("wide")
}

func TestTheFleet(t *testing.T) {
	u := newUser(t)
	u.patch = samplePatch
	u.start(u.fanOut())
	u.shows("Admin")
	u.resize(130, 24)
	u.golden("fan-out")
	u.resize(80, 24)
	u.press("ctrl+x", "f", "down")
	u.golden("fleet")
	u.press("d")
	u.shows("item.Count")
	u.golden("diff")
	u.log("c", &coveyv1.Prompted{Text: "Move the mail service"}, says("I will begin with its tests."))
	u.press("q", "down", "enter")
	u.shows("I will begin")
	u.golden("subagent")
	u.press("ctrl+d")
	u.golden("quit")
}

func bashAsk(session, command string) *coveyv1.Ask {
	return &coveyv1.Ask{
		Id: "ask-" + session, SessionId: session, Kind: coveyv1.AskKind_ASK_KIND_PERMISSION, Title: "Run a command", Detail: command,
		Needs: []*coveyv1.Need{{Permission: "bash", Pattern: command, Always: "npm install *", Rule: `bash "npm *": ask`}},
	}
}

func questionAsk() *coveyv1.Ask {
	return &coveyv1.Ask{Id: "q", SessionId: "root", Kind: coveyv1.AskKind_ASK_KIND_QUESTION, Questions: []*coveyv1.Question{
		{Question: "Which stores must it support?", Multiple: true, Options: []*coveyv1.Choice{{Label: "SQLite", Description: "one file"}, {Label: "Postgres"}}},
		{Question: "What should it be called?"},
	}}
}

func (u *user) asks(ask *coveyv1.Ask) *coveyv1.Session {
	return u.put(&coveyv1.Session{Id: "root", Title: "Store", Status: coveyv1.Status_STATUS_WAITING_FOR_USER, Asks: []*coveyv1.Ask{ask}})
}

func TestEachKindOfAsk(t *testing.T) {
	wayOut := bashAsk("root", strings.Repeat("echo step\n", 40)+"curl example.com")
	wayOut.Kind = coveyv1.AskKind_ASK_KIND_WAY_OUT
	for name, ask := range map[string]*coveyv1.Ask{
		"command": bashAsk("root", "npm install left-pad"), "way-out": wayOut, "question": questionAsk(),
		"edit": {Id: "e", Kind: coveyv1.AskKind_ASK_KIND_PERMISSION, Title: "Edit cart/total.go", Detail: samplePatch},
		"plan": {Id: "p", Kind: coveyv1.AskKind_ASK_KIND_PLAN, Title: "Leave plan mode", Detail: "1. Add `Store`\n2. Move the callers"},
	} {
		u := newUser(t)
		u.log("root", &coveyv1.Prompted{Text: "Add a store"})
		u.start(u.asks(ask))
		u.shows("esc later")
		u.golden("ask-" + name)
	}
}

func TestEscapeSequencesStayText(t *testing.T) {
	const bad = "x\x1b]52;c;aGk=\a\x1b[8m\u009b2J\r\b"
	u := newUser(t)
	u.files, u.patch = map[string]string{bad: ""}, "--- a/"+bad+"\n+++ b/"+bad+"\n@@ -1 +1 @@\n-a\n+"+bad+"\n"+bad
	u.log("root", &coveyv1.Prompted{Text: bad, Attachments: []*coveyv1.Attachment{{Name: bad}}}, &coveyv1.Notice{Text: bad},
		says(fmt.Sprintf("# %s\n&#27;[8m [%[1]s](%[1]s) `%[1]s` <b %[1]s>\n\n```%[1]s\n%[1]s\n```\n|%[1]s|\n|-|\n|%[1]s|", bad)),
		calls("1", bad, "command", bad), &coveyv1.ToolResult{CallId: "1", Output: bad + "\n" + bad + "y", Failed: true},
		calls("2", "edit", "filePath", bad), &coveyv1.ToolResult{CallId: "2", Diff: u.patch},
		calls("3", "task"), &coveyv1.CallStarted{CallId: "3", ChildId: "c"}, &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FAILED, Error: bad})
	root := u.put(&coveyv1.Session{Id: "root", Title: bad, Agent: bad, Model: bad, Todos: []*coveyv1.Todo{{Content: bad}}})
	u.child("c", bad, coveyv1.Status_STATUS_PARKED, &coveyv1.Session{Agent: bad, Activity: bad})
	u.start(root)
	u.resize(160, 90)
	for _, step := range [][2]string{
		{"ctrl+o", "parked"}, {"@ x", `@x\x1b`}, {"tab", "aGk"}, {"ctrl+x l", "Sessions"}, {"esc ctrl+x g", "Timeline"}, {"enter", "Go there"},
		{"esc ctrl+x f", "tokens"}, {"d", "+1"}, {"q s", "Steer"}, {"esc x", "Cancel it"}, {"esc enter", "back"},
	} {
		u.press(strings.Fields(step[0])...)
		u.shows(step[1])
		u.sound()
	}
	ask := bashAsk("root", bad)
	ask.Title, ask.Needs[0].Rule, ask.Needs[0].Always = bad, bad, bad
	u.m.composer.clear()
	u.asks(ask)
	u.pause()
	u.shows("Allow once", `\x1b[8m`)
	u.sound()
}

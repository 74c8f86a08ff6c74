package tui

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/covey-dev/covey/clients/command"
)

// action is something that a key, a slash command or the palette can do.
type action struct {
	// name is the action's in tui.json. slash lists its commands, the usual one first.
	name, slash, keys, title string
	needsSession             bool
	// run gets what followed the slash command. It is nil for a saved command, which is sent as a prompt.
	run func(m *model, argument string)
}

func (a *action) word() string {
	word, _, _ := strings.Cut(a.slash, " ")
	return word
}

func (a *action) start(m *model, argument string) {
	if a.needsSession && m.root() == nil {
		m.fail(errors.New("there is no session yet: send a prompt, or open one with /sessions"))
		return
	}
	a.run(m, argument)
}

// commands lists the slash commands: the interface's own, then saved commands, skills and MCP prompts.
func (m *model) commands() []*action {
	all := slices.DeleteFunc(slices.Clone(m.keys.actions), func(a *action) bool { return a.slash == "" })
	if m.project.config == nil {
		return all
	}
	own := all
	for _, entry := range slices.Concat(command.List(m.project.config), m.project.prompts) {
		if findCommand(own, entry.Name) == nil && entry.Name != "" && !strings.ContainsFunc(entry.Name, unicode.IsSpace) {
			all = append(all, &action{slash: entry.Name, title: entry.Description})
		}
	}
	return all
}

func findCommand(commands []*action, word string) *action {
	for _, a := range commands {
		if slices.Contains(strings.Fields(a.slash), word) {
			return a
		}
	}
	return nil
}

// item is how a list shows a slash command.
func (m *model) item(a *action) item {
	listed := item{label: "/" + a.word(), detail: a.title, pick: func() { a.start(m, "") }}
	if a.run != nil {
		listed.note = m.keys.label(a.name)
	} else {
		listed.pick = func() { m.composer.set(strings.TrimSpace(listed.label+" "+m.composer.draft().text) + " ") } // It may want arguments.
	}
	return listed
}

func plain(do func(*model)) func(*model, string) { return func(m *model, _ string) { do(m) } }

// actions lists them in the order of the palette and the help.
func actions() []*action {
	scroll := func(pages float64) func(*model, string) {
		return func(m *model, _ string) { m.scroll(int(pages * float64(max(2, m.areas.bodyHeight-2)))) }
	}
	return []*action{
		{"session_new", "new clear", "<leader>n", "Start a new session", false, plain((*model).newSession)},
		{"session_list", "sessions resume continue", "<leader>l", "Open another session", false, plain((*model).pickSession)},
		{"session_fleet", "fleet subagents", "<leader>f", "Show the subagents", true, plain((*model).toggleFleet)},
		{"ask_answer", "asks", "<leader>p", "Answer what is waiting", true, plain((*model).resumeAsks)},
		{"model_list", "models", "<leader>m", "Choose the model", false, (*model).pickModel},
		{"agent_list", "agents", "<leader>a", "Choose the agent", false, plain((*model).pickAgent)},
		{"variant_list", "variants", "", "Choose the model's variant", false, plain((*model).pickVariant)},
		{"session_diff", "diff", "<leader>d", "Show what this agent changed", true, plain(func(m *model) { m.showDiff(m.viewed()) })},
		{"messages_undo", "undo", "<leader>u", "Take back the last prompt and its changes", true, plain(func(m *model) { m.undo(0) })},
		{"messages_redo", "redo", "<leader>r", "Take back the last undo", true, plain((*model).redo)},
		{"session_timeline", "timeline", "<leader>g", "Go, undo or fork back to a prompt", true, plain((*model).pickPrompt)},
		{"session_fork", "fork", "", "Go on in a copy of this session", true, plain(func(m *model) { m.fork(0, "") })},
		{"session_compact", "compact summarize", "<leader>c", "Summarise the conversation to free context", true, plain((*model).compact)},
		{"session_rename", "rename", "ctrl+r", "Rename this session", true, (*model).rename},
		{"session_export", "export", "<leader>x", "Save the conversation as Markdown", true, (*model).export},
		{"messages_copy", "copy", "<leader>y", "Copy the last answer", true, plain((*model).copyAnswer)},
		{"editor_open", "editor", "<leader>e", "Write the prompt in $EDITOR", false, plain((*model).edit)},
		{"provider_connect", "connect", "", "Add a provider's key", false, plain((*model).connectProvider)},
		{"project_trust", "trust", "", "Trust this project's configuration", false, plain((*model).offerTrust)},
		{"theme_list", "themes", "<leader>t", "Choose the theme", false, plain((*model).pickTheme)},
		{"tool_details", "details", "ctrl+o", "Unfold or fold tool calls", false, plain(func(m *model) { m.style.Details = !m.style.Details })},
		{"display_thinking", "thinking", "", "Unfold or fold reasoning", false, plain(func(m *model) { m.style.Thinking = !m.style.Thinking })},
		{"display_timestamps", "timestamps", "", "Show or hide times", false, plain(func(m *model) { m.style.Timestamps = !m.style.Timestamps })},
		{"sidebar_toggle", "sidebar", "<leader>b", "Show or hide the sidebar", false, plain(func(m *model) { m.noSidebar = !m.noSidebar })},
		{"status_view", "status mcps lsp", "<leader>s", "Check the sandbox, model and servers", false, plain((*model).showStatus)},
		{"logs_view", "logs debug", "", "Read the daemon's log", false, plain((*model).showLogs)},
		{"help_show", "help", "f1", "List the keys", false, plain((*model).showHelp)},
		{"app_exit", "exit quit q", "<leader>q,ctrl+d", "Quit", false, plain((*model).quit)},

		{"command_list", "", "ctrl+p", "Open the palette", false, plain((*model).pickCommand)},
		{"input_submit", "", "enter", "Send; while the agent works, steer it", false, plain(func(m *model) { m.submit(false) })},
		{"input_queue", "", "alt+enter", "Send once the agent has answered", false, plain(func(m *model) { m.submit(true) })},
		{"input_newline", "", "ctrl+j,shift+enter,ctrl+enter", "Begin a new line", false, plain(func(m *model) { m.composer.area.InsertRune('\n') })},
		{"input_clear", "", "ctrl+c", "Clear the input, or quit", false, plain((*model).clearOrQuit)},
		{"session_interrupt", "", "esc", "Interrupt the agent, or go back", false, plain((*model).interrupt)},
		{"agent_cycle", "", "tab", "Next agent", false, plain(func(m *model) { m.cycleAgent(1) })},
		{"agent_cycle_reverse", "", "shift+tab", "Previous agent", false, plain(func(m *model) { m.cycleAgent(-1) })},
		{"model_cycle_recent", "", "f2", "Next recent model", false, plain((*model).cycleModel)},
		{"variant_cycle", "", "ctrl+t", "Next variant", false, plain((*model).cycleVariant)},
		{"messages_page_up", "", "pageup", "Scroll up", false, scroll(-1)},
		{"messages_page_down", "", "pagedown", "Scroll down", false, scroll(1)},
		{"messages_half_page_up", "", "ctrl+alt+u", "Scroll up half a page", false, scroll(-0.5)},
		{"messages_half_page_down", "", "ctrl+alt+d", "Scroll down half a page", false, scroll(0.5)},
		{"messages_first", "", "ctrl+g,ctrl+home", "Go to the start", true, plain(func(m *model) { m.job.log.Show(1) })},
		{"messages_last", "", "ctrl+end,ctrl+alt+g", "Go to the end", true, plain(func(m *model) { m.job.log.Follow() })},
		{"session_child_first", "", "<leader>down", "Open the first subagent", true, plain((*model).openChild)},
		{"session_child_cycle", "", "<leader>right", "Next subagent", true, plain(func(m *model) { m.openSibling(1) })},
		{"session_child_cycle_reverse", "", "<leader>left", "Previous subagent", true, plain(func(m *model) { m.openSibling(-1) })},
		{"session_parent", "", "<leader>up", "Back to the parent", true, (*model).openParent},
		{"terminal_suspend", "", "ctrl+z", "Suspend", false, plain(func(m *model) { m.do(tea.Suspend) })},
	}
}

// next returns the item that lies some steps from the current one, going round. The list must not be empty.
func next[T comparable](list []T, current T, step int) T {
	return list[(slices.Index(list, current)+step+len(list))%len(list)]
}

package tui

import (
	"context"
	"fmt"
	"image/color"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/ansi"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/chat"
	"github.com/covey-dev/covey/clients/tui/paint"
	"github.com/covey-dev/covey/clients/tui/prefs"
	"github.com/covey-dev/covey/internal/config"
)

const (
	tickEvery = 120 * time.Millisecond
	toastTime = 5 * time.Second
)

// model is the whole state of the interface. Only Update and View touch it.
type model struct {
	Options
	ctx  context.Context
	link *link
	now  func() time.Time
	// pending is the background work that the current update has asked for.
	pending []tea.Cmd

	settings prefs.Settings
	memory   prefs.Memory
	keys     *keymap
	project  project
	// variant goes with Options.Agent and Options.Model, which hold the user's choices. Any may be empty.
	variant string

	job      job
	composer composer
	popup    popup
	asking   asking
	fleet    fleet
	dialog   dialog
	toast    toast
	mouse    selection

	width, height int
	style         chat.Style
	themeName     string
	background    color.Color
	fewColors     bool
	noSidebar     bool
	// frame is the last screen, and areas says where its parts lie.
	frame []string
	areas areas

	focused, ticking, sending bool
	lastKey, leaderUntil      time.Time
}

// toast is a line about the last thing that the user did. A failure stays until the next key.
type toast struct {
	text   string
	failed bool
	until  time.Time
}

func newModel(ctx context.Context, options Options, now func() time.Time) *model {
	m := &model{Options: options, ctx: ctx, link: &link{connect: options.Connect}, now: now, memory: prefs.Recall(options.Env)}
	m.project.dir = options.Dir
	top, _, err := config.FindProject(options.Dir)
	m.fail(err)
	m.settings, err = prefs.Load(options.Env, top)
	m.fail(err)
	m.keys, err = newKeymap(m.settings.Keybinds)
	m.fail(err)
	m.composer = newComposer()
	m.style.StackedDiffs = m.settings.DiffStyle == "stacked"
	if m.themeName = m.settings.Theme; m.memory.Theme != "" && m.memory.ThemeOver == m.settings.Theme {
		m.themeName = m.memory.Theme
	}
	m.restyle()
	return m
}

// restyle makes the theme anew, after its name or what is known of the terminal has changed.
func (m *model) restyle() {
	name, background := m.themeName, m.background
	if m.fewColors {
		name = paint.System
	}
	if background == nil && m.settings.Appearance == "light" {
		background = color.White
	} else if background == nil {
		background = color.Gray{Y: 0x1a}
	}
	m.style.Theme = paint.NewTheme(name, background, tea.BackgroundColorMsg{Color: background}.IsDark())
	m.composer.restyle(m.style.Theme)
}

func (m *model) Init() tea.Cmd {
	m.do(tea.RequestBackgroundColor)
	m.composer.set(m.Prompt)
	if m.Session != nil {
		m.attach(m.Session)
	} else {
		m.loadProject()
	}
	return m.flush()
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case outcome:
		msg()
		m.dropStalePopup()
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		m.background = msg.Color
		m.restyle()
	case tea.ColorProfileMsg:
		m.fewColors = msg.Profile < colorprofile.ANSI256
		m.restyle()
	case tea.FocusMsg:
		m.focused = true
	case tea.BlurMsg:
		m.focused = false
	case tea.KeyPressMsg:
		m.press(msg)
	case tea.PasteMsg:
		m.paste(msg)
	case tea.MouseMsg:
		m.point(msg)
	}
	m.offerAsk()
	m.fetchOlder()
	m.keepTime()
	return m, m.flush()
}

func (m *model) do(cmd tea.Cmd) { m.pending = append(m.pending, cmd) }

func (m *model) flush() tea.Cmd {
	cmds := m.pending
	m.pending = nil
	return tea.Batch(cmds...)
}

// keepTime wakes the interface while something on the screen moves, and lets it sleep otherwise.
func (m *model) keepTime() {
	moving := sdk.Open(m.root()) || m.sending || m.now().Before(m.toast.until) || m.now().Before(m.leaderUntil) ||
		m.job.log != nil && m.job.log.Unsettled()
	if moving && !m.ticking {
		m.ticking = true
		m.do(tea.Tick(tickEvery, func(time.Time) tea.Msg { return outcome(func() { m.ticking = false }) }))
	}
}

func (m *model) say(format string, args ...any) {
	m.toast = toast{text: fmt.Sprintf(format, args...), until: m.now().Add(toastTime)}
}

// fail shows an error, if there is one.
func (m *model) fail(err error) {
	if err != nil {
		m.toast = toast{text: status.Convert(err).Message(), failed: true}
	}
}

// remember changes the memory, here and on disk.
func (m *model) remember(change func(*prefs.Memory)) {
	change(&m.memory)
	m.fail(prefs.Remember(m.Env, change))
}

// notify rings, and has the terminal post a notification, unless the user is known to be looking.
func (m *model) notify(text string) {
	if m.settings.Attention.Enabled && !m.focused {
		m.do(tea.Raw(ansi.Notify("Covey: "+paint.Cut(paint.Line(text), 100)) + "\a"))
	}
}

// copy goes through the terminal, so it reaches the user's own clipboard over SSH too.
func (m *model) copy(text string) {
	m.do(tea.SetClipboard(text))
	m.say("Copied.")
}

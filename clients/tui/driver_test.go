package tui

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/clients/tui/paint"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// user drives the model as Bubble Tea would, with a clock that moves only when told to.
type user struct {
	*server
	t        testing.TB
	m        *model
	env      config.Env
	clock    time.Time
	messages chan tea.Msg
	// effects are the messages meant for the terminal.
	effects []tea.Msg
}

func newUser(t testing.TB) *user {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	u := &user{t: t, env: config.Env{"HOME=" + home}, clock: epoch, messages: make(chan tea.Msg, 1000)}
	u.server = &server{dir: filepath.Join(home, "shop"), logs: map[string][]*coveyv1.Event{}}
	u.write("README.md", "")
	return u
}

func (u *user) write(name, content string) {
	path := filepath.Join(u.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		u.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) launch(options Options) {
	options.Env, options.Dir = u.env, u.dir
	options.Connect = func(context.Context) (API, error) { return u.server, nil }
	options.Serving = func(context.Context) (serving bool) {
		u.locked(func() { serving = !u.stopped })
		return serving
	}
	u.m = newModel(u.t.Context(), options, func() time.Time { return u.clock })
	u.run(u.m.Init())
	u.resize(80, 24)
}

// start opens a session, or the first screen for nil, and waits for the project to load.
func (u *user) start(session *coveyv1.Session) {
	u.launch(Options{Session: session})
	u.shows("sandboxed")
}

func (u *user) run(cmd tea.Cmd) {
	if cmd != nil {
		go func() { u.messages <- cmd() }()
	}
}

func (u *user) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case nil:
	case tea.BatchMsg:
		for _, cmd := range msg {
			u.run(cmd)
		}
	default:
		if _, inner := msg.(outcome); !inner {
			u.effects = append(u.effects, msg)
		}
		_, cmd := u.m.Update(msg)
		u.m.View()
		u.run(cmd)
	}
}

func (u *user) resize(width, height int) { u.send(tea.WindowSizeMsg{Width: width, Height: height}) }

// pause lets enough time pass for an ask to appear, or to take a key.
func (u *user) pause() {
	u.clock = u.clock.Add(10 * tickEvery)
	u.send(outcome(func() {}))
}

func (u *user) press(keys ...string) {
	named := map[string]rune{
		"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "up": tea.KeyUp, "down": tea.KeyDown, "right": tea.KeyRight,
		"pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown, "end": tea.KeyEnd, "f1": tea.KeyF1, "f2": tea.KeyF2,
	}
	for _, name := range keys {
		var key tea.KeyPressMsg
		if rest, held := strings.CutPrefix(name, "ctrl+"); held {
			key.Mod, name = tea.ModCtrl, rest
		} else if rest, held := strings.CutPrefix(name, "alt+"); held {
			key.Mod, name = tea.ModAlt, rest
		}
		if key.Code = named[name]; key.Code == 0 {
			if key.Code = []rune(name)[0]; key.Mod == 0 {
				key.Text = name
			}
		}
		u.send(key)
	}
}

func (u *user) types(text string) { u.press(strings.Split(text, "")...) }

func (u *user) enter(text string) {
	u.types(text)
	u.press("enter")
}

func (u *user) screen() string { return ansi.Strip(u.m.View().Content) }

func (u *user) until(what string, holds func() bool) {
	u.t.Helper()
	for deadline := time.After(30 * time.Second); !holds(); {
		select {
		case msg := <-u.messages:
			u.send(msg)
		case <-time.After(5 * time.Millisecond):
		case <-deadline:
			u.t.Fatalf("gave up waiting for %s:\n%s", what, u.screen())
		}
	}
}

func (u *user) shows(texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		u.until(text, func() bool { return strings.Contains(u.screen(), text) })
	}
}

func (u *user) lacks(text string) {
	u.t.Helper()
	if strings.Contains(u.screen(), text) {
		u.t.Errorf("the screen shows %q:\n%s", text, u.screen())
	}
}

// await returns the requests of one kind, once there are n.
func await[M proto.Message](u *user, n int) []M {
	u.t.Helper()
	u.until("a request", func() bool { return len(sent[M](u.server)) >= n && !u.m.sending })
	return sent[M](u.server)
}

var colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// sound checks that a frame fits the window, and that nothing in it but colours can steer a terminal.
func (u *user) sound() {
	u.t.Helper()
	view := u.m.View()
	lines := strings.Split(view.Content, "\n")
	if len(lines) > u.m.height {
		u.t.Fatalf("%d rows in a window of %d:\n%s", len(lines), u.m.height, u.screen())
	}
	for _, line := range append(lines, paint.Cut(view.WindowTitle, u.m.width)) {
		if paint.Width(line) > u.m.width || strings.ContainsFunc(colours.ReplaceAllString(line, ""), unicode.IsControl) {
			u.t.Fatalf("in a window %d wide, this row is too long or holds a control character: %q\n%s", u.m.width, line, u.screen())
		}
	}
}

// golden compares the screen with testdata, and then tries it at other sizes.
func (u *user) golden(name string) {
	u.t.Helper()
	path, got := filepath.Join("testdata", name+".golden"), regexp.MustCompile(`(?m) +$`).ReplaceAllString(u.screen(), "")+"\n"
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			u.t.Fatal(err)
		}
	}
	if want, _ := os.ReadFile(path); string(want) != got {
		u.t.Errorf("%s differs; if that is meant, run with -update. The screen:\n%s\nwas:\n%s", path, got, want)
	}
	if folder := os.Getenv("COVEY_TEST_CAPTURES"); folder != "" {
		u.capture(filepath.Join(folder, name))
	}
	for _, size := range [][2]int{{minWidth, minHeight}, {41, 30}, {200, 13}, {121, 60}, {3, 2}, {u.m.width, u.m.height}} {
		u.resize(size[0], size[1])
		u.sound()
	}
}

// capture saves the screen with its colours, for a light and for a dark terminal.
func (u *user) capture(prefix string) {
	for _, look := range [][2]string{{"-light", "#ffffff"}, {"-dark", "#1a1a1a"}} {
		u.send(tea.BackgroundColorMsg{Color: ansi.XParseColor(look[1])})
		if err := os.WriteFile(prefix+look[0]+".ansi", []byte(u.m.View().Content), 0o644); err != nil {
			u.t.Fatal(err)
		}
	}
}

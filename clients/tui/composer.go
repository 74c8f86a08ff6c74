package tui

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	// A longer paste shows as a placeholder, and so does a much longer text from elsewhere.
	pasteLines, pasteBytes = 5, 800
	textLines, textBytes   = 200, 16 << 10
)

// composer is the input. What is too large to edit, or would not survive editing, stands in it as a placeholder.
type composer struct {
	area textarea.Model
	held []held
	// recalled counts back through the history; 0 is the user's own draft, which is kept meanwhile.
	recalled int
	kept     string
	// offered is text that Covey put here, and may replace.
	offered string
}

type held struct {
	placeholder, text string
	attachment        *coveyv1.Attachment
}

// draft is a message on its way out. typed is as the input showed it, and text has the pastes filled in.
type draft struct {
	typed, text string
	attachments []*coveyv1.Attachment
	// command names a saved command, whose arguments text then holds.
	command string
	queued  bool
}

func newComposer() composer {
	area := textarea.New()
	area.Prompt, area.ShowLineNumbers, area.MaxWidth = "", false, 0
	area.DynamicHeight, area.MinHeight, area.MaxHeight, area.MaxContentHeight = true, 1, 8, 10_000
	area.KeyMap.Paste.SetEnabled(false)
	area.KeyMap.InsertNewline.SetEnabled(false)
	area.SetVirtualCursor(false)
	area.Focus()
	return composer{area: area}
}

func (c *composer) restyle(theme *paint.Theme) {
	state := textarea.StyleState{Placeholder: lipgloss.NewStyle().Foreground(theme.Color("muted"))}
	c.area.SetStyles(textarea.Styles{Focused: state, Blurred: state, Cursor: textarea.CursorStyle{Shape: tea.CursorBar, Blink: true}})
}

func (c *composer) update(msg tea.Msg) { c.area, _ = c.area.Update(msg) }

func (c *composer) clear() {
	c.area.Reset()
	c.recalled = 0
}

func (c *composer) set(text string) {
	c.area.Reset()
	c.insert(text, textLines, textBytes)
}

// offer sets the text, unless the user has written something.
func (c *composer) offer(text string) {
	if now := c.draft().text; now == "" || now == c.offered {
		c.set(text)
		c.offered = c.draft().text
	}
}

func (c *composer) insert(text string, maxLines, maxBytes int) {
	lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
	if lines > maxLines || len(text) > maxBytes || paint.Clean(text) != text {
		c.hold(held{text: text}, "pasted "+display.Plural(lines, "line"))
	} else {
		c.update(tea.PasteMsg{Content: text})
	}
}

func (c *composer) hold(h held, what string) {
	h.placeholder = fmt.Sprintf("[%s #%d]", what, len(c.held)+1)
	c.held = append(c.held, h)
	c.update(tea.PasteMsg{Content: h.placeholder})
}

func (c *composer) draft() draft {
	d := draft{typed: strings.TrimSpace(c.area.Value())}
	var pastes []string
	for _, h := range c.held {
		if h.attachment == nil {
			pastes = append(pastes, h.placeholder, h.text)
		} else if strings.Contains(d.typed, h.placeholder) {
			d.attachments = append(d.attachments, h.attachment)
		}
	}
	d.text = strings.NewReplacer(pastes...).Replace(d.typed)
	return d
}

// recall steps back or forth in the history, if the cursor is at that edge of the input.
func (c *composer) recall(history []string, step int) bool {
	line, to := c.area.LineInfo(), c.recalled+step
	atEdge := c.area.Line() == 0 && line.RowOffset == 0
	if step < 0 {
		atEdge = c.area.Line() == c.area.LineCount()-1 && line.RowOffset >= line.Height-1
	}
	if !atEdge || to < 0 || to > len(history) {
		return false
	}
	if c.recalled == 0 {
		c.kept = c.area.Value()
	}
	if c.recalled = to; to == 0 {
		c.area.SetValue(c.kept)
	} else {
		c.set(history[to-1])
	}
	return true
}

// beforeCursor is the cursor's line, up to the cursor.
func (c *composer) beforeCursor() string {
	line := []rune(strings.Split(c.area.Value(), "\n")[c.area.Line()])
	return string(line[:min(len(line), c.area.Column())])
}

// replace swaps the text that ends at the cursor for another.
func (c *composer) replace(old, text string) {
	for keep := len(c.beforeCursor()) - len(old); len(c.beforeCursor()) > keep; {
		c.update(tea.KeyPressMsg{Code: tea.KeyBackspace})
	}
	c.update(tea.PasteMsg{Content: text})
}

func (m *model) paste(msg tea.PasteMsg) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ToValidUTF8(msg.Content, "\ufffd"))
	m.lastKey = m.now()
	switch path := droppedImage(text); {
	case m.dialog != nil:
		m.dialog.update(m, tea.PasteMsg{Content: strings.TrimSpace(text)})
	case !m.typing():
	case path != "":
		attachments, err := sdk.AttachFiles(path)
		if m.fail(err); err == nil {
			m.composer.hold(held{attachment: attachments[0]}, "image")
		}
	default:
		m.composer.insert(text, pasteLines, pasteBytes)
		m.suggest()
	}
}

// droppedImage returns the image that a paste names, in any of the ways that terminals spell a dropped file.
func droppedImage(text string) string {
	path := strings.ReplaceAll(strings.Trim(strings.TrimSpace(text), `'"`), `\ `, " ")
	if address, err := url.Parse(path); err == nil && address.Scheme == "file" {
		path = address.Path
	}
	if !filepath.IsAbs(path) || !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(path))) {
		return ""
	}
	if stat, err := os.Stat(path); err != nil || !stat.Mode().IsRegular() {
		return ""
	}
	return path
}

// edit lends the terminal to the user's editor, and takes the input from what it saves.
func (m *model) edit() {
	file, err := os.CreateTemp("", "covey-prompt-*.md")
	if err == nil {
		_, err = file.WriteString(m.composer.draft().text)
		err = errors.Join(err, file.Close())
	}
	if m.fail(err); err != nil {
		return
	}
	editor := exec.Command("/bin/sh", "-c", cmp.Or(m.Env.Get("VISUAL"), m.Env.Get("EDITOR"), "vi")+` "$1"`, "sh", file.Name())
	editor.Dir, editor.Env = m.project.dir, m.Env
	m.do(tea.ExecProcess(editor, func(failure error) tea.Msg {
		defer os.Remove(file.Name())
		data, err := os.ReadFile(file.Name())
		return outcome(func() {
			if err := cmp.Or(failure, err); err != nil {
				m.fail(fmt.Errorf("the editor failed, so the input is as it was: %w", err))
				return
			}
			text, _ := sdk.DecodeText(data)
			m.composer.set(strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")))
		})
	}))
}

package tui

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/clients/tui/fuzzy"
	"github.com/covey-dev/covey/clients/tui/mention"
	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const popupRows = 8

// popup completes the slash command or the mention that ends at the cursor.
type popup struct {
	word   string
	items  []item
	cursor int

	files   *mention.Files
	fetched time.Time
}

// suggest brings the popup up to date with the input.
func (m *model) suggest() {
	p, before := &m.popup, m.composer.beforeCursor()
	word := before[strings.LastIndexAny(before, " (")+1:]
	if !m.typing() || m.composer.recalled > 0 {
		word = ""
	}
	if word == p.word {
		return
	}
	began := p.word == "" || p.word[0] != '@'
	p.word, p.items, p.cursor = word, nil, 0
	switch {
	case strings.HasPrefix(word, "/") && word == m.composer.area.Value():
		p.items = m.commandsLike(word)
	case strings.HasPrefix(word, "@") && !strings.Contains(word, "#"):
		if p.items = m.mentionsLike(word); began && m.now().Sub(p.fetched) > mention.Fresh {
			m.fetchFiles()
		}
	}
}

// dropStalePopup closes the popup if something other than a key has taken its word from the cursor.
func (m *model) dropStalePopup() {
	if p := &m.popup; p.word != "" && !strings.HasSuffix(m.composer.beforeCursor(), p.word) {
		p.word, p.items, p.cursor = "", nil, 0
	}
}

func (m *model) commandsLike(word string) (items []item) {
	var names []string
	commands := m.commands()
	for _, a := range commands {
		names = append(names, a.word())
	}
	var found []*action
	if exact := findCommand(commands, word[1:]); exact != nil {
		found = append(found, exact)
	}
	for _, i := range fuzzy.New(names).Find(word[1:], len(names)) {
		if !slices.Contains(found, commands[i]) {
			found = append(found, commands[i])
		}
	}
	for _, a := range found {
		items = append(items, m.item(a))
	}
	return items
}

func (m *model) mentionsLike(word string) (items []item) {
	subagents, paths := mention.Suggest(word[1:], m.project.description.GetAgents(), m.popup.files)
	for _, agent := range subagents {
		items = append(items, item{label: agent.GetText(), detail: agent.GetDescription(), note: "agent"})
	}
	for _, path := range paths {
		items = append(items, item{label: path.GetText()})
	}
	return items
}

func (m *model) fetchFiles() {
	dir, env, remote := m.project.dir, m.Env, m.Remote
	m.popup.fetched = m.now()
	request(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (*mention.Files, error) {
		var listed *coveyv1.ListFilesResponse
		var err error
		if remote {
			listed = checkoutFiles(ctx, dir, env)
		} else {
			listed, err = api.ListFiles(ctx, &coveyv1.ListFilesRequest{Caller: caller})
		}
		return mention.NewFiles(listed.GetPaths()), err
	}), func(files *mention.Files) {
		if p := &m.popup; dir == m.project.dir {
			p.files = files
			if p.cursor == 0 {
				p.word = ""
				m.suggest()
			}
		}
	})
}

// checkoutFiles lists the local checkout, of which a server works on a copy. Outside git it is empty.
func checkoutFiles(ctx context.Context, dir string, env []string) *coveyv1.ListFilesResponse {
	git := exec.CommandContext(ctx, "git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	git.Dir, git.Env = dir, env
	names, _ := git.Output()
	return &coveyv1.ListFilesResponse{Paths: strings.FieldsFunc(string(names), func(r rune) bool { return r == 0 })}
}

// popupKey reports whether the popup took a key.
func (m *model) popupKey(key string) bool {
	p := &m.popup
	if len(p.items) == 0 {
		return false
	}
	switch chosen := p.items[p.cursor].label; key {
	case "up", "ctrl+p":
		p.cursor = (p.cursor + len(p.items) - 1) % len(p.items)
	case "down", "ctrl+n":
		p.cursor = (p.cursor + 1) % len(p.items)
	case "esc":
		p.items = nil
	case "tab", "enter":
		if key == "enter" && chosen == p.word {
			return false
		} else if key == "enter" && chosen[0] == '/' {
			m.composer.set(chosen)
			return false
		} else if !strings.HasSuffix(chosen, "/") {
			chosen += " "
		}
		m.composer.replace(p.word, chosen)
	default:
		return false
	}
	return true
}

func (m *model) drawPopup(width, room int) []string {
	p, t := &m.popup, m.style.Theme
	if len(p.items) == 0 || room < 3 {
		return nil
	}
	return paint.Box(drawItems(p.items, p.cursor, width-4, min(popupRows, room-2), t), width, t.Color("faint"))
}

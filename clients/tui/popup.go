package tui

import (
	"context"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/clients/tui/fuzzy"
	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	popupRows = 8
	// The list of files is fetched again when a mention begins and it is older than this.
	filesFresh = 5 * time.Second
)

// popup completes the slash command or the mention that ends at the cursor.
type popup struct {
	word   string
	items  []item
	cursor int

	files   []string
	index   *fuzzy.Index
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
		if p.items = m.mentionsLike(word); began && m.now().Sub(p.fetched) > filesFresh {
			m.fetchFiles()
		}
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
	for _, agent := range m.project.description.GetAgents() {
		if agent.GetSubagent() && strings.HasPrefix(agent.GetName(), word[1:]) {
			items = append(items, item{label: "@" + agent.GetName(), detail: agent.GetDescription(), note: "agent"})
		}
	}
	if p := &m.popup; p.index != nil {
		for _, i := range p.index.Find(word[1:], 50) {
			label := "@" + p.files[i]
			if strings.ContainsAny(label, " #(") {
				label = `@"` + p.files[i] + `"`
			}
			items = append(items, item{label: label})
		}
	}
	return items
}

func (m *model) fetchFiles() {
	dir, env, remote := m.project.dir, m.Env, m.Remote
	m.popup.fetched = m.now()
	request(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (popup, error) {
		var listed *coveyv1.ListFilesResponse
		var err error
		if remote {
			listed = checkoutFiles(ctx, dir, env)
		} else {
			listed, err = api.ListFiles(ctx, &coveyv1.ListFilesRequest{Caller: caller})
		}
		folders := map[string]bool{"./": true}
		for _, file := range listed.GetPaths() {
			for folder := path.Dir(file); !folders[folder+"/"]; folder = path.Dir(folder) {
				folders[folder+"/"] = true
			}
		}
		delete(folders, "./")
		files := slices.AppendSeq(slices.Clone(listed.GetPaths()), maps.Keys(folders))
		slices.Sort(files)
		return popup{files: files, index: fuzzy.New(files)}, err
	}), func(loaded popup) {
		if p := &m.popup; dir == m.project.dir {
			p.files, p.index = loaded.files, loaded.index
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

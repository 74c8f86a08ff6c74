package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
)

const leaderPrefix = "<leader>"

// keymap binds keys, spelled as in tui.json, to actions.
type keymap struct {
	leader  []string
	actions []*action
	byKey   map[string]*action
}

// newKeymap lays the user's bindings over the defaults. Names of actions that Covey lacks are
// passed over, since the file may be shared with OpenCode.
func newKeymap(custom map[string]string) (*keymap, error) {
	k := &keymap{leader: parseKeys(cmp.Or(custom["leader"], "ctrl+x")), actions: actions(), byKey: map[string]*action{}}
	for _, a := range k.actions {
		if _, changed := custom[a.name]; !changed {
			for _, key := range parseKeys(a.keys) {
				k.byKey[key] = a
			}
		}
	}
	var err error
	for _, a := range k.actions {
		a.keys = cmp.Or(custom[a.name], a.keys)
		for _, key := range parseKeys(custom[a.name]) {
			if other := k.byKey[key]; other != nil && other != a && custom[other.name] != "" {
				err = fmt.Errorf("keybinds: %s is given to both %s and %s", key, other.name, a.name)
			}
			k.byKey[key] = a
		}
	}
	return k, err
}

// parseKeys turns a list of keys into the names that Bubble Tea gives them.
func parseKeys(list string) (keys []string) {
	renamed := map[string]string{
		"return": "enter", "escape": "esc", "pageup": "pgup", "pagedown": "pgdown", "del": "delete", "meta": "alt", "option": "alt", "cmd": "super",
	}
	for key := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(list, " ", "")), ",") {
		if key == "" || key == "none" {
			continue
		}
		key, led := strings.CutPrefix(key, leaderPrefix)
		parts := strings.Split(key, "+")
		for i, part := range parts {
			parts[i] = cmp.Or(renamed[part], part)
		}
		order := []string{"ctrl", "alt", "shift", "super"}
		slices.SortFunc(parts[:len(parts)-1], func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
		if key = strings.Join(parts, "+"); led {
			key = leaderPrefix + key
		}
		keys = append(keys, key)
	}
	return keys
}

// label is the first key of an action as people write it, or "" if it has none.
func (k *keymap) label(name string) string {
	a := k.actions[slices.IndexFunc(k.actions, func(a *action) bool { return a.name == name })]
	for _, key := range parseKeys(a.keys) {
		if rest, led := strings.CutPrefix(key, leaderPrefix); k.byKey[key] == a && !led {
			return key
		} else if k.byKey[key] == a && len(k.leader) > 0 {
			return k.leader[0] + " " + rest
		}
	}
	return ""
}

// afterLeader lists the keys that may follow the leader, each with its action's word.
func (k *keymap) afterLeader() (pairs []string) {
	for _, key := range slices.Sorted(maps.Keys(k.byKey)) {
		if rest, led := strings.CutPrefix(key, leaderPrefix); led && k.byKey[key].slash != "" {
			pairs = append(pairs, rest, k.byKey[key].word())
		}
	}
	return pairs
}

// press gives a key to the first that wants it: a dialog, the leader, an ask, the fleet, the
// completions, an action, the input.
func (m *model) press(msg tea.KeyPressMsg) {
	key, led := msg.Keystroke(), m.now().Before(m.leaderUntil)
	m.lastKey, m.leaderUntil, m.mouse = m.now(), time.Time{}, selection{}
	if m.toast.failed {
		m.toast = toast{}
	}
	if led {
		key = leaderPrefix + key
	}
	a := m.keys.byKey[key]
	switch {
	case m.dialog != nil:
		m.dialog.update(m, msg)
	case slices.Contains(m.keys.leader, key):
		m.leaderUntil = m.now().Add(time.Duration(m.settings.LeaderTimeout) * time.Millisecond)
	case led:
		if a != nil {
			a.start(m, "")
		}
	case m.asking.ask != nil && m.answerKey(msg):
	case m.asking.ask == nil && m.fleet.shown && m.fleetKey(msg):
	case m.typing() && (m.popupKey(key) || m.editKey(msg, a)):
	case a != nil && (m.typing() || !strings.HasPrefix(a.name, "input_") || a.name == "input_clear"):
		a.start(m, "")
	case m.typing():
		m.composer.update(msg)
	}
	m.suggest()
}

// typing reports whether the input is on the screen and has the keyboard.
func (m *model) typing() bool { return m.dialog == nil && m.asking.ask == nil && !m.fleet.shown }

// editKey takes the keys whose meaning depends on what is in the input.
func (m *model) editKey(msg tea.KeyPressMsg, a *action) bool {
	key, c := msg.Keystroke(), &m.composer
	empty := c.area.Value() == ""
	switch {
	case key == "ctrl+d" && !empty:
		c.update(msg)
	case a != nil:
		return false
	case m.inChild() && empty && key == "up":
		m.openParent("")
	case m.inChild() && empty && key == "left":
		m.openSibling(-1)
	case m.inChild() && empty && key == "right":
		m.openSibling(1)
	case key == "up":
		return c.recall(m.memory.History, 1)
	case key == "down":
		return c.recall(m.memory.History, -1)
	default:
		return false
	}
	return true
}

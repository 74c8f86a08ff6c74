package tui

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/chat"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

type filter int

const (
	everyone filter = iota
	atWork
	inTrouble
	filters
)

// fleet is the screen that shows the job's agents as a tree.
type fleet struct {
	shown bool
	// cameFrom says that the subagent in view was opened from here.
	cameFrom bool
	selected string
	filter   filter
	// tree is nil when an agent has joined since it was made.
	tree []branch
}

type branch struct{ id, lines string }

// tree lists the job's agents, each below its parent. Siblings stand in the order of their calls, if
// that is known, and otherwise by age.
func (m *model) tree() []branch {
	if m.fleet.tree != nil || m.root() == nil {
		return m.fleet.tree
	}
	children := map[string][]string{}
	for _, session := range sdk.Descendants(slices.Collect(maps.Values(m.job.sessions)), m.job.rootID) {
		children[session.GetParentId()] = append(children[session.GetParentId()], session.GetId())
	}
	var add func(id, lines, below string)
	add = func(id, lines, below string) {
		m.fleet.tree = append(m.fleet.tree, branch{id, lines})
		if !slices.ContainsFunc(children[id], func(child string) bool { return m.job.started[child] == 0 }) {
			slices.SortFunc(children[id], func(a, b string) int { return cmp.Compare(m.job.started[a], m.job.started[b]) })
		}
		for i, child := range children[id] {
			if i < len(children[id])-1 {
				add(child, below+"├ ", below+"│ ")
			} else {
				add(child, below+"└ ", below+"  ")
			}
		}
	}
	add(m.job.rootID, "", "")
	return m.fleet.tree
}

func (m *model) troubled(session *coveyv1.Session) bool {
	switch session.GetStatus() {
	case coveyv1.Status_STATUS_WAITING_FOR_USER, coveyv1.Status_STATUS_PARKED, coveyv1.Status_STATUS_FAILED:
		return true
	}
	return !sdk.Open(session) && chat.Unmerged(m.mergeOf(session))
}

// listed is the part of the tree that passes the filter, and the selected agent's place in it.
func (m *model) listed() (rows []branch, cursor int) {
	for _, b := range m.tree() {
		session := m.job.sessions[b.id]
		if b.id == m.job.rootID || [filters]bool{true, sdk.Open(session), m.troubled(session)}[m.fleet.filter] {
			if b.id == m.fleet.selected {
				cursor = len(rows)
			}
			rows = append(rows, b)
		}
	}
	return rows, cursor
}

// headcount counts subagents. Those that are queued or asking count as open too.
type headcount struct{ all, open, queued, asking, failed, unmerged int }

func (m *model) headcount() (t headcount) {
	for id, session := range m.job.sessions {
		if id == m.job.rootID {
			continue
		}
		if t.all++; sdk.Open(session) {
			t.open++
		} else if chat.Unmerged(m.mergeOf(session)) {
			t.unmerged++
		}
		switch session.GetStatus() {
		case coveyv1.Status_STATUS_QUEUED:
			t.queued++
		case coveyv1.Status_STATUS_WAITING_FOR_USER:
			t.asking++
		case coveyv1.Status_STATUS_FAILED:
			t.failed++
		}
	}
	return t
}

func (m *model) showRoot() {
	if m.fleet.shown = false; m.inChild() {
		m.open(m.root())
	}
}

func (m *model) toggleFleet() {
	shown := !m.fleet.shown
	m.showRoot()
	m.fleet.shown, m.fleet.cameFrom = shown, false
	if tree := m.tree(); m.fleet.selected == "" && len(tree) > 1 {
		m.fleet.selected = tree[1].id
	}
}

func (m *model) moveInFleet(by int) {
	if rows, cursor := m.listed(); len(rows) > 0 {
		m.fleet.selected = rows[max(0, min(cursor+by, len(rows)-1))].id
	}
}

// fleetKey reports whether the fleet took a key.
func (m *model) fleetKey(msg tea.KeyPressMsg) bool {
	rows, cursor := m.listed()
	agent := m.job.sessions[rows[cursor].id]
	key := msg.String()
	if by, moves := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "home": -len(rows), "g": -len(rows), "end": len(rows), "G": len(rows)}[key]; moves {
		m.moveInFleet(by)
		return true
	}
	switch key {
	case "esc", "q":
		m.fleet.shown = false
	case "enter":
		m.openFromFleet(agent)
	case "f":
		m.fleet.filter = (m.fleet.filter + 1) % filters
	case "/":
		m.findAgent()
	case "d":
		m.showDiff(agent)
	case "s":
		m.steer(agent)
	case "x":
		m.confirm("Cancel this agent?", agent.GetTitle()+"\n\nIts subagents stop too. Unmerged work is kept.", "Cancel it", func() { m.cancel(agent.GetId(), nil) })
	case "r":
		m.sendBack(agent)
	default:
		return false
	}
	return true
}

func (m *model) openFromFleet(agent *coveyv1.Session) {
	m.fleet.selected = agent.GetId()
	if m.fleet.shown, m.fleet.cameFrom = false, true; agent.GetId() != m.job.viewedID {
		m.open(agent)
	}
	if asks := agent.GetAsks(); len(asks) > 0 && !m.asking.answered[asks[0].GetId()] {
		m.showAsk(asks[0])
	}
}

func (m *model) findAgent() {
	var items []item
	for _, b := range m.tree() {
		agent := m.job.sessions[b.id]
		items = append(items, item{label: agent.GetTitle(), note: agent.GetAgent(), pick: func() { m.fleet.selected, m.fleet.filter = b.id, everyone }})
	}
	m.dialog = (&picker{title: "Find an agent", items: items}).searchable()
}

func (m *model) steer(agent *coveyv1.Session) {
	if !sdk.Open(agent) {
		m.say("It has ended. r has its parent resume it.")
		return
	}
	m.dialog = newField("Steer "+agent.GetTitle(), "It reads this before its next step.", "", func(text string) {
		request(m, func(ctx context.Context, api API) (*coveyv1.PromptResponse, error) {
			return api.Prompt(ctx, &coveyv1.PromptRequest{SessionId: agent.GetId(), Text: text, SteerOnly: true, RequestId: rand.Text()})
		}, func(*coveyv1.PromptResponse) { m.say("Sent to %s.", agent.GetTitle()) })
	})
}

// sendBack drafts the prompt that has an ended subagent resumed. Only its parent can do that, and
// resuming is also how a conflict is settled: the subagent finds the markers in its own view.
func (m *model) sendBack(agent *coveyv1.Session) {
	if sdk.Open(agent) || agent.GetParentId() == "" {
		m.say("Only a subagent that has ended can be resumed.")
		return
	}
	goal := "finish its work"
	if chat.Unmerged(m.mergeOf(agent)) {
		goal = "resolve its conflict, keeping what both sides meant"
	}
	if parent := m.job.sessions[agent.GetParentId()]; parent.GetId() != m.job.rootID {
		agent, goal = parent, fmt.Sprintf("resume its own task %s to %s", agent.GetId(), goal)
	}
	m.showRoot()
	m.composer.set(strings.TrimSpace(fmt.Sprintf("Resume the task with task_id %s and have it %s.\n%s", agent.GetId(), goal, m.composer.draft().text)))
}

func (m *model) childrenOf(id string) (ids []string) {
	for _, b := range m.tree() {
		if m.job.sessions[b.id].GetParentId() == id {
			ids = append(ids, b.id)
		}
	}
	return ids
}

func (m *model) openChild() {
	if children := m.childrenOf(m.job.viewedID); len(children) > 0 {
		m.fleet.cameFrom = false
		m.open(m.job.sessions[children[0]])
	} else {
		m.say("This agent has no subagents.")
	}
}

func (m *model) openSibling(step int) {
	if siblings := m.childrenOf(m.viewed().GetParentId()); m.inChild() && len(siblings) > 1 {
		m.fleet.selected = next(siblings, m.job.viewedID, step)
		m.open(m.job.sessions[m.fleet.selected])
	}
}

func (m *model) openParent(string) { m.open(m.job.sessions[m.viewed().GetParentId()]) }

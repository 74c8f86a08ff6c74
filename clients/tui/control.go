package tui

import (
	"context"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (m *model) newSession() {
	if sdk.Open(m.root()) {
		m.say("That job goes on: /sessions leads back to it.")
	}
	m.leave()
	m.moveTo(m.Dir)
}

func (m *model) scroll(lines int) {
	if m.fleet.shown {
		m.moveInFleet(lines)
	} else if m.job.log != nil {
		m.job.log.Scroll(lines)
	}
}

func (m *model) clearOrQuit() {
	if m.typing() && m.composer.area.Value() != "" {
		m.composer.clear()
	} else {
		m.quit()
	}
}

func (m *model) quit() {
	leave := func() { m.do(tea.Quit) }
	if !sdk.Open(m.root()) {
		leave()
		return
	}
	m.dialog = &picker{title: "The job is still running", items: []item{
		{label: "Leave it running", detail: "`covey -c` comes back to it", pick: leave},
		{label: "Cancel it and quit", pick: func() { m.cancel(m.job.rootID, leave) }},
		{label: "Stay", pick: func() {}},
	}}
}

// interrupt leads out of a subagent, and otherwise stops the turn: at once, unless subagents would stop with it.
func (m *model) interrupt() {
	id := m.job.rootID
	switch working := m.headcount().open; {
	case m.inChild():
		m.openParent("")
		m.fleet.shown = m.fleet.cameFrom && !m.inChild()
	case working > 0:
		m.confirm("Interrupt the job?", "This also stops "+display.Plural(working, "subagent")+". Unmerged work is kept.", "Interrupt", func() { m.cancel(id, nil) })
	case sdk.Open(m.root()):
		m.cancel(id, nil)
	case m.job.log != nil:
		m.job.log.Follow()
	}
}

func (m *model) cancel(id string, then func()) {
	request(m, func(ctx context.Context, api API) (*coveyv1.CancelResponse, error) {
		return api.Cancel(ctx, &coveyv1.CancelRequest{SessionId: id})
	}, func(*coveyv1.CancelResponse) {
		if then != nil {
			then()
		}
	})
}

// undo takes back everything from a prompt on, or the last one for 0, and offers its text again.
func (m *model) undo(seq int64) {
	id := m.job.rootID
	request(m, func(ctx context.Context, api API) (*coveyv1.UndoResponse, error) {
		return api.Undo(ctx, &coveyv1.UndoRequest{SessionId: id, ToSeq: seq})
	}, func(undone *coveyv1.UndoResponse) {
		m.composer.offer(undone.GetPrompt())
		m.say("Undone%s. /redo brings it back.", changed(undone.GetChanges()))
		if lost := undone.GetUnsavedPaths(); len(lost) > 0 {
			m.fail(fmt.Errorf("undone, but no snapshot holds %s: %s", display.Plural(len(lost), "file"), strings.Join(lost, ", ")))
		}
	})
}

func (m *model) redo() {
	id := m.job.rootID
	request(m, func(ctx context.Context, api API) (*coveyv1.RedoResponse, error) {
		return api.Redo(ctx, &coveyv1.RedoRequest{SessionId: id})
	}, func(redone *coveyv1.RedoResponse) {
		m.composer.offer("")
		m.say("Redone%s.", changed(redone.GetChanges()))
	})
}

func changed(changes []*coveyv1.FileChange) string {
	const named = 4
	var paths []string
	for _, change := range changes[:min(named, len(changes))] {
		paths = append(paths, string(change.GetPath()))
	}
	switch {
	case len(changes) == 0:
		return ""
	case len(changes) > named:
		return fmt.Sprintf(" in %s and %d more", strings.Join(paths, ", "), len(changes)-named)
	}
	return " in " + strings.Join(paths, ", ")
}

// fork copies the conversation before a prompt, or all of it for 0.
func (m *model) fork(seq int64, prompt string) {
	id := m.job.rootID
	request(m, func(ctx context.Context, api API) (*coveyv1.ForkSessionResponse, error) {
		return api.ForkSession(ctx, &coveyv1.ForkSessionRequest{SessionId: id, BeforeSeq: seq})
	}, func(forked *coveyv1.ForkSessionResponse) {
		m.open(forked.GetSession())
		m.composer.offer(prompt)
		m.say("This is the copy. The files are as they were.")
	})
}

func (m *model) compact() {
	id := m.job.rootID
	request(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (*coveyv1.CompactResponse, error) {
		return api.Compact(ctx, &coveyv1.CompactRequest{SessionId: id, Caller: caller})
	}), nil)
}

func (m *model) rename(title string) {
	id := m.job.rootID
	if title == "" {
		m.dialog = newField("Rename the session", "", m.root().GetTitle(), m.rename)
		return
	}
	request(m, func(ctx context.Context, api API) (*coveyv1.RenameSessionResponse, error) {
		return api.RenameSession(ctx, &coveyv1.RenameSessionRequest{SessionId: id, Title: title})
	}, nil)
}

func (m *model) copyAnswer() {
	if answer := m.job.log.LastAnswer(); answer != "" {
		m.copy(display.Text(answer))
	} else {
		m.say("There is no answer to copy yet.")
	}
}

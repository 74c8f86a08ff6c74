package tui

import (
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const toastRows = 4

func ordinal(index, count int) string { return fmt.Sprintf("%d of %d", index+1, count) }

func (m *model) agentColor() color.Color {
	t, name := m.style.Theme, m.agent()
	if m.inChild() {
		name = m.viewed().GetAgent()
	}
	switch own := t.Color(m.agentNamed(name).GetColor()); {
	case own != nil:
		return own
	case name == "build":
		return t.Color("primary")
	case name == "plan":
		return t.Color("secondary")
	}
	return t.Color("info")
}

// drawActivity is the line above the input: what just happened, or else what the agent is doing.
func (m *model) drawActivity(width int) []string {
	t, session, waiting := m.style.Theme, m.viewed(), len(m.waiting())
	note := func(text string, ink paint.Ink) []string {
		lines := paint.Prose(text, ink, width-2)
		return paint.Indent(lines[:min(len(lines), toastRows)], " ", " ")
	}
	left, right := "", ""
	switch {
	case m.now().Before(m.leaderUntil):
		var spans []paint.Span
		for pair := range slices.Chunk(m.keys.afterLeader(), 2) {
			spans = append(spans, paint.Span{Text: paint.Line(pair[0]) + "\u00a0"}, paint.Span{Text: pair[1] + "  ", Ink: t.Muted})
		}
		return paint.Indent(paint.Wrap(spans, width-2), " ", " ")
	case m.toast.failed:
		return note("✗ "+m.toast.text, t.Bad)
	case m.now().Before(m.toast.until):
		return note(m.toast.text, t.Info)
	case errors.Is(m.job.lost, sdk.ErrStopped):
		return note("coveyd was stopped. Covey reconnects when it runs again, and your next prompt starts it.", t.Warn)
	case m.job.lost != nil:
		return note("Not connected: "+status.Convert(m.job.lost).Message(), t.Warn)
	case m.asking.ask != nil:
		return nil
	case waiting > 0:
		left, right = t.Warn.Paint("? "+display.Plural(waiting, "ask")+" waiting"), hints(t, cmp.Or(m.keys.label("ask_answer"), "/asks"), "answer")
	case session.GetStatus() == coveyv1.Status_STATUS_PARKED:
		return note("‖ Parked: "+session.GetActivity(), t.Warn)
	case sdk.Open(session):
		left = t.Accent.Paint(m.spinner()) + " " + paint.Line(doing(session)) + "  " + t.Muted.Paint(m.elapsed(session))
		if !m.inChild() && !m.fleet.shown {
			right = hints(t, m.keys.label("session_interrupt"), "interrupt")
		}
	case m.sending:
		left = t.Accent.Paint(m.spinner()) + " Sending"
	}
	if counts := m.headcount(); counts.open+counts.unmerged > 0 && !m.fleet.shown && waiting == 0 {
		right = strings.TrimSpace(hints(t, m.keys.label("session_fleet"), "fleet") + "  " + right)
	}
	if m.job.log != nil && !m.job.log.Following() && !m.fleet.shown && waiting == 0 {
		right = hints(t, m.keys.label("messages_last"), "latest ↓")
	}
	return []string{" " + paint.Spread(left, right, width-2)}
}

func doing(session *coveyv1.Session) string {
	switch activity := session.GetActivity(); {
	case activity == "stopping", activity == "compacting":
		return strings.ToUpper(activity[:1]) + activity[1:]
	case session.GetStatus() == coveyv1.Status_STATUS_WAITING_FOR_SUBAGENTS:
		return "Waiting for subagents, " + activity
	}
	for _, todo := range session.GetTodos() {
		if todo.GetStatus() == "in_progress" {
			return todo.GetContent()
		}
	}
	if session.GetStatus() == coveyv1.Status_STATUS_THINKING {
		return "Thinking"
	}
	return "Working"
}

// drawStatus is the last line: agent, model, context, cost and sandbox.
func (m *model) drawStatus(width int) string {
	t, session := m.style.Theme, m.viewed()
	agent, model, variant := m.agent(), m.model(), m.variant
	if m.inChild() {
		agent, model, variant = session.GetAgent(), session.GetModel(), session.GetVariant()
	}
	left := paint.Foreground(m.agentColor()).With(paint.Bold).Paint(paint.Line(agent)) + "  " + t.Muted.Paint(paint.Line(model+" "+variant))
	if m.needsKey() {
		left += t.Warn.Paint("no model: /connect")
	}
	var facts []string
	if used, limit := session.GetContextTokens(), session.GetContextLimit(); limit > 0 {
		ink := t.Muted
		if used*5 >= limit*4 {
			ink = t.Warn
		}
		facts = append(facts, ink.Paint(fmt.Sprintf("context %s (%d%%)", display.Count(used), used*100/limit)))
	} else if session.GetSteps() > 0 {
		facts = append(facts, t.Muted.Paint("context "+display.Count(used)))
	}
	if usage := m.usage(); usage.GetUnpriced() && usage.GetCost() == 0 {
		facts = append(facts, t.Muted.Paint("cost unknown"))
	} else if session != nil {
		facts = append(facts, t.Muted.Paint(display.Cost(usage)))
	}
	if m.Auto {
		facts = append(facts, t.Warn.Paint("auto"))
	}
	if description := m.project.description; description.GetUnconfined() != "" {
		facts = append(facts, t.Warn.Paint("no sandbox"))
	} else if description != nil {
		facts = append(facts, t.Muted.Paint("sandboxed"))
	}
	if key := m.keys.label("command_list"); session == nil || width >= 110 {
		facts = append(facts, hints(t, key, "commands"))
	}
	return " " + paint.Spread(left, strings.Join(facts, t.Faint.Paint(" · ")), width-2)
}

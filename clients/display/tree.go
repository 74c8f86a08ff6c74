package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Tone is a colour, as the parameter of an SGR sequence.
type Tone string

// The tones in use.
const (
	Plain  Tone = ""
	Dim    Tone = "2"
	Red    Tone = "31"
	Yellow Tone = "33"
)

// Row is one safe line of a drawing.
type Row struct {
	Text string
	Tone Tone
}

// Tree draws a job's agents in at most height rows of width cells. When not all fit, those that need
// the user come first, then those at work, and a last row counts the rest.
func Tree(job *sdk.Job, now time.Time, width, height int) []Row {
	t := tree{now: now, width: width, children: map[string][]*coveyv1.Session{}}
	top := job.Sessions[job.ID]
	agents := subagentsOfTurn(job)
	var left []*coveyv1.Session
	if len(agents)+1 > height {
		agents, left = pick(job, agents, height-2)
	}
	for _, agent := range agents {
		t.children[agent.GetParentId()] = append(t.children[agent.GetParentId()], agent)
	}
	t.add(top, "", "")
	if len(left) > 0 && height > 1 {
		t.rows = append(t.rows, Row{Cut(summarise(left), width), Dim})
	}
	return t.rows
}

// subagentsOfTurn lists the watched session's descendants that have worked in its latest turn.
func subagentsOfTurn(job *sdk.Job) []*coveyv1.Session {
	began := job.Sessions[job.ID].GetTurnStarted().AsTime()
	var current []*coveyv1.Session
	for _, session := range job.Sessions {
		if sdk.Open(session) || !session.GetUpdated().AsTime().Before(began) {
			current = append(current, session)
		}
	}
	return sdk.Descendants(current, job.ID)
}

// pick chooses the room most urgent agents, each with the ancestors that lead to it.
func pick(job *sdk.Job, agents []*coveyv1.Session, room int) (shown, left []*coveyv1.Session) {
	slices.SortFunc(agents, func(a, b *coveyv1.Session) int { return cmp.Or(urgency(b)-urgency(a), sdk.ByAge(a, b)) })
	chosen := map[string]bool{job.ID: true}
	for _, agent := range agents {
		var path []*coveyv1.Session
		for s := agent; !chosen[s.GetId()]; s = job.Sessions[s.GetParentId()] {
			path = append(path, s)
		}
		if len(shown)+len(path) <= room {
			for _, s := range path {
				chosen[s.GetId()] = true
			}
			shown = append(shown, path...)
		}
	}
	return shown, slices.DeleteFunc(agents, func(s *coveyv1.Session) bool { return chosen[s.GetId()] })
}

func urgency(session *coveyv1.Session) int {
	switch session.GetStatus() {
	case coveyv1.Status_STATUS_WAITING_FOR_USER, coveyv1.Status_STATUS_PARKED:
		return 4
	case coveyv1.Status_STATUS_FAILED:
		return 2
	case coveyv1.Status_STATUS_QUEUED:
		return 1
	case coveyv1.Status_STATUS_IDLE:
		return 0
	}
	return 3
}

func summarise(left []*coveyv1.Session) string {
	var counts [5]int
	for _, session := range left {
		counts[urgency(session)]++
	}
	var parts []string
	for i, name := range slices.Backward([]string{"ended", "queued", "failed", "working", "waiting"}) {
		if counts[i] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[i], name))
		}
	}
	return fmt.Sprintf("… %d more: %s", len(left), strings.Join(parts, ", "))
}

type tree struct {
	now      time.Time
	width    int
	children map[string][]*coveyv1.Session
	rows     []Row
}

func (t *tree) add(session *coveyv1.Session, branch, indent string) {
	t.rows = append(t.rows, t.row(session, branch))
	children := t.children[session.GetId()]
	slices.SortFunc(children, sdk.ByAge)
	for i, child := range children {
		if i < len(children)-1 {
			t.add(child, indent+"├ ", indent+"│ ")
		} else {
			t.add(child, indent+"└ ", indent+"  ")
		}
	}
}

func (t *tree) row(session *coveyv1.Session, branch string) Row {
	doing, until := State(session), session.GetUpdated().AsTime()
	if sdk.Open(session) {
		doing, until = cmp.Or(session.GetActivity(), doing), t.now
	}
	var took time.Duration
	if session.GetTurnStarted() != nil {
		took = until.Sub(session.GetTurnStarted().AsTime())
	}
	figures := fmt.Sprintf(" %5s tok %6s", Count(tally.Tokens(session.GetUsage())), Duration(took))
	if t.width < 40 {
		figures = ""
	}
	room := t.width - len(figures)
	name := branch + Line(session.GetAgent()+" "+session.GetTitle())
	text := Pad(Cut(name, room/2-1), room/2) + Line(doing)
	tones := [...]Tone{Dim, Dim, Red, Plain, Yellow}
	return Row{Pad(Cut(text, room), room) + figures, tones[urgency(session)]}
}

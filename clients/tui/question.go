package tui

import (
	"fmt"
	"slices"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// question is the one of the shown ask that is being answered.
func (m *model) question() *coveyv1.Question {
	questions := m.asking.ask.GetQuestions()
	return questions[min(len(m.asking.selections), len(questions)-1)]
}

// options lists the choices for the current question.
func (m *model) options() (items []item) {
	a, question := &m.asking, m.question()
	for i, option := range question.GetOptions() {
		label := option.GetLabel()
		choice := item{note: fmt.Sprint(i + 1), label: label, detail: option.GetDescription(), pick: func() { m.choose(label) }}
		if at := slices.Index(a.ticked, label); at >= 0 {
			choice.label, choice.pick = "[x] "+label, func() { a.ticked = slices.Delete(a.ticked, at, at+1) }
		} else if question.GetMultiple() {
			choice.label, choice.pick = "[ ] "+label, func() { a.ticked = append(a.ticked, label) }
		}
		items = append(items, choice)
	}
	if len(a.ticked) > 0 {
		items = append(items, item{note: "d", label: "Done", pick: func() { m.choose(a.ticked...) }})
	}
	id := a.ask.GetId()
	return append(items, item{note: "t", label: "Type an answer", pick: func() {
		m.dialog = newField("Your answer", question.GetQuestion(), "", func(words string) {
			if a.ask.GetId() == id {
				m.choose(append(a.ticked, words)...)
			}
		})
	}}, item{note: "n", label: "Decline to answer", pick: func() { m.answerer()(&coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_REFUSE}) }})
}

// choose answers the current question, and the ask with its last one.
func (m *model) choose(values ...string) {
	a := &m.asking
	a.selections, a.ticked, a.cursor = append(a.selections, &coveyv1.Selection{Values: values}), nil, 0
	if len(a.selections) == len(a.ask.GetQuestions()) {
		m.answerer()(&coveyv1.Answer{Verdict: coveyv1.Verdict_VERDICT_ONCE, Selections: a.selections})
	}
}

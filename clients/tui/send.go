package tui

import (
	"context"
	"crypto/rand"
	"maps"
	"strings"

	"github.com/covey-dev/covey/clients/command"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/mention"
	"github.com/covey-dev/covey/clients/tui/prefs"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// submit does what the input says: a slash command, a shell command or a prompt.
func (m *model) submit(queued bool) {
	d := m.composer.draft()
	d.queued = queued
	word := strings.Fields(d.typed + " .")[0]
	name, slashed := strings.CutPrefix(word, "/")
	switch a := findCommand(m.commands(), name); {
	case slashed && a != nil && a.run != nil:
		m.composer.clear()
		a.start(m, strings.TrimSpace(strings.TrimPrefix(d.text, word)))
	case a == nil && command.Mistyped(word) != nil:
		m.fail(command.Mistyped(word))
	case d.text == "" || d.text == "!" || m.sending:
	case m.needsKey():
		m.Prompt = d.text
		m.connectProvider()
	default:
		m.remember(func(memory *prefs.Memory) { memory.Typed(d.text) })
		m.composer.clear()
		if slashed && a != nil {
			d.command, d.text = name, strings.TrimSpace(strings.TrimPrefix(d.text, word))
		}
		m.send(d, nil)
	}
}

// send sends a draft to the agent in view. answers holds what the user has said of guarded files.
func (m *model) send(d draft, answers mention.Answers) {
	prompt := &coveyv1.PromptRequest{SessionId: m.job.viewedID, Text: d.text, Queued: d.queued, SteerOnly: m.inChild(), RequestId: rand.Text()}
	if !m.inChild() {
		prompt.Agent, prompt.Model, prompt.Variant = m.Agent, m.model(), m.variant
		if !sdk.Open(m.root()) {
			prompt.Policy = &coveyv1.AskPolicy{Wait: true, Auto: m.Auto}
		}
	}
	prompt.Attachments = d.attachments
	typed := command.Draft{
		Typed: d.typed, Command: d.command, Agent: m.agent(), Agents: m.project.description.GetAgents(), Answers: answers, Remote: m.Remote, Env: m.Env,
	}
	rootID := m.job.rootID
	m.sending, m.toast = true, toast{}
	try(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (*coveyv1.SendResponse, error) {
		prompt.Caller = caller
		return command.Send(ctx, api, typed, prompt)
	}), func(sent *coveyv1.SendResponse, err error) {
		m.sending = false
		switch {
		case err != nil:
			m.fail(err)
			m.takeBack(d)
		case sent.GetGuard() != "":
			m.askToAttach(d, sent, answers)
		case rootID != m.job.rootID:
		case rootID == "":
			m.open(sent.GetSession())
		default:
			if m.job.log.Follow(); m.job.lost != nil {
				m.follow()
			}
		}
		if sent.GetSession() != nil && len(sent.GetNotes()) > 0 {
			m.say("Sent; %s.", strings.Join(sent.GetNotes(), "; "))
		}
	})
}

// takeBack returns an unsent draft to the input, before anything typed since.
func (m *model) takeBack(d draft) {
	m.composer.area.SetValue(strings.TrimSpace(d.typed + "\n" + m.composer.area.Value()))
}

func (m *model) askToAttach(d draft, held *coveyv1.SendResponse, earlier mention.Answers) {
	answer := func(accepted string) func() {
		return func() {
			answers := mention.Answers{}
			maps.Copy(answers, earlier)
			answers[held.GetGuarded()] = accepted
			m.send(d, answers)
		}
	}
	m.dialog = &picker{
		title: "Send " + held.GetGuarded() + " to the model?", intro: held.GetGuard() + ".", cancel: func() { m.takeBack(d) },
		items: []item{{label: "Send the prompt without it", pick: answer("")}, {label: "Attach it", pick: answer(held.GetGuard())}},
	}
}

package tui

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/covey-dev/covey/clients/command"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/mention"
	"github.com/covey-dev/covey/clients/tui/prefs"
	"github.com/covey-dev/covey/internal/config"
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
	case slashed && a == nil && !strings.Contains(name, "/"): // A prompt may begin with a path.
		m.fail(fmt.Errorf("there is no command %s; / lists them", word))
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
	mentions := slices.DeleteFunc(mention.Find(d.typed), func(found mention.Mention) bool {
		isAgent := m.agentNamed(found.Path).GetSubagent()
		if isAgent {
			prompt.Text += fmt.Sprintf("\n\nGive this to the %s subagent.", found.Path)
		}
		// A saved command attaches its own. A server's gateway has no files, so there the agent reads them.
		return isAgent || d.command != "" || m.Remote
	})
	type result struct {
		session *coveyv1.Session
		notes   []string
		mention.Attached
	}
	agent, rootID, env := m.agent(), m.job.rootID, m.Env
	m.sending, m.toast = true, toast{}
	try(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (r result, err error) {
		if strings.HasPrefix(d.typed, "!") {
			prompt.Text = d.text[1:]
			ran, err := api.Shell(ctx, &coveyv1.ShellRequest{Prompt: prompt, Caller: caller})
			return result{session: ran.GetSession()}, err
		}
		if r.Attached, err = mention.Attach(ctx, api, caller, agent, mentions, answers); err != nil || r.Guard != "" {
			return r, err
		}
		prompt.Caller, prompt.Attachments = caller, slices.Concat(d.attachments, r.Files)
		if d.command != "" {
			if r.notes, err = expand(ctx, api, env, d, prompt); err != nil {
				return r, err
			}
		}
		prompted, err := api.Prompt(ctx, prompt)
		r.session = prompted.GetSession()
		return r, err
	}), func(r result, err error) {
		m.sending = false
		switch {
		case err != nil:
			m.fail(err)
			m.takeBack(d)
		case r.Guard != "":
			m.askToAttach(d, r.Attached, answers)
		case rootID != m.job.rootID:
		case rootID == "":
			m.open(r.session)
		default:
			if m.job.log.Follow(); m.job.lost != nil {
				m.follow()
			}
		}
		if len(r.Missing) > 0 {
			r.notes = append(r.notes, "nothing attached for "+strings.Join(r.Missing, ", ")+": no such file")
		}
		if r.session != nil && len(r.notes) > 0 {
			m.say("Sent; %s.", strings.Join(r.notes, "; "))
		}
	})
}

// expand fills in a prompt from a saved command.
func expand(ctx context.Context, api API, env config.Env, d draft, prompt *coveyv1.PromptRequest) (notes []string, _ error) {
	cfg, err := config.Load(prompt.GetCaller().GetDirectory(), env)
	if err != nil {
		return nil, err
	}
	return command.Expand(ctx, api, cfg, env, d.command, d.text, prompt)
}

// takeBack returns an unsent draft to the input, before anything typed since.
func (m *model) takeBack(d draft) {
	m.composer.area.SetValue(strings.TrimSpace(d.typed + "\n" + m.composer.area.Value()))
}

func (m *model) askToAttach(d draft, attached mention.Attached, earlier mention.Answers) {
	answer := func(accepted string) func() {
		return func() {
			answers := mention.Answers{}
			maps.Copy(answers, earlier)
			answers[attached.Guarded] = accepted
			m.send(d, answers)
		}
	}
	m.dialog = &picker{
		title: "Send " + attached.Guarded + " to the model?", intro: attached.Guard + ".", cancel: func() { m.takeBack(d) },
		items: []item{{label: "Send the prompt without it", pick: answer("")}, {label: "Attach it", pick: answer(attached.Guard)}},
	}
}

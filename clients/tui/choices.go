package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/paint"
	"github.com/covey-dev/covey/clients/tui/prefs"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const listedSessions = 2000

func (m *model) pickCommand() {
	var items []item
	for _, a := range m.commands() {
		if !a.needsSession || m.root() != nil {
			items = append(items, m.item(a))
		}
	}
	m.dialog = (&picker{title: "Commands", items: items}).searchable()
}

func (m *model) pickSession() {
	dir := m.project.dir
	request(m, func(ctx context.Context, api API) (*coveyv1.ListSessionsResponse, error) {
		project, _, err := config.FindProject(dir)
		if err != nil {
			return nil, err
		}
		return api.ListSessions(ctx, &coveyv1.ListSessionsRequest{Project: project, Limit: listedSessions})
	}, func(list *coveyv1.ListSessionsResponse) {
		var items []item
		for _, session := range list.GetSessions() {
			title := cmp.Or(session.GetTitle(), session.GetId())
			note := ago(m.now().Sub(session.GetUpdated().AsTime()))
			if sdk.Open(session) {
				note = "● " + display.State(session)
			}
			items = append(items, item{
				label: title, note: note, lively: sdk.Open(session), current: session.GetId() == m.job.rootID,
				pick: func() {
					m.Agent, m.Model = "", ""
					m.attach(session)
				},
				remove: func() {
					m.confirm("Delete this session?", title+"\n\nIts subagents' unmerged work goes with it.", "Delete", func() { m.deleteSession(session.GetId()) })
				},
			})
		}
		m.dialog = (&picker{title: "Sessions", items: items}).searchable()
	})
}

// ago gives an age in its largest unit.
func ago(age time.Duration) string {
	written := display.Duration(age)
	return written[:strings.IndexAny(written, "smhd")+1] + " ago"
}

func (m *model) deleteSession(id string) {
	request(m, func(ctx context.Context, api API) (*coveyv1.DeleteSessionResponse, error) {
		return api.DeleteSession(ctx, &coveyv1.DeleteSessionRequest{SessionId: id})
	}, func(*coveyv1.DeleteSessionResponse) {
		if id == m.job.rootID {
			m.leave()
		}
		m.pickSession()
	})
}

// pickPrompt is the timeline: the user's prompts, the latest first.
func (m *model) pickPrompt() {
	root := m.root()
	request(m, func(ctx context.Context, api API) ([]*coveyv1.Event, error) {
		return eventsBetween(ctx, api, root.GetId(), 0, root.GetLastSeq(), func(event *coveyv1.Event) bool {
			return event.GetPrompted() != nil && !sdk.Undone(root, event.GetSeq())
		})
	}, func(prompts []*coveyv1.Event) {
		if root.GetId() != m.job.rootID {
			return
		}
		var items []item
		for _, event := range slices.Backward(prompts) {
			seq, text := event.GetSeq(), event.GetPrompted().GetText()
			items = append(items, item{label: paint.Line(text), note: event.GetTime().AsTime().In(m.now().Location()).Format("Jan 2 15:04"), pick: func() {
				m.dialog = &picker{title: text, items: []item{
					{label: "Go there", pick: func() {
						m.showRoot()
						m.job.log.Show(seq)
					}},
					{label: "Undo from there", detail: "files and conversation", pick: func() { m.undo(seq) }},
					{label: "Fork before it", detail: "a new session; files stay", pick: func() { m.fork(seq, text) }},
					{label: "Copy it", pick: func() { m.copy(display.Text(text)) }},
				}}
			}})
		}
		m.dialog = (&picker{title: "Timeline", items: items}).searchable()
	})
}

func (m *model) pickModel(query string) {
	if m.needsKey() {
		m.connectProvider()
		return
	}
	models, current := slices.Clone(m.project.models.GetModels()), m.model()
	rank := func(model *coveyv1.Model) uint { return uint(slices.Index(m.memory.Models, model.GetId())) } // Those never chosen come last.
	slices.SortStableFunc(models, func(a, b *coveyv1.Model) int { return cmp.Compare(rank(a), rank(b)) })
	var items []item
	for _, model := range models {
		var facts []string
		if model.InputPrice != nil && model.OutputPrice != nil {
			facts = append(facts, fmt.Sprintf("$%.3g / $%.3g", model.GetInputPrice(), model.GetOutputPrice()))
		}
		if model.GetContextLimit() > 0 {
			facts = append(facts, fmt.Sprintf("%5s", display.Count(model.GetContextLimit())))
		}
		items = append(items, item{label: model.GetId(), note: strings.Join(facts, "  "), current: model.GetId() == current, pick: func() {
			m.Model, m.variant = model.GetId(), ""
			m.remember(func(memory *prefs.Memory) {
				if current != "" { // It may be a default that was never chosen, and f2 must lead back to it.
					memory.Chose(current)
				}
				memory.Chose(model.GetId())
			})
			m.begin()
		}})
	}
	p := (&picker{title: "Models", items: items}).searchable()
	p.search(tea.PasteMsg{Content: query})
	p.cursor = max(0, slices.IndexFunc(p.items, func(i item) bool { return i.current }))
	m.dialog = p
}

func (m *model) cycleModel() {
	recent := slices.DeleteFunc(slices.Clone(m.memory.Models), func(id string) bool { return m.modelNamed(id) == nil })
	if len(recent) == 0 {
		m.pickModel("")
		return
	}
	m.Model, m.variant = next(recent, m.model(), 1), ""
}

// variants lists the model's. A session cannot go back to having none, so that is offered only before it has one.
func (m *model) variants() []string {
	variants := m.modelNamed(m.model()).GetVariants()
	if len(variants) == 0 {
		m.say("This model has no variants.")
	} else if root := m.root(); root.GetVariant() == "" || root.GetModel() != m.model() {
		return append([]string{""}, variants...)
	}
	return variants
}

func (m *model) cycleVariant() {
	if variants := m.variants(); len(variants) > 0 {
		m.variant = next(variants, m.variant, 1)
	}
}

func (m *model) pickVariant() {
	var items []item
	for _, name := range m.variants() {
		items = append(items, item{label: cmp.Or(name, "default"), current: name == m.variant, pick: func() { m.variant = name }})
	}
	if len(items) > 0 {
		m.dialog = &picker{title: "Variants", items: items}
	}
}

func (m *model) primaryAgents() (names []string) {
	for _, agent := range m.project.description.GetAgents() {
		if agent.GetPrimary() {
			names = append(names, agent.GetName())
		}
	}
	return names
}

func (m *model) cycleAgent(step int) {
	if names := m.primaryAgents(); len(names) > 0 && m.typing() && !m.inChild() {
		m.Agent = next(names, m.agent(), step)
	}
}

func (m *model) pickAgent() {
	var items []item
	for _, name := range m.primaryAgents() {
		items = append(items, item{label: name, detail: m.agentNamed(name).GetDescription(), current: name == m.agent(), pick: func() { m.Agent = name }})
	}
	m.dialog = (&picker{title: "Agents", items: items}).searchable()
}

func (m *model) pickTheme() {
	wear := func(name string) func() {
		return func() {
			m.themeName = name
			m.restyle()
		}
	}
	var items []item
	for _, name := range paint.Themes() {
		items = append(items, item{label: name, current: name == m.style.Theme.Name, hover: wear(name), pick: func() {
			wear(name)()
			m.remember(func(memory *prefs.Memory) { memory.Theme, memory.ThemeOver = name, m.settings.Theme })
		}})
	}
	m.dialog = (&picker{title: "Themes", items: items, cancel: wear(m.themeName)}).searchable()
}

package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/clients/command"
	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/auth"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// project is what is known of the folder that the open session works in.
type project struct {
	dir string
	// These three are nil until they have been loaded.
	config      *config.Config
	description *coveyv1.DescribeProjectResponse
	models      *coveyv1.ListModelsResponse
	// prompts are those of its MCP servers.
	prompts []command.Entry
	// The user is asked about trust once, and led to a provider once.
	askedTrust, askedKey bool
}

// caller reads the configuration afresh, so that each request has the files as they are now. The
// function that it returns may be called in the background.
func (m *model) caller() func() (*coveyv1.Caller, error) {
	dir, env := m.project.dir, m.Env
	return func() (*coveyv1.Caller, error) {
		cfg, err := config.Load(dir, env)
		if err != nil {
			return nil, err
		}
		return sdk.NewCaller(dir, env, cfg)
	}
}

// withCaller adapts work that needs a caller to try and request.
func withCaller[T any](m *model, work func(context.Context, API, *coveyv1.Caller) (T, error)) func(context.Context, API) (T, error) {
	load := m.caller()
	return func(ctx context.Context, api API) (none T, _ error) {
		caller, err := load()
		if err != nil {
			return none, err
		}
		return work(ctx, api, caller)
	}
}

// loadProject learns the folder's settings, agents and models, and then leads through whatever a
// first answer still needs.
func (m *model) loadProject(then ...func()) {
	dir := m.project.dir
	cfg, err := config.Load(dir, m.Env)
	if m.fail(err); err != nil {
		return
	}
	if m.project.config == nil && len(cfg.Warnings) > 0 && len(cfg.Withheld) == 0 {
		m.say("The configuration has %s: see /status.", display.Plural(len(cfg.Warnings), "warning"))
	}
	m.project.config = cfg
	if len(cfg.Withheld) > 0 && !m.project.askedTrust {
		m.offerTrust()
		return
	}
	request(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (p project, err error) {
		if p.description, err = api.DescribeProject(ctx, &coveyv1.DescribeProjectRequest{Caller: caller}); err == nil {
			p.models, err = api.ListModels(ctx, &coveyv1.ListModelsRequest{Caller: caller})
		}
		return p, err
	}), func(loaded project) {
		if dir != m.project.dir {
			return
		}
		m.project.description, m.project.models = loaded.description, loaded.models
		m.loadPrompts()
		for _, next := range then {
			next()
		}
		m.begin()
	})
}

// loadPrompts also starts the MCP servers, so that the first prompt need not wait for them.
func (m *model) loadPrompts() {
	if dir := m.project.dir; m.hasMCP() {
		request(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (*coveyv1.ListMcpServersResponse, error) {
			return api.ListMcpServers(ctx, &coveyv1.ListMcpServersRequest{Caller: caller, Wait: true})
		}), func(list *coveyv1.ListMcpServersResponse) {
			if dir == m.project.dir {
				m.project.prompts = command.Prompts(list.GetServers())
			}
		})
	}
}

func (m *model) begin() {
	switch {
	case m.dialog != nil:
	case m.needsKey() && !m.project.askedKey:
		m.project.askedKey = true
		m.connectProvider()
	case m.Prompt != "" && !m.needsKey():
		m.Prompt = ""
		m.submit(false)
	}
}

func (m *model) needsKey() bool {
	return m.project.models != nil && len(m.project.models.GetModels()) == 0
}

// offerTrust reads the files anew, since an agent may have changed what the user is about to trust.
func (m *model) offerTrust() {
	dir := m.project.dir
	cfg, err := config.Load(dir, m.Env)
	if m.fail(err); err != nil {
		return
	} else if len(cfg.Withheld) == 0 {
		m.say("Nothing in this project waits for trust.")
		return
	}
	m.project.askedTrust = true
	const listed = 6
	intro := "Its own configuration would start programs, loosen rules, read secrets or redirect a provider:\n\n" +
		strings.ReplaceAll(strings.Join(cfg.Withheld[:min(listed, len(cfg.Withheld))], "\n"), cfg.Project+"/", "")
	if more := len(cfg.Withheld) - listed; more > 0 {
		intro += fmt.Sprintf("\nand %d more, which `covey trust -n` lists", more)
	}
	without := func() { m.loadProject() }
	m.dialog = &picker{title: "Trust this project?", intro: intro, cancel: without, items: []item{
		{label: "Not now", detail: "work without those settings", pick: without},
		{label: "Trust it", detail: "until one of those files changes", pick: func() {
			_, err := config.Trust(dir, m.Env)
			m.fail(err)
			m.loadProject()
		}},
	}}
}

// connectProvider leads from a provider's name to its key and on to one of its models.
func (m *model) connectProvider() {
	if m.Remote {
		m.fail(errors.New("on a server, its admin sets the providers and their keys"))
		return
	}
	request(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) (*coveyv1.ListModelsResponse, error) {
		return api.ListModels(ctx, &coveyv1.ListModelsRequest{Caller: caller, All: true})
	}), func(all *coveyv1.ListModelsResponse) {
		var names []string
		connected := map[string]string{}
		for _, model := range all.GetModels() {
			name, _, _ := strings.Cut(model.GetId(), "/")
			if names = append(names, name); model.GetAvailable() {
				connected[name] = "connected"
			}
		}
		common := []string{"openrouter", "google", "openai", "anthropic"}
		slices.SortFunc(names, func(a, b string) int {
			return cmp.Or(slices.Index(common, b)-slices.Index(common, a), cmp.Compare(a, b))
		})
		var items []item
		for _, name := range slices.Compact(names) {
			items = append(items, item{label: name, note: connected[name], pick: func() { m.askKey(name) }})
		}
		m.dialog = (&picker{title: "Connect a provider", intro: "Covey needs a model to work with. Whose key do you have?", items: items}).searchable()
	})
}

func (m *model) askKey(provider string) {
	m.dialog = newField("API key for "+provider, "It is saved in "+m.tilde(auth.Path(m.Env))+", which only you can read.", "", func(key string) {
		if err := auth.Save(m.Env, provider, key); err != nil {
			m.fail(err)
			return
		}
		m.loadProject(func() { m.pickModel(provider + "/") })
	}).secret()
}

// agent is the primary agent that the next prompt goes to.
func (m *model) agent() string {
	return cmp.Or(m.Agent, m.root().GetAgent(), m.project.description.GetDefaultAgent(), "build")
}

func (m *model) agentNamed(name string) *coveyv1.Agent {
	for _, agent := range m.project.description.GetAgents() {
		if agent.GetName() == name {
			return agent
		}
	}
	return nil
}

func (m *model) modelNamed(id string) *coveyv1.Model {
	for _, model := range m.project.models.GetModels() {
		if model.GetId() == id {
			return model
		}
	}
	return nil
}

// model is the one that the next prompt uses, or "" if that is not known yet.
func (m *model) model() string {
	own, current := m.agentNamed(m.agent()).GetModel(), m.root().GetModel()
	if m.agent() == m.root().GetAgent() {
		own = ""
	}
	if id := cmp.Or(m.Model, own, current); id != "" || m.project.models == nil {
		return id
	}
	if i := slices.IndexFunc(m.memory.Models, func(id string) bool { return m.modelNamed(id) != nil }); i >= 0 && m.project.config.Model == "" {
		return m.memory.Models[i]
	}
	return m.project.models.GetDefaultModel()
}

func (m *model) tilde(path string) string {
	if rest, ok := strings.CutPrefix(path+"/", m.Env.Home()+"/"); ok && m.Env.Home() != "" {
		return strings.TrimSuffix("~/"+rest, "/")
	}
	return path
}

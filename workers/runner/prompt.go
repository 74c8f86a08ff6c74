package runner

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/workers/tools"
)

// request returns all of a model's request but its messages.
func (s *step) request(ctx context.Context, a *agent.Agent, model *provider.Model) (provider.Request, error) {
	set, release := s.extensions()
	defer release()
	box, offer, err := s.extend(ctx, a, set, s.toolbox(a))
	if err == nil && len(offer.Problems) > 0 && s.isRoot() && !s.state().Turn.Replied {
		err = s.notify(ctx, strings.ToValidUTF8(strings.Join(offer.Problems, "\n"), "\uFFFD"))
	}
	if err != nil {
		return provider.Request{}, err
	}
	request := provider.Request{
		System: s.systemPrompt(a, model), Tools: s.offeredTools(a, model, box),
		Variant: cmp.Or(s.session().GetVariant(), a.Variant), Temperature: a.Temperature, TopP: a.TopP, Options: a.Options,
		CacheKey: s.session().GetRootId() + "-" + a.Name,
	}
	for _, instruction := range offer.Instructions {
		request.System += fmt.Sprintf("\n\n# Notes from the MCP server %s\n%s", instruction.Source, instruction.Text)
	}
	if set != nil {
		s.followEvents(ctx)
		err = s.shapeRequest(ctx, set.Plugins, a, model, &request)
	}
	return request, err
}

// systemPrompt holds nothing that differs between steps or between siblings, so that providers'
// caches hit.
func (s *step) systemPrompt(a *agent.Agent, model *provider.Model) string {
	session := s.session()
	var b strings.Builder
	b.WriteString(a.Prompt)
	if model.Guidance != "" {
		b.WriteString("\n\n" + model.Guidance)
	}
	kind := "a git checkout"
	if !s.job.Config.Git {
		kind = "not a git repository"
	}
	fmt.Fprintf(&b, "\n\n# Environment\nProject: %s (%s)\nWorking directory: %s\nSystem: %s\nThe session began on %s.\n",
		session.GetProject(), kind, session.GetDirectory(), runtime.GOOS, session.GetCreated().AsTime().Format("2006-01-02"))
	b.WriteString("Commands run in a sandbox: outside the project, only /tmp and build caches can be written.")
	for _, instruction := range s.job.Config.Instructions {
		fmt.Fprintf(&b, "\n\n# Instructions from %s\n%s", instruction.Source, instruction.Text)
	}
	// A job from a git URL was configured by a client that never saw the repository.
	ofProject := func(i config.Instruction) bool { return strings.HasPrefix(i.Source, session.GetProject()+"/") }
	if s.FarHost && !slices.ContainsFunc(s.job.Config.Instructions, ofProject) {
		b.WriteString("\n\nIf the project's top folder has an AGENTS.md, or else a CLAUDE.md, read it before you begin and follow it.")
	}
	return b.String()
}

// offeredTools lists the tools that the agent's rules leave it some use of.
func (s *step) offeredTools(a *agent.Agent, model *provider.Model, box []tool) []provider.Tool {
	policy, sandbox := s.job.Policy(a, s.session()), s.sandbox(a)
	var offered []provider.Tool
	for _, t := range box {
		switch {
		case t.unlisted, t.Permission != "" && hidden(policy, t.Permission):
		case t.Effect == tools.Edit && t.run == nil && sandbox.GetReadOnly() && len(sandbox.GetWritable()) == 0:
		case t.Effect == tools.Edit && t.run == nil && (t.Name == tools.ApplyPatch) != model.UsesPatch:
		case t.needsUser && !s.state().Policy.GetWait():
		default:
			offered = append(offered, provider.Tool{Name: t.Name, Description: t.Description, Schema: t.Schema})
		}
	}
	return offered
}

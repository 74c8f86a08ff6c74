package runner

import (
	"cmp"
	"context"
	"strings"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/provider"
	"github.com/covey-dev/covey/internal/tally"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workflows"
)

const (
	titleBytes       = 100
	titlePromptBytes = 4000
)

// subject returns what an aside is about. The job is nil if there is no longer anything to do.
func (r *Runner) subject(ctx context.Context, aside workflows.Aside) (*transcript.State, *coveyv1.Event, *job.Job, error) {
	events, err := r.Log.Events(ctx, aside.Session, aside.Seq-1, 1)
	if err != nil || len(events) == 0 {
		return nil, nil, nil, err
	}
	state, err := r.Log.State(ctx, aside.Session)
	if err != nil {
		return nil, nil, nil, err
	}
	j, err := r.Jobs.Get(ctx, state.Session.GetRootId())
	return state, events[0], j, err
}

// nameSession titles a session after its prompt. If the provider refuses, the start of the prompt
// stays as the title.
func (r *Runner) nameSession(ctx context.Context, aside workflows.Aside) error {
	state, event, j, err := r.subject(ctx, aside)
	if j == nil || state.Named || j.Agents[agent.Title].Disable {
		return err
	}
	namer := j.Agents[agent.Title]
	var model *provider.Model
	if namer.Model != "" {
		model, err = r.Models.Model(ctx, j.Config, j.Env, namer.Model)
	} else {
		model, err = r.Models.Small(ctx, j.Config, j.Env, state.Session.GetModel())
	}
	if err != nil {
		return err
	}
	spent := &coveyv1.Spent{Usage: &coveyv1.Usage{}, Model: model.ID}
	count := func(usage *coveyv1.Usage) { tally.Add(spent.GetUsage(), usage) }
	title, usage, failed := consult(ctx, model, namer, "<request>\n"+transcript.Clip(event.GetPrompted().GetText(), titlePromptBytes)+"\n</request>", count)
	count(usage)
	title, _, _ = strings.Cut(title, "\n")
	_, err = r.Log.Update(context.WithoutCancel(ctx), aside.Session, 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
		switch {
		case failed != nil && tally.Tokens(spent.GetUsage()) == 0:
			return nil, nil
		case failed != nil, state.Named:
			return transcript.Events(spent), nil
		}
		return transcript.Events(spent, &coveyv1.Titled{Title: transcript.Line(strings.Trim(title, "\"'#* "), titleBytes)}), nil
	})
	if refusalOf(failed) != nil {
		return err
	}
	return cmp.Or(failed, err)
}

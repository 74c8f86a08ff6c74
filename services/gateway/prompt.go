package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/sessionid"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/job"
)

const (
	maxPromptBytes = 32 << 20
	maxInbox       = 1000
	titleBytes     = 100
)

// Prompt implements the API.
func (g *Gateway) Prompt(ctx context.Context, req *coveyv1.PromptRequest) (*coveyv1.PromptResponse, error) {
	prompt := &coveyv1.Prompted{
		Text: req.GetText(), Attachments: req.GetAttachments(), Queued: req.GetQueued(), RequestId: cmp.Or(req.GetRequestId(), rand.Text()),
	}
	if strings.TrimSpace(prompt.GetText()) == "" && len(prompt.GetAttachments()) == 0 {
		return nil, invalid("the prompt is empty")
	} else if proto.Size(prompt) > maxPromptBytes {
		return nil, invalid("the prompt and its attachments are over the limit of %d MB", maxPromptBytes>>20)
	}
	var offered *job.Job
	var err error
	if req.GetCaller() != nil || req.GetSessionId() == "" {
		if offered, err = decodeCaller(req.GetCaller()); err != nil {
			return nil, err
		} else if err := g.settle(ctx, offered.Config.Project, rewind{}); err != nil {
			return nil, err
		}
	}

	id := cmp.Or(req.GetSessionId(), sessionid.Of(prompt.GetRequestId()))
	if err := g.hookPrompt(ctx, id, req, prompt, offered); err != nil {
		return nil, err
	}
	decide := func(state *transcript.State) ([]*coveyv1.Event, error) {
		if state.Requested(prompt.GetRequestId()) > 0 {
			return nil, nil
		} else if req.GetSubagent() != "" {
			return g.delegate(ctx, id, state, req, prompt, offered)
		}
		return g.admit(ctx, id, state, req, prompt, offered)
	}
	state, err := g.updateOrCreate(ctx, id, req, offered, prompt.GetText(), decide)
	if err != nil {
		return nil, err
	}
	if err := g.supply(ctx, state.Session.GetRootId(), offered); err != nil {
		return nil, err
	}
	if req.GetBudgets() != nil && state.Session.GetOverBudget() {
		if err := g.unparkJob(ctx, state.Session.GetRootId(), false); err != nil {
			return nil, err
		} else if state, err = g.Log.State(ctx, id); err != nil {
			return nil, err
		}
	}
	return &coveyv1.PromptResponse{Session: state.Session, Seq: state.Requested(prompt.GetRequestId())}, g.wake(ctx, id)
}

// admit checks a prompt against its session, and returns the events that it makes.
func (g *Gateway) admit(ctx context.Context, id string, state *transcript.State, req *coveyv1.PromptRequest, prompt *coveyv1.Prompted, offered *job.Job) ([]*coveyv1.Event, error) {
	session, turn := state.Session, state.Turn
	switch {
	case turn.Stop != nil:
		return nil, notNow("%s is stopping; send the message again when it has", id)
	case len(state.Inbox) >= maxInbox:
		return nil, notNow("%s has %d messages waiting already", id, maxInbox)
	case !turn.Open && req.GetSteerOnly():
		return nil, notNow("%s is not running", id)
	case !turn.Open && session.GetParentId() != "":
		return nil, notNow("the subagent %s has ended; ask its parent, %s, to resume it", id, session.GetParentId())
	case !turn.Open:
		if err := g.adopt(ctx, id, state, offered); err != nil {
			return nil, err
		}
	}
	kept, err := g.Jobs.Get(ctx, cmp.Or(session.GetRootId(), id))
	if err != nil {
		return nil, err
	}
	if j := cmp.Or(kept, offered); j != nil && (!turn.Open || req.GetAgent()+req.GetModel()+req.GetVariant() != "") {
		if err := g.choose(ctx, j, state, req, prompt); err != nil {
			return nil, err
		}
	}
	if !turn.Open { // This comes last, as files that are bound are kept until the session is deleted.
		if err := g.bind(ctx, id, offered.Caller); err != nil {
			return nil, err
		}
	}

	var payloads []proto.Message
	if req.GetTitle() != "" {
		payloads = append(payloads, &coveyv1.Titled{Title: transcript.Line(req.GetTitle(), titleBytes)})
	}
	payloads = append(payloads, policyChange(state, req.GetPolicy())...)
	if req.GetBudgets() != nil {
		payloads = append(payloads, req.GetBudgets())
	}
	return transcript.Events(append(payloads, prompt)...), nil
}

// adopt makes a caller's job that of the turn that is about to begin.
func (g *Gateway) adopt(ctx context.Context, id string, state *transcript.State, j *job.Job) error {
	if j == nil {
		return invalid("a caller is needed to start a turn")
	} else if project := state.Session.GetProject(); project != "" && project != j.Config.Project {
		return notNow("%s belongs to %s; run the command there", id, project)
	}
	return g.Jobs.Put(ctx, id, j)
}

// choose settles the prompt's agent and model, so that a wrong name fails the request and not the job.
func (g *Gateway) choose(ctx context.Context, j *job.Job, state *transcript.State, req *coveyv1.PromptRequest, prompt *coveyv1.Prompted) error {
	session := state.Session
	if session.GetParentId() != "" {
		return invalid("a subagent's agent and model are set by its parent")
	}
	a, err := j.Agents.Primary(cmp.Or(req.GetAgent(), session.GetAgent(), j.Config.DefaultAgent, agent.Build))
	if err != nil {
		return invalid("%v", err)
	}
	id := cmp.Or(req.GetModel(), session.GetModel(), a.Model)
	if req.GetModel() == "" && a.Name != session.GetAgent() {
		id = cmp.Or(a.Model, id)
	}
	model, err := g.Models.Model(ctx, j.Config, j.Env, id)
	if err != nil {
		return invalid("%v", err)
	}
	prompt.Agent, prompt.Model, prompt.Variant = a.Name, model.ID, req.GetVariant()

	// The host lists and indexes the project while the model thinks. The first tool call hears of any failure.
	place := &coveyv1.Session{Id: session.GetId(), Project: j.Config.Project, Directory: j.Caller.GetDirectory(), Tenant: tenant(ctx)}
	go func() {
		_, _ = g.Host.Prepare(context.WithoutCancel(ctx), &hostv1.PrepareRequest{Sandbox: j.Sandbox(a, place, prompt, 0)})
	}()
	return nil
}

func policyChange(state *transcript.State, policy *coveyv1.AskPolicy) []proto.Message {
	if policy == nil || proto.Equal(policy, state.Policy) || state.Session.GetParentId() != "" {
		return nil
	}
	return []proto.Message{&coveyv1.PolicyChanged{Policy: policy}}
}

// Compact implements the API.
func (g *Gateway) Compact(ctx context.Context, req *coveyv1.CompactRequest) (*coveyv1.CompactResponse, error) {
	j, err := decodeCaller(req.GetCaller())
	if err != nil {
		return nil, err
	} else if err := g.settle(ctx, j.Config.Project, rewind{}); err != nil {
		return nil, err
	}
	state, err := g.Log.Update(ctx, req.GetSessionId(), 0, func(state *transcript.State) ([]*coveyv1.Event, error) {
		if err := idleRoot(state, "compact"); err != nil {
			return nil, err
		}
		return transcript.Events(&coveyv1.CompactionRequested{}), g.adopt(ctx, req.GetSessionId(), state, j)
	})
	if err != nil {
		return nil, err
	}
	return &coveyv1.CompactResponse{Session: state.Session}, g.wake(ctx, req.GetSessionId())
}

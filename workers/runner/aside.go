package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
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

// announcement is the webhook's body. Text makes it fit chat services' incoming webhooks as it is.
type announcement struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Session string `json:"session"`
	Root    string `json:"root"`
	Project string `json:"project"`
	Seq     int64  `json:"seq"`
	Ask     string `json:"ask,omitempty"`
	Outcome string `json:"outcome,omitempty"`
}

// announce tells the webhook of an ask or of the end of a job.
func (r *Runner) announce(ctx context.Context, aside workflows.Aside) error {
	state, event, j, err := r.subject(ctx, aside)
	if j == nil || j.Config.Webhook.URL == "" {
		return err
	}
	session := state.Session
	news := announcement{Session: session.GetId(), Root: session.GetRootId(), Project: session.GetProject(), Seq: aside.Seq}
	if ask := event.GetAsked(); ask != nil {
		news.Type, news.Ask, news.Text = "ask", ask.GetId(), "Covey asks: "+ask.GetTitle()
	} else {
		news.Type, news.Outcome = "ended", strings.ToLower(strings.TrimPrefix(event.GetEnded().GetOutcome().String(), "OUTCOME_"))
		news.Text = fmt.Sprintf("Covey job %s: %s", news.Outcome, session.GetTitle())
	}
	// Chat services read <...> as mentions and links, and the text comes from a model.
	news.Text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(news.Text)
	body, err := json.Marshal(news)
	if err != nil {
		return err
	}
	return withoutURL(post(ctx, j.Config.Webhook.URL, j.Config.Webhook.Headers, body))
}

func post(ctx context.Context, address string, headers map[string]string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	// A redirect could carry the headers to a host that the user did not name.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}

// withoutURL keeps a webhook's address, which is often its secret, out of Temporal and the daemon's log.
func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("the webhook could not be reached: %w", withURL.Err)
	}
	return err
}

package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/workflows"
)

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
	return withoutURL(post(ctx, r.Models.Transport(j.Env), j.Config.Webhook, body))
}

func post(ctx context.Context, transport http.RoundTripper, to config.Endpoint, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range to.Headers {
		request.Header.Set(name, value)
	}
	// A redirect could carry the headers to a host that the user did not name.
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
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

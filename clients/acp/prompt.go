package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// prompt runs a turn. ctx ends when the editor cancels it or goes away; only the first ends the job.
func (s *session) prompt(ctx context.Context, blocks []acp.ContentBlock) (acp.StopReason, error) {
	s.stopFollowing()
	s.turn.Lock()
	defer s.turn.Unlock()
	request, err := s.request(ctx, blocks)
	if ctx.Err() != nil {
		return acp.StopReasonCancelled, nil
	} else if err != nil {
		return "", err
	}
	lasting := context.WithoutCancel(ctx)
	prompted, err := s.client.Prompt(lasting, request)
	if err != nil {
		return "", err
	}
	s.state.Lock()
	s.stored = prompted.GetSession().GetId()
	s.state.Unlock()
	cancelled := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(cancelled)
		select {
		case <-s.editor.Done():
		default:
			_ = s.cancel(lasting) // If the daemon cannot be reached, following the job says so.
		}
	})
	defer func() {
		if !stop() {
			<-cancelled // Or it might reach the next turn.
		}
	}()
	t := newTeller(s, prompted.GetSession())
	ended, err := t.follow(lasting, sdk.NewJob(prompted.GetSession(), prompted.GetSeq(), true), request.Caller)
	switch {
	case ctx.Err() != nil || ended.GetOutcome() == coveyv1.Outcome_OUTCOME_CANCELLED:
		return acp.StopReasonCancelled, nil
	case err != nil:
		return "", err
	case t.finish == "content_filter":
		return acp.StopReasonRefusal, nil
	case ended.GetOutcome() != coveyv1.Outcome_OUTCOME_FINISHED:
		return "", errors.New(cmp.Or(ended.GetError(), "the job failed"))
	case t.finish == "length":
		return acp.StopReasonMaxTokens, nil
	}
	return acp.StopReasonEndTurn, nil
}

func (s *session) request(ctx context.Context, blocks []acp.ContentBlock) (*coveyv1.PromptRequest, error) {
	cfg, caller, err := s.load()
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		if !s.warned[warning] {
			s.warned[warning] = true
			s.notice("warning: " + warning)
		}
	}
	s.state.Lock()
	request := &coveyv1.PromptRequest{
		SessionId: s.stored, Caller: caller, Agent: s.mode, Model: s.model, Variant: s.variant, Policy: &coveyv1.AskPolicy{Wait: true},
	}
	s.state.Unlock()
	if request.SessionId == "" {
		request.RequestId = s.origin
	}
	for _, block := range blocks {
		if err := addBlock(request, block); err != nil {
			return nil, err
		}
	}
	return request, s.expandCommand(ctx, cfg, request)
}

// addBlock names a linked file and leaves it to the agent to read, under its rules.
func addBlock(request *coveyv1.PromptRequest, block acp.ContentBlock) error {
	mention := func(uri string) string {
		if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
			uri = strings.TrimSuffix(strings.ToValidUTF8(u.Path+"#"+u.Fragment, "\ufffd"), "#")
		}
		if request.Text != "" && !strings.HasSuffix(request.Text, " ") {
			request.Text += " "
		}
		request.Text += uri + " "
		return uri
	}
	switch {
	case block.Text != nil:
		request.Text += block.Text.Text
	case block.ResourceLink != nil:
		mention(block.ResourceLink.Uri)
	case block.Image != nil:
		return attachEncoded(request, "image", block.Image.Data)
	case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
		text := block.Resource.Resource.TextResourceContents
		request.Attachments = append(request.Attachments, &coveyv1.Attachment{Name: mention(text.Uri), MediaType: "text/plain", Data: []byte(text.Text)})
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		blob := block.Resource.Resource.BlobResourceContents
		return attachEncoded(request, mention(blob.Uri), blob.Blob)
	default:
		return invalid("a prompt may hold text, links, images and files, but no audio")
	}
	return nil
}

func attachEncoded(request *coveyv1.PromptRequest, name, encoded string) error {
	data, err := base64.StdEncoding.DecodeString(encoded)
	mediaType := http.DetectContentType(data)
	if err != nil || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}, mediaType) {
		return invalid("cannot attach %s: it is not a PDF, or a PNG, JPEG, GIF or WebP image, in base64", name)
	}
	request.Attachments = append(request.Attachments, &coveyv1.Attachment{Name: name, MediaType: mediaType, Data: data})
	return nil
}

package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/foreign"
	"github.com/covey-dev/covey/workers/tools"
)

// request runs do once, under a time limit that starts afresh whenever the server reports progress.
func (s *Server) request(ctx context.Context, do func(ctx context.Context, session *sdk.ClientSession, progressToken string) error) error {
	l, err := s.await(ctx)
	if err != nil {
		return fmt.Errorf("the MCP server %s is unavailable: %w", s.Name, err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	token, limit := rand.Text(), s.timeout(callTimeout)
	deadline := time.AfterFunc(limit, func() { cancel(fmt.Errorf("no answer within %v, though the work may still be going on", limit)) })
	s.deadlines.Store(token, deadline)
	defer deadline.Stop()
	defer s.deadlines.Delete(token)

	switch err = do(ctx, l.session, token); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, ErrNeedsLogin):
	case l.lost():
		l.end(err)
		err = fmt.Errorf("it went away, perhaps with the work half done, and is started again at the next call (%w)", s.explain(err))
	}
	return fmt.Errorf("the MCP server %s: %w", s.Name, s.explain(err))
}

// lost gives a failing connection a moment to close.
func (l *link) lost() bool {
	select {
	case <-l.alive.Done():
		return true
	case <-time.After(200 * time.Millisecond):
		return false
	}
}

// Call runs a tool. It never sends a call twice.
func (s *Server) Call(ctx context.Context, tool Tool, arguments string) (*foreign.Content, error) {
	content := &foreign.Content{}
	return content, s.request(ctx, func(ctx context.Context, session *sdk.ClientSession, progressToken string) error {
		if tool.own == "" {
			return readResource(ctx, session, arguments, content)
		}
		params := &sdk.CallToolParams{Name: tool.own, Arguments: json.RawMessage(arguments)}
		params.SetProgressToken(progressToken)
		result, err := session.CallTool(ctx, params)
		if err != nil {
			return err
		}
		for _, part := range result.Content {
			add(content, part)
		}
		if content.Failed = result.IsError; len(result.Content) == 0 && result.StructuredContent != nil {
			structured, _ := json.Marshal(result.StructuredContent) // it came as JSON
			content.Say(string(structured))
		}
		return nil
	})
}

func add(content *foreign.Content, part sdk.Content) {
	switch part := part.(type) {
	case *sdk.TextContent:
		content.Say(part.Text)
	case *sdk.ImageContent:
		content.Attach("image", part.Data)
	case *sdk.AudioContent:
		content.Attach("audio", part.Data)
	case *sdk.ResourceLink:
		content.Say(resourceLine(part.URI, part.Name, part.Description))
	case *sdk.EmbeddedResource:
		addResource(content, part.Resource)
	}
}

func addResource(content *foreign.Content, resource *sdk.ResourceContents) {
	switch {
	case resource == nil:
	case len(resource.Blob) > 0:
		content.Attach(resource.URI, resource.Blob)
	default:
		content.Say(resource.Text)
	}
}

func resourceLine(uri, name, description string) string {
	return fmt.Sprintf("Resource %s: %s", uri, cmp.Or(description, name))
}

func readResource(ctx context.Context, session *sdk.ClientSession, arguments string, content *foreign.Content) error {
	args, err := tools.Decode[struct {
		URI string `json:"uri,omitempty"`
	}](arguments)
	if err != nil {
		return err
	} else if args.URI == "" {
		return listResources(ctx, session, content)
	}
	result, err := session.ReadResource(ctx, &sdk.ReadResourceParams{URI: args.URI})
	if err != nil {
		return err
	}
	for _, resource := range result.Contents {
		addResource(content, resource)
	}
	return nil
}

func listResources(ctx context.Context, session *sdk.ClientSession, content *foreign.Content) error {
	resources, err := allPages(func(r *sdk.Resource) string { return r.URI }, func(cursor string) ([]*sdk.Resource, string, error) {
		page, err := session.ListResources(ctx, &sdk.ListResourcesParams{Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		return page.Resources, page.NextCursor, nil
	})
	if err != nil {
		return err
	}
	templates, err := allPages(func(t *sdk.ResourceTemplate) string { return t.URITemplate }, func(cursor string) ([]*sdk.ResourceTemplate, string, error) {
		page, err := session.ListResourceTemplates(ctx, &sdk.ListResourceTemplatesParams{Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		return page.ResourceTemplates, page.NextCursor, nil
	})
	for _, template := range templates {
		content.Say(resourceLine(template.URITemplate, template.Name, template.Description))
	}
	for _, resource := range resources {
		content.Say(resourceLine(resource.URI, resource.Name, resource.Description))
	}
	return err
}

// Prompt returns a prompt's text. The last of its arguments takes all the values that are left.
func (s *Server) Prompt(ctx context.Context, name string, values []string) (string, error) {
	catalog, err := s.Catalog(ctx)
	if err != nil {
		return "", fmt.Errorf("the MCP server %s is unavailable: %w", s.Name, err)
	}
	i := slices.IndexFunc(catalog.Prompts, func(p *coveyv1.McpPrompt) bool { return p.GetName() == name })
	if i < 0 {
		return "", fmt.Errorf("the MCP server %s has no prompt %q", s.Name, name)
	}
	names, arguments := catalog.Prompts[i].GetArguments(), map[string]string{}
	for i, name := range names[:min(len(names), len(values))] {
		if arguments[name] = values[i]; i == len(names)-1 {
			arguments[name] = strings.Join(values[i:], " ")
		}
	}
	content := &foreign.Content{}
	err = s.request(ctx, func(ctx context.Context, session *sdk.ClientSession, _ string) error {
		prompt, err := session.GetPrompt(ctx, &sdk.GetPromptParams{Name: name, Arguments: arguments})
		if err != nil {
			return err
		}
		for _, message := range prompt.Messages {
			if message != nil {
				add(content, message.Content)
			}
		}
		return nil
	})
	if len(names) == 0 && len(values) > 0 {
		content.Say(strings.Join(values, " "))
	}
	return content.Text(), err
}

package acp

import (
	"context"
	"errors"
	"strings"
	"unicode"

	"github.com/coder/acp-go-sdk"

	"github.com/covey-dev/covey/clients/command"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// announceCommands lists the commands, and lists them again once the MCP servers have added theirs.
func (s *session) announceCommands() {
	cfg, caller, err := s.load()
	if err != nil {
		return // The next prompt says what is wrong.
	}
	update := &acp.SessionAvailableCommandsUpdate{}
	add := func(entries []command.Entry) {
		for _, entry := range entries {
			update.AvailableCommands = append(update.AvailableCommands, acp.AvailableCommand{
				Name: entry.Name, Description: entry.Description,
				Input: &acp.AvailableCommandInput{Unstructured: &acp.UnstructuredCommandInput{Hint: "arguments"}},
			})
		}
		if len(entries) > 0 {
			s.send(acp.SessionUpdate{AvailableCommandsUpdate: update})
		}
	}
	if add(command.List(cfg)); len(cfg.MCP) > 0 {
		listed, _ := s.client.ListMcpServers(context.Background(), &coveyv1.ListMcpServersRequest{Caller: caller, Wait: true}) // A job reports a failed server.
		add(command.Prompts(listed.GetServers()))
	}
}

// expandCommand runs "/name arguments". Any other text that starts with a slash, such as a path, stays.
func (s *session) expandCommand(ctx context.Context, cfg *config.Config, request *coveyv1.PromptRequest) error {
	typed, ok := strings.CutPrefix(request.GetText(), "/")
	if !ok {
		return nil
	}
	end := strings.IndexFunc(typed+" ", unicode.IsSpace)
	notes, err := command.Expand(ctx, s.client, cfg, s.env, typed[:end], strings.TrimSpace(typed[end:]), request)
	if errors.Is(err, command.ErrUnknown) {
		return nil
	}
	for _, note := range notes {
		s.notice(note)
	}
	return err
}

// Package command turns a saved command, a skill or an MCP server's prompt into a prompt.
package command

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/clients/tui/mention"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

var (
	//go:embed init.md
	initTemplate string
	//go:embed review.md
	reviewTemplate string
)

// ErrUnknown is the error for a name that is no command.
var ErrUnknown = errors.New("unknown command")

// Entry is a command as a list shows it.
type Entry struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

func templates(cfg *config.Config) map[string]config.Command {
	all := map[string]config.Command{
		"init":   {Template: initTemplate, Description: "Write or update AGENTS.md"},
		"review": {Template: reviewTemplate, Description: "Review uncommitted work, a commit or a branch", Agent: "explore"},
	}
	maps.Copy(all, cfg.Commands)
	return all
}

// List gives the built-in commands, the configured ones and the skills, by name.
func List(cfg *config.Config) (entries []Entry) {
	all := templates(cfg)
	for _, skill := range cfg.Skills {
		if _, taken := all[skill.Name]; !taken {
			all[skill.Name] = config.Command{Description: skill.Description}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		entries = append(entries, Entry{name, all[name].Description})
	}
	return entries
}

// Prompts gives MCP servers' prompts as commands.
func Prompts(servers []*coveyv1.McpServer) (entries []Entry) {
	for _, server := range servers {
		for _, prompt := range server.GetPrompts() {
			entries = append(entries, Entry{server.GetName() + ":" + prompt.GetName(), prompt.GetDescription()})
		}
	}
	return entries
}

// Expand fills in a request, which has its caller, from a command and its arguments as they were
// typed. The notes are for the user.
func Expand(ctx context.Context, api coveyv1.CoveyServiceClient, cfg *config.Config, env config.Env, name, arguments string, request *coveyv1.PromptRequest) (notes []string, _ error) {
	return ExpandSplit(ctx, api, cfg, env, name, Split(arguments), request)
}

// ExpandSplit is Expand for arguments that are split already.
func ExpandSplit(ctx context.Context, api coveyv1.CoveyServiceClient, cfg *config.Config, env config.Env, name string, arguments Arguments, request *coveyv1.PromptRequest) (notes []string, _ error) {
	command, found := templates(cfg)[name]
	if !found {
		return nil, expandOther(ctx, api, cfg, name, arguments, request)
	}
	if err := assign(ctx, api, command, request); err != nil {
		return nil, fmt.Errorf("the command %s: %w", name, err)
	}
	filled, err := fill(ctx, command.Template, arguments, shell{cmp.Or(cfg.Shell, "sh"), request.GetCaller().GetDirectory(), env})
	if err != nil {
		return nil, err
	}
	request.Text, notes = filled.text, filled.notes

	atTop := proto.CloneOf(request.GetCaller())
	atTop.Directory = cfg.Project
	for refused := (mention.Answers{}); ; {
		attached, err := mention.Attach(ctx, api, atTop, request.GetAgent(), mention.Find(filled.written), refused)
		if err != nil {
			return nil, err
		} else if attached.Guarded != "" {
			refused[attached.Guarded], notes = "", append(notes, "not attached: "+attached.Guard)
			continue
		}
		for _, path := range attached.Missing {
			notes = append(notes, "not attached: there is no file "+path)
		}
		request.Attachments = append(request.Attachments, attached.Files...)
		return notes, nil
	}
}

// assign settles who runs a command. What the command names beats what the request had.
func assign(ctx context.Context, api coveyv1.CoveyServiceClient, command config.Command, request *coveyv1.PromptRequest) error {
	request.Model, request.Variant = cmp.Or(command.Model, request.GetModel()), cmp.Or(command.Variant, request.GetVariant())
	subtask := command.Subtask != nil && *command.Subtask
	if command.Agent == "" {
		if subtask {
			request.Subagent = "general"
		}
		return nil
	}
	project, err := api.DescribeProject(ctx, &coveyv1.DescribeProjectRequest{Caller: request.GetCaller()})
	if err != nil {
		return err
	}
	agent := &coveyv1.Agent{Subagent: true} // a hidden one is not described, and Prompt refuses an unknown one
	if i := slices.IndexFunc(project.GetAgents(), func(a *coveyv1.Agent) bool { return a.GetName() == command.Agent }); i >= 0 {
		agent = project.GetAgents()[i]
	}
	if agent.GetSubagent() && (subtask || !agent.GetPrimary()) {
		request.Subagent = command.Agent
	} else {
		request.Agent, request.Model = command.Agent, cmp.Or(command.Model, agent.GetModel(), request.GetModel())
	}
	return nil
}

// expandOther takes a skill or an MCP prompt. Neither is a template: nothing in them is run or attached.
func expandOther(ctx context.Context, api coveyv1.CoveyServiceClient, cfg *config.Config, name string, arguments Arguments, request *coveyv1.PromptRequest) error {
	if i := slices.IndexFunc(cfg.Skills, func(skill config.Skill) bool { return skill.Name == name }); i >= 0 {
		request.Text = strings.TrimSpace(cfg.Skills[i].Content() + "\n\n" + arguments.Raw)
		return nil
	}
	if server, prompt, ok := strings.Cut(name, ":"); ok && cfg.MCP[server].Type != "" {
		response, err := api.GetMcpPrompt(ctx, &coveyv1.GetMcpPromptRequest{Caller: request.GetCaller(), Server: server, Name: prompt, Arguments: arguments.Words})
		request.Text = response.GetText()
		return err
	}
	var names []string
	for _, entry := range List(cfg) {
		names = append(names, entry.Name)
	}
	return fmt.Errorf("%w %q; choose one of: %s", ErrUnknown, name, strings.Join(names, ", "))
}

package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/clients/tui/mention"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Draft is what an interface knows of a prompt beyond its request.
type Draft struct {
	// Typed is the user's own keystrokes: pasted text mentions nothing and runs nothing.
	Typed string
	// Command names a saved command, whose arguments the request's text then holds.
	Command string
	// Agent is the one whose rules say which files may be attached, and Agents are the project's.
	Agent  string
	Agents []*coveyv1.Agent
	// Answers holds what the user has said of guarded files.
	Answers mention.Answers
	// Remote says that the server has no files to attach, so the agent must read them.
	Remote bool
	Env    config.Env
}

// Send sends a request, which has its caller, as a shell command, a saved command or a prompt with
// its mentions. It sends nothing while a guarded file needs an answer.
func Send(ctx context.Context, api coveyv1.CoveyServiceClient, d Draft, request *coveyv1.PromptRequest) (*coveyv1.SendResponse, error) {
	caller, arguments := request.GetCaller(), request.GetText()
	if strings.HasPrefix(d.Typed, "!") {
		request.Caller, request.Text = nil, strings.TrimPrefix(request.GetText(), "!")
		ran, err := api.Shell(ctx, &coveyv1.ShellRequest{Prompt: request, Caller: caller})
		return &coveyv1.SendResponse{Session: ran.GetSession()}, err
	}
	mentions := slices.DeleteFunc(mention.Find(d.Typed), func(found mention.Mention) bool {
		isAgent := slices.ContainsFunc(d.Agents, func(a *coveyv1.Agent) bool { return a.GetSubagent() && a.GetName() == found.Path })
		if isAgent {
			request.Text += fmt.Sprintf("\n\nGive this to the %s subagent.", found.Path)
		}
		return isAgent || d.Command != "" || d.Remote // A saved command attaches its own.
	})
	attached, err := mention.Attach(ctx, api, caller, d.Agent, mentions, d.Answers)
	sent := &coveyv1.SendResponse{Guarded: attached.Guarded, Guard: attached.Guard}
	if err != nil || attached.Guard != "" {
		return sent, err
	}
	request.Attachments = slices.Concat(request.GetAttachments(), attached.Files)
	if len(attached.Missing) > 0 {
		sent.Notes = []string{"nothing attached for " + strings.Join(attached.Missing, ", ") + ": no such file"}
	}
	if d.Command != "" {
		cfg, err := config.Load(caller.GetDirectory(), d.Env)
		if err == nil {
			sent.Notes, err = Expand(ctx, api, cfg, d.Env, d.Command, arguments, request)
		}
		if err != nil {
			return sent, err
		}
	}
	prompted, err := api.Prompt(ctx, request)
	sent.Session = prompted.GetSession()
	return sent, err
}

// Mistyped judges a prompt's first word, which names no command. A prompt may begin with a path.
func Mistyped(word string) error {
	if name, slashed := strings.CutPrefix(word, "/"); slashed && !strings.Contains(name, "/") {
		return fmt.Errorf("there is no command %s; / lists them", word)
	}
	return nil
}

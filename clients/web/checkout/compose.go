// Package checkout does for the web console what a browser cannot: it runs the terminal client's own
// code for commands, mentions and apply. It lives in the daemon, and is a client of it like any other.
package checkout

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/command"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/fuzzy"
	"github.com/covey-dev/covey/clients/tui/mention"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Service implements coveyv1.CheckoutServiceServer, for callers that are complete.
type Service struct {
	coveyv1.UnimplementedCheckoutServiceServer
	// Env is the daemon's, and says where its socket is.
	Env config.Env

	// mu guards the latest list of files, which serves a run of keystrokes.
	mu      sync.Mutex
	dir     string
	files   *mention.Files
	fetched time.Time
}

// connect returns a client of the daemon that lasts as long as the request.
func (s *Service) connect(ctx context.Context, caller *coveyv1.Caller) (*sdk.Client, error) {
	if caller == nil {
		return nil, status.Error(codes.InvalidArgument, "a caller is needed")
	}
	client, err := sdk.Dial(ctx, s.Env)
	if err == nil {
		context.AfterFunc(ctx, func() { client.Close() })
	}
	return client, err
}

// Suggest implements the API.
func (s *Service) Suggest(ctx context.Context, req *coveyv1.SuggestRequest) (*coveyv1.SuggestResponse, error) {
	client, err := s.connect(ctx, req.GetCaller())
	if err != nil {
		return nil, err
	}
	response := &coveyv1.SuggestResponse{}
	if typed, is := strings.CutPrefix(req.GetWord(), "@"); is {
		response.Suggestions, err = s.mentionsLike(ctx, client, req.GetCaller(), typed)
	} else if typed, is := strings.CutPrefix(req.GetWord(), "/"); is {
		var entries []command.Entry
		entries, err = commands(ctx, client, req.GetCaller(), false)
		names := make([]string, len(entries))
		for i, entry := range entries {
			names[i] = entry.Name
		}
		for _, i := range fuzzy.New(names).Find(typed, len(names)) {
			response.Suggestions = append(response.Suggestions, &coveyv1.Suggestion{Text: "/" + names[i], Description: entries[i].Description})
		}
	}
	return response, err
}

func (s *Service) mentionsLike(ctx context.Context, client *sdk.Client, caller *coveyv1.Caller, typed string) ([]*coveyv1.Suggestion, error) {
	project, err := client.DescribeProject(ctx, &coveyv1.DescribeProjectRequest{Caller: caller})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir != caller.GetDirectory() || time.Since(s.fetched) > mention.Fresh {
		listed, err := client.ListFiles(ctx, &coveyv1.ListFilesRequest{Caller: caller})
		if err != nil {
			return nil, err
		}
		s.dir, s.files, s.fetched = caller.GetDirectory(), mention.NewFiles(listed.GetPaths()), time.Now()
	}
	return slices.Concat(mention.Suggest(typed, project.GetAgents(), s.files)), nil
}

// commands lists saved commands, skills and the prompts of MCP servers: of those that are up, unless it waits.
func commands(ctx context.Context, client *sdk.Client, caller *coveyv1.Caller, wait bool) ([]command.Entry, error) {
	cfg, err := config.Load(caller.GetDirectory(), config.EnvOf(caller.GetEnvironment()))
	if err != nil {
		return nil, err
	}
	servers, err := client.ListMcpServers(ctx, &coveyv1.ListMcpServersRequest{Caller: caller, Wait: wait})
	return slices.Concat(command.List(cfg), command.Prompts(servers.GetServers())), err
}

// Send implements the API.
func (s *Service) Send(ctx context.Context, req *coveyv1.SendRequest) (*coveyv1.SendResponse, error) {
	prompt, caller := req.GetPrompt(), req.GetPrompt().GetCaller()
	client, err := s.connect(ctx, caller)
	if err != nil {
		return nil, err
	}
	project, err := client.DescribeProject(ctx, &coveyv1.DescribeProjectRequest{Caller: caller})
	if err != nil {
		return nil, err
	}
	prompt.Text = strings.TrimSpace(prompt.GetText())
	draft := command.Draft{
		Typed: prompt.GetText(), Agent: prompt.GetAgent(), Agents: project.GetAgents(), Answers: req.GetAnswers(), Env: config.EnvOf(caller.GetEnvironment()),
	}
	if draft.Agent == "" && prompt.GetSessionId() != "" {
		got, err := client.GetSession(ctx, &coveyv1.GetSessionRequest{SessionId: prompt.GetSessionId()})
		if err == nil && got.GetSession().GetParentId() != "" {
			got, err = client.GetSession(ctx, &coveyv1.GetSessionRequest{SessionId: got.GetSession().GetRootId()})
		}
		if err != nil {
			return nil, err
		}
		draft.Agent = got.GetSession().GetAgent()
	}
	if word := strings.Fields(draft.Typed + " .")[0]; word[0] == '/' {
		entries, err := commands(ctx, client, caller, strings.Contains(word, ":"))
		if err != nil {
			return nil, err
		} else if slices.ContainsFunc(entries, func(entry command.Entry) bool { return entry.Name == word[1:] }) {
			draft.Command, prompt.Text = word[1:], strings.TrimSpace(strings.TrimPrefix(draft.Typed, word))
		} else if err := command.Mistyped(word); err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
	}
	return command.Send(ctx, client, draft, prompt)
}

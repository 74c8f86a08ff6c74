package acp

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"

	"github.com/coder/acp-go-sdk"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/sessionid"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// session is one of the editor's threads.
type session struct {
	*agent
	id      acp.SessionId
	dir     string
	servers []acp.McpServer
	// origin is the id of the request that will store a new session.
	origin string

	// turn is held by whatever follows the session's job.
	turn sync.Mutex
	// warned holds the configuration's warnings that have been shown.
	warned map[string]bool

	state sync.Mutex // Guards the rest.
	// stored is the session's id in the API, once it has had a prompt.
	stored string
	// leave, if set, stops following a job that was running when the session was opened.
	leave context.CancelFunc
	choices
}

// create stores nothing, so that a thread that is never used is never the project's latest session.
// The API derives a session's id from that of its first request, and so the id is known already.
func (a *agent) create(ctx context.Context, cwd string, servers []acp.McpServer) (*session, error) {
	s := &session{agent: a, servers: servers, origin: rand.Text(), warned: map[string]bool{}}
	s.id = acp.SessionId(sessionid.Of(s.origin))
	_, err := s.prepare(ctx, cwd)
	return s, err
}

// reopen takes up a stored session, in its own folder. If its job is running, that is followed.
func (a *agent) reopen(ctx context.Context, id acp.SessionId, servers []acp.McpServer, replay bool) (*session, error) {
	got, err := a.client.GetSession(ctx, &coveyv1.GetSessionRequest{SessionId: string(id)})
	if err != nil {
		return nil, err
	}
	stored := got.GetSession()
	s := &session{agent: a, id: id, stored: string(id), servers: servers, warned: map[string]bool{}}
	caller, err := s.prepare(ctx, stored.GetDirectory())
	if err != nil {
		return nil, err
	}
	s.adopt(stored)
	if earlier, err := a.session(id); err == nil {
		earlier.stopFollowing()
	}
	t := newTeller(s, stored)
	if replay {
		if err := t.replay(ctx, stored); err != nil {
			return nil, err
		}
	}
	if sdk.Open(stored) {
		if _, err := a.client.Resume(ctx, &coveyv1.ResumeRequest{SessionId: s.stored, Caller: caller}); err != nil {
			return nil, err
		}
		following, leave := context.WithCancel(context.WithoutCancel(ctx))
		s.leave = leave
		s.turn.Lock()
		go func() {
			defer s.turn.Unlock()
			if _, err := t.follow(following, sdk.NewJob(stored, stored.GetLastSeq(), false), caller); err != nil && following.Err() == nil {
				s.notice(status.Convert(err).Message())
			}
		}()
	}
	a.mu.Lock()
	a.sessions[id] = s
	a.mu.Unlock()
	go s.announceCommands()
	return s, nil
}

func realFolder(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() || !filepath.IsAbs(path) {
		return "", invalid("%q is not the absolute path of a folder", path)
	}
	return filepath.EvalSymlinks(path)
}

func (s *session) prepare(ctx context.Context, cwd string) (caller *coveyv1.Caller, err error) {
	if s.dir, err = realFolder(cwd); err != nil {
		return nil, err
	}
	if _, caller, err = s.load(); err != nil {
		return nil, err
	}
	return caller, s.findChoices(ctx, caller)
}

// load reads the configuration as it is now, and adds the editor's MCP servers. They are the user's
// own, and so need no trust.
func (s *session) load() (*config.Config, *coveyv1.Caller, error) {
	cfg, err := config.Load(s.dir, s.env)
	if err != nil {
		return nil, nil, err
	}
	for _, server := range s.servers {
		name, converted, err := mcpServer(server)
		if err != nil {
			return nil, nil, err
		} else if cfg.MCP == nil {
			cfg.MCP = map[string]config.MCPServer{}
		}
		if _, configured := cfg.MCP[name]; !configured {
			cfg.MCP[name] = converted
		}
	}
	caller, err := sdk.NewCaller(s.dir, s.env, cfg)
	return cfg, caller, err
}

func mcpServer(server acp.McpServer) (string, config.MCPServer, error) {
	remote := func(name, url string, headers []acp.HttpHeader) (string, config.MCPServer, error) {
		converted := config.MCPServer{Type: "remote", URL: url, Headers: map[string]string{}}
		for _, header := range headers {
			converted.Headers[header.Name] = header.Value
		}
		return name, converted, nil
	}
	switch {
	case server.Http != nil:
		return remote(server.Http.Name, server.Http.Url, server.Http.Headers)
	case server.Sse != nil:
		return remote(server.Sse.Name, server.Sse.Url, server.Sse.Headers)
	case server.Stdio == nil:
		return "", config.MCPServer{}, invalid("an MCP server must use stdio, HTTP or SSE")
	}
	local := config.MCPServer{Type: "local", Command: append([]string{server.Stdio.Command}, server.Stdio.Args...), Environment: map[string]string{}}
	for _, variable := range server.Stdio.Env {
		local.Environment[variable.Name] = variable.Value
	}
	return server.Stdio.Name, local, nil
}

// send shows the editor an update. It fails only when the editor has gone, which ends Serve.
func (s *session) send(update acp.SessionUpdate) {
	<-s.ready
	_ = s.editor.SessionUpdate(context.Background(), acp.SessionNotification{SessionId: s.id, Update: update})
}

// notice shows a line that is Covey's and not the model's.
func (s *session) notice(text string) {
	s.send(acp.UpdateAgentMessageText("\n\n" + display.Fenced(text) + "\n\n"))
}

func (s *session) cancel(ctx context.Context) error {
	s.state.Lock()
	id := s.stored
	s.state.Unlock()
	if id == "" {
		return nil
	}
	_, err := s.client.Cancel(ctx, &coveyv1.CancelRequest{SessionId: id})
	return err
}

func (s *session) stopFollowing() {
	s.state.Lock()
	defer s.state.Unlock()
	if s.leave != nil {
		s.leave()
	}
}

// Package acp lets an editor drive Covey through the Agent Client Protocol. It is a client of the
// API like any other, so a job outlives the editor that started it.
package acp

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/coder/acp-go-sdk"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const sessionsInPage = 100

// agent implements the protocol's agent side.
type agent struct {
	client *sdk.Client
	env    config.Env
	editor *acp.AgentSideConnection
	// ready is closed once editor is set.
	ready chan struct{}
	out   io.Writer

	mu       sync.Mutex
	sessions map[acp.SessionId]*session
	// unannounced holds the new sessions whose id the editor has not been sent yet.
	unannounced map[*session]bool
}

// Serve speaks the protocol until in ends. Running jobs then go on.
func Serve(client *sdk.Client, env config.Env, in io.Reader, out io.Writer) error {
	a := &agent{
		client: client, env: env, out: out, ready: make(chan struct{}),
		sessions: map[acp.SessionId]*session{}, unannounced: map[*session]bool{},
	}
	lines := &lineMeter{Reader: in}
	a.editor = acp.NewAgentSideConnection(a, a, lines)
	close(a.ready)
	<-a.editor.Done()
	return lines.overrun()
}

// Write passes on a message. An editor drops updates for a session that it has not heard of, so a new
// session's commands are sent after the message that holds its id.
func (a *agent) Write(message []byte) (int, error) {
	n, err := a.out.Write(message)
	a.mu.Lock()
	defer a.mu.Unlock()
	for s := range a.unannounced {
		if bytes.Contains(message, []byte(s.id)) {
			delete(a.unannounced, s)
			go s.announceCommands()
		}
	}
	return n, err
}

// refusal puts an error's own words where editors show them.
func refusal(err error) error {
	if err == nil {
		return nil
	}
	code := -32603
	switch status.Code(err) {
	case codes.InvalidArgument:
		code = -32602
	case codes.NotFound:
		code = -32002
	}
	return acp.NewRequestError(code, status.Convert(err).Message(), nil)
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func (a *agent) Initialize(context.Context, acp.InitializeRequest) (acp.InitializeResponse, error) {
	return acp.InitializeResponse{
		ProtocolVersion: acp.ProtocolVersionNumber,
		AgentInfo:       &acp.Implementation{Name: "covey", Title: new("Covey"), Version: sdk.Version()},
		AuthMethods:     []acp.AuthMethod{},
		AgentCapabilities: acp.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: acp.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:    acp.McpCapabilities{Http: true, Sse: true},
			SessionCapabilities: acp.SessionCapabilities{
				List: &acp.SessionListCapabilities{}, Resume: &acp.SessionResumeCapabilities{},
				Close: &acp.SessionCloseCapabilities{}, Delete: &acp.SessionDeleteCapabilities{},
			},
		},
	}, nil
}

func (a *agent) Authenticate(context.Context, acp.AuthenticateRequest) (acp.AuthenticateResponse, error) {
	return acp.AuthenticateResponse{}, refusal(invalid("log in to a provider with `covey auth login`"))
}

func (a *agent) Logout(context.Context, acp.LogoutRequest) (acp.LogoutResponse, error) {
	return acp.LogoutResponse{}, refusal(invalid("log out of a provider with `covey auth logout`"))
}

func (a *agent) session(id acp.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[id]; s != nil {
		return s, nil
	}
	return nil, status.Errorf(codes.NotFound, "the session %q is not open; load it first", id)
}

func (a *agent) NewSession(ctx context.Context, request acp.NewSessionRequest) (acp.NewSessionResponse, error) {
	s, err := a.create(ctx, request.Cwd, request.McpServers)
	if err != nil {
		return acp.NewSessionResponse{}, refusal(err)
	}
	response := acp.NewSessionResponse{SessionId: s.id, Modes: s.modes(), ConfigOptions: s.options()}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sessions[s.id], a.unannounced[s] = s, true
	return response, nil
}

func (a *agent) LoadSession(ctx context.Context, request acp.LoadSessionRequest) (acp.LoadSessionResponse, error) {
	s, err := a.reopen(ctx, request.SessionId, request.McpServers, true)
	if err != nil {
		return acp.LoadSessionResponse{}, refusal(err)
	}
	return acp.LoadSessionResponse{Modes: s.modes(), ConfigOptions: s.options()}, nil
}

func (a *agent) ResumeSession(ctx context.Context, request acp.ResumeSessionRequest) (acp.ResumeSessionResponse, error) {
	s, err := a.reopen(ctx, request.SessionId, request.McpServers, false)
	if err != nil {
		return acp.ResumeSessionResponse{}, refusal(err)
	}
	return acp.ResumeSessionResponse{Modes: s.modes(), ConfigOptions: s.options()}, nil
}

func (a *agent) ListSessions(ctx context.Context, request acp.ListSessionsRequest) (acp.ListSessionsResponse, error) {
	response := acp.ListSessionsResponse{Sessions: []acp.SessionInfo{}}
	offset, err := strconv.ParseUint(*cmp.Or(request.Cursor, new("0")), 10, 30)
	if err != nil {
		return response, refusal(invalid("%q is not a cursor", *request.Cursor))
	}
	filter := &coveyv1.ListSessionsRequest{Limit: sessionsInPage, Offset: int32(offset)}
	var dir string
	if request.Cwd != nil {
		if dir, err = realFolder(*request.Cwd); err == nil {
			filter.Project, _, err = config.FindProject(dir)
		}
		if err != nil {
			return response, refusal(err)
		}
	}
	page, err := a.client.ListSessions(ctx, filter)
	for _, s := range page.GetSessions() {
		if dir == "" || s.GetDirectory() == dir {
			response.Sessions = append(response.Sessions, acp.SessionInfo{
				SessionId: acp.SessionId(s.GetId()), Cwd: *cmp.Or(request.Cwd, &s.Directory),
				Title: &s.Title, UpdatedAt: new(s.GetUpdated().AsTime().Format(time.RFC3339)),
			})
		}
	}
	if len(page.GetSessions()) == sessionsInPage {
		response.NextCursor = new(strconv.FormatUint(offset+sessionsInPage, 10))
	}
	return response, refusal(err)
}

// CloseSession cancels the session's turn, as the protocol asks.
func (a *agent) CloseSession(ctx context.Context, request acp.CloseSessionRequest) (acp.CloseSessionResponse, error) {
	s, err := a.session(request.SessionId)
	if err == nil {
		a.mu.Lock()
		delete(a.sessions, s.id)
		a.mu.Unlock()
		err = s.cancel(ctx)
	}
	return acp.CloseSessionResponse{}, refusal(err)
}

func (a *agent) DeleteSession(ctx context.Context, request acp.DeleteSessionRequest) (acp.DeleteSessionResponse, error) {
	_, err := a.client.DeleteSession(ctx, &coveyv1.DeleteSessionRequest{SessionId: string(request.SessionId)})
	if status.Code(err) == codes.NotFound {
		err = nil // It has had no prompt, or is gone already.
	}
	return acp.DeleteSessionResponse{}, refusal(err)
}

func (a *agent) Cancel(ctx context.Context, notification acp.CancelNotification) error {
	s, err := a.session(notification.SessionId)
	if err != nil {
		return refusal(err)
	}
	return refusal(s.cancel(ctx))
}

func (a *agent) Prompt(ctx context.Context, request acp.PromptRequest) (response acp.PromptResponse, err error) {
	s, err := a.session(request.SessionId)
	if err == nil {
		response.StopReason, err = s.prompt(ctx, request.Prompt)
	}
	return response, refusal(err)
}

func (a *agent) SetSessionMode(_ context.Context, request acp.SetSessionModeRequest) (acp.SetSessionModeResponse, error) {
	s, err := a.session(request.SessionId)
	if err == nil {
		err = s.set(modeOption, string(request.ModeId))
	}
	return acp.SetSessionModeResponse{}, refusal(err)
}

func (a *agent) SetSessionConfigOption(_ context.Context, request acp.SetSessionConfigOptionRequest) (response acp.SetSessionConfigOptionResponse, err error) {
	choice := request.ValueId
	if choice == nil {
		return response, refusal(invalid("no option is a switch"))
	}
	s, err := a.session(choice.SessionId)
	if err == nil {
		err = s.set(choice.ConfigId, string(choice.Value))
		response.ConfigOptions = s.options()
	}
	return response, refusal(err)
}

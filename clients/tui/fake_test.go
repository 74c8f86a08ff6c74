package tui

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/auth"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

var epoch = time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC)

// server is a fake of the API. Tests write its logs and sessions, and read what it was sent.
type server struct {
	coveyv1.CoveyServiceClient

	mu       sync.Mutex
	dir      string
	sessions []*coveyv1.Session
	logs     map[string][]*coveyv1.Event
	deltas   []*coveyv1.Delta
	files    map[string]string
	patch    string
	requests []proto.Message
	refusal  error
	keyless  bool
	stopped  bool
}

func (s *server) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// put adds a session, or replaces the one with its id.
func (s *server) put(session *coveyv1.Session) *coveyv1.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	base := &coveyv1.Session{
		RootId: "root", Directory: s.dir, Agent: "build", Model: "acme/large", Status: coveyv1.Status_STATUS_IDLE,
		Created: timestamppb.New(epoch.Add(time.Duration(len(s.sessions)))), Updated: timestamppb.New(epoch.Add(-time.Minute)),
		TurnStarted: timestamppb.New(epoch.Add(-95 * time.Second)), LastSeq: int64(len(s.logs[session.GetId()])),
		Usage: &coveyv1.Usage{InputTokens: 12_300, Cost: 0.04}, ContextTokens: 24_000, ContextLimit: 200_000,
	}
	proto.Merge(base, session)
	if i := slices.IndexFunc(s.sessions, func(old *coveyv1.Session) bool { return old.GetId() == session.GetId() }); i >= 0 {
		base.Created, s.sessions[i] = s.sessions[i].GetCreated(), base
	} else {
		s.sessions = append(s.sessions, base)
	}
	return base
}

// log appends events. A Prompted that is not queued is delivered at once.
func (s *server) log(id string, payloads ...proto.Message) {
	for _, payload := range payloads {
		event := &coveyv1.Event{SessionId: id, Time: timestamppb.New(epoch)}
		kinds := event.ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
		for i := range kinds.Len() {
			if kinds.Get(i).Message() == payload.ProtoReflect().Descriptor() {
				event.ProtoReflect().Set(kinds.Get(i), protoreflect.ValueOfMessage(payload.ProtoReflect()))
			}
		}
		s.locked(func() { event.Seq, s.logs[id] = int64(len(s.logs[id])+1), append(s.logs[id], event) })
		if prompt := event.GetPrompted(); prompt != nil && !prompt.GetQueued() {
			s.log(id, &coveyv1.Delivered{Seqs: []int64{event.GetSeq()}})
		}
	}
}

func sent[M proto.Message](s *server) (requests []M) {
	s.locked(func() {
		for _, request := range s.requests {
			if typed, ok := request.(M); ok {
				requests = append(requests, typed)
			}
		}
	})
	return requests
}

func take[R any](s *server, request proto.Message, response *R) (_ *R, err error) {
	s.locked(func() { s.requests, err = append(s.requests, proto.Clone(request)), s.refusal })
	return response, err
}

func (s *server) Follow(ctx context.Context, watch *coveyv1.WatchRequest, _ *coveyv1.Caller, handle func(*coveyv1.WatchResponse) bool) error {
	known := map[*coveyv1.Session]bool{}
	for after := watch.GetAfterSeq(); ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		batch, stopped := &coveyv1.WatchResponse{}, false
		s.locked(func() {
			if stopped = s.stopped; stopped {
				return
			}
			batch.Events, batch.Deltas, s.deltas = s.logs[watch.GetSessionId()][after:], s.deltas, nil
			for _, session := range s.sessions {
				if !known[session] && session.GetRootId() == "root" {
					known[session], batch.Sessions = true, append(batch.Sessions, session)
				}
			}
		})
		if stopped {
			return sdk.ErrStopped
		} else if after += int64(len(batch.Events)); proto.Size(batch) > 0 {
			handle(batch)
		}
	}
	return ctx.Err()
}

func (s *server) ListEvents(_ context.Context, r *coveyv1.ListEventsRequest, _ ...grpc.CallOption) (*coveyv1.ListEventsResponse, error) {
	page := &coveyv1.ListEventsResponse{}
	s.locked(func() { page.Events = s.logs[r.GetSessionId()][r.GetAfterSeq():][:min(r.GetLimit(), 250)] })
	return take(s, r, page)
}

func (s *server) ListSessions(_ context.Context, r *coveyv1.ListSessionsRequest, _ ...grpc.CallOption) (*coveyv1.ListSessionsResponse, error) {
	list := &coveyv1.ListSessionsResponse{}
	s.locked(func() {
		list.Sessions = slices.DeleteFunc(slices.Clone(s.sessions), func(s *coveyv1.Session) bool { return s.GetParentId() != "" })
	})
	if limit := int(r.GetLimit()); limit > 0 {
		list.Sessions = list.Sessions[:min(limit, len(list.Sessions))]
	}
	return list, nil
}

func (s *server) Prompt(_ context.Context, r *coveyv1.PromptRequest, _ ...grpc.CallOption) (*coveyv1.PromptResponse, error) {
	response, err := take(s, r, &coveyv1.PromptResponse{})
	if err == nil && r.GetSessionId() == "" {
		s.log("root", &coveyv1.Prompted{Text: r.GetText(), Attachments: r.GetAttachments()})
		response.Session = s.put(&coveyv1.Session{Id: "root", Title: "New work"})
	}
	return response, err
}

func (s *server) Shell(_ context.Context, r *coveyv1.ShellRequest, _ ...grpc.CallOption) (*coveyv1.ShellResponse, error) {
	return take(s, r, &coveyv1.ShellResponse{})
}

func (s *server) Resume(_ context.Context, r *coveyv1.ResumeRequest, _ ...grpc.CallOption) (*coveyv1.ResumeResponse, error) {
	return take(s, r, &coveyv1.ResumeResponse{})
}

func (s *server) Cancel(_ context.Context, r *coveyv1.CancelRequest, _ ...grpc.CallOption) (*coveyv1.CancelResponse, error) {
	return take(s, r, &coveyv1.CancelResponse{})
}

func (s *server) Undo(_ context.Context, r *coveyv1.UndoRequest, _ ...grpc.CallOption) (*coveyv1.UndoResponse, error) {
	return take(s, r, &coveyv1.UndoResponse{Prompt: "the undone prompt", UnsavedPaths: []string{"big.bin"}})
}

func (s *server) AnswerAsk(_ context.Context, r *coveyv1.AnswerAskRequest, _ ...grpc.CallOption) (*coveyv1.AnswerAskResponse, error) {
	return take(s, r, &coveyv1.AnswerAskResponse{})
}

type diffStream struct {
	grpc.ClientStream
	patch []byte
}

func (d *diffStream) Recv() (piece *coveyv1.DiffResponse, err error) {
	if len(d.patch) == 0 {
		return nil, io.EOF
	}
	piece, d.patch = &coveyv1.DiffResponse{Patch: d.patch}, nil
	return piece, nil
}

func (s *server) Diff(context.Context, *coveyv1.DiffRequest, ...grpc.CallOption) (coveyv1.CoveyService_DiffClient, error) {
	return &diffStream{patch: []byte(s.patch)}, nil
}

func (s *server) Diagnose(context.Context, *coveyv1.DiagnoseRequest, ...grpc.CallOption) (*coveyv1.DiagnoseResponse, error) {
	return &coveyv1.DiagnoseResponse{Checks: []*coveyv1.Check{
		{Name: "sandbox", Health: coveyv1.Health_HEALTH_OK, Detail: "bubblewrap"},
		{Name: "ripgrep", Health: coveyv1.Health_HEALTH_BROKEN, Detail: "not on PATH, and grep and glob need it: install the package named ripgrep"},
	}}, nil
}

func (s *server) ListMcpServers(context.Context, *coveyv1.ListMcpServersRequest, ...grpc.CallOption) (*coveyv1.ListMcpServersResponse, error) {
	return &coveyv1.ListMcpServersResponse{Servers: []*coveyv1.McpServer{
		{Name: "docs", State: coveyv1.McpState_MCP_STATE_CONNECTED, Tools: []string{"docs_find"}, Prompts: []*coveyv1.McpPrompt{{Name: "outline"}}},
		{Name: "tickets", State: coveyv1.McpState_MCP_STATE_FAILED, Detail: "it exited"},
	}}, nil
}

func (s *server) DescribeProject(context.Context, *coveyv1.DescribeProjectRequest, ...grpc.CallOption) (*coveyv1.DescribeProjectResponse, error) {
	return &coveyv1.DescribeProjectResponse{DefaultAgent: "build", Agents: []*coveyv1.Agent{
		{Name: "build", Description: "Does the work.", Primary: true},
		{Name: "explore", Description: "Searches and reads.", Subagent: true},
		{Name: "plan", Description: "Writes a plan.", Primary: true},
	}}, nil
}

func (s *server) ListModels(_ context.Context, r *coveyv1.ListModelsRequest, _ ...grpc.CallOption) (*coveyv1.ListModelsResponse, error) {
	keys, err := auth.Load(config.EnvOf(r.GetCaller().GetEnvironment()))
	usable := !s.keyless || keys["acme"].Key != ""
	list := &coveyv1.ListModelsResponse{}
	if usable || r.GetAll() {
		list.Models = []*coveyv1.Model{
			{Id: "acme/large", ContextLimit: 200_000, InputPrice: new(3.0), OutputPrice: new(15.0), Variants: []string{"low", "high"}, Available: usable},
			{Id: "acme/small", ContextLimit: 32_000, Available: usable},
		}
	}
	if usable {
		list.DefaultModel = "acme/large"
	}
	if r.GetAll() {
		list.Models = append(list.Models, &coveyv1.Model{Id: "openai/gpt"})
	}
	return list, err
}

func (s *server) ListFiles(context.Context, *coveyv1.ListFilesRequest, ...grpc.CallOption) (*coveyv1.ListFilesResponse, error) {
	list := &coveyv1.ListFilesResponse{}
	for name := range s.files {
		list.Paths = append(list.Paths, name)
	}
	return list, nil
}

func (s *server) ReadFile(_ context.Context, r *coveyv1.ReadFileRequest, _ ...grpc.CallOption) (*coveyv1.ReadFileResponse, error) {
	content, found := s.files[r.GetPath()]
	switch guard := fmt.Sprint(r.GetPath(), " is guarded"); {
	case !found:
		return nil, status.Error(codes.NotFound, "no file")
	case strings.HasSuffix(r.GetPath(), ".pem"):
		return nil, status.Error(codes.PermissionDenied, "a rule denies it")
	case strings.HasSuffix(r.GetPath(), ".env") && r.GetAccepted() != guard:
		return &coveyv1.ReadFileResponse{Guard: guard}, nil
	}
	return &coveyv1.ReadFileResponse{Content: []byte(content)}, nil
}

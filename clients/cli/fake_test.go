package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// TestMain lets the test program stand in for covey.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "as-covey" {
		os.Exit(Main(os.Args[2:]))
	}
	os.Exit(m.Run())
}

// world is a home, a project, and a fake daemon that tests fill in before they run a command.
type world struct {
	coveyv1.UnimplementedCoveyServiceServer
	coveyv1.UnimplementedDaemonServiceServer
	t   *testing.T
	env config.Env
	dir string

	mu       sync.Mutex
	sessions []*coveyv1.Session
	events   []*coveyv1.Event
	// replies holds the response, or the error, for a method of the API.
	replies map[string]any
	// news feeds Watch with batches, or with an error that ends it.
	news     chan any
	requests []any
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, dir: dir, env: config.Env{"HOME=" + t.TempDir(), "TERM=xterm"}, news: make(chan any, 100)}
	w.replies = map[string]any{
		"Info": &coveyv1.InfoResponse{}, "Resume": &coveyv1.ResumeResponse{}, "Cancel": &coveyv1.CancelResponse{},
		"AnswerAsk": &coveyv1.AnswerAskResponse{}, "Prompt": &coveyv1.PromptResponse{Session: w.session("ses_root", thinking), Seq: 2},
	}
	listener, err := sdk.Listen(w.env)
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(w.intercept), grpc.MaxRecvMsgSize(sdk.MaxMessage))
	coveyv1.RegisterCoveyServiceServer(server, w)
	coveyv1.RegisterDaemonServiceServer(server, w)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return w
}

const (
	idle     = coveyv1.Status_STATUS_IDLE
	thinking = coveyv1.Status_STATUS_THINKING
)

func (w *world) session(id string, state coveyv1.Status) *coveyv1.Session {
	now := timestamppb.Now()
	return &coveyv1.Session{
		Id: id, RootId: id, Project: w.dir, Directory: w.dir, Agent: "build", Title: "title of " + id, Status: state,
		LastSeq: 2, TurnSeq: 2, Created: now, Updated: now, TurnStarted: now,
	}
}

func (w *world) child(id string, state coveyv1.Status) *coveyv1.Session {
	session := w.session(id, state)
	session.RootId, session.ParentId, session.Agent = "ses_root", "ses_root", "general"
	return session
}

func (w *world) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, request)
	switch reply := w.replies[filepath.Base(info.FullMethod)].(type) {
	case error:
		return nil, reply
	case proto.Message:
		return reply, nil
	}
	return handle(ctx, request)
}

func (w *world) GetSession(_ context.Context, request *coveyv1.GetSessionRequest) (*coveyv1.GetSessionResponse, error) {
	for _, session := range w.sessions {
		if session.GetId() == request.GetSessionId() {
			return &coveyv1.GetSessionResponse{Session: session}, nil
		}
	}
	return nil, status.Error(codes.NotFound, "no such session")
}

func (w *world) ListSessions(_ context.Context, request *coveyv1.ListSessionsRequest) (*coveyv1.ListSessionsResponse, error) {
	return &coveyv1.ListSessionsResponse{Sessions: slices.DeleteFunc(slices.Clone(w.sessions), func(s *coveyv1.Session) bool {
		if request.GetRootId() != "" {
			return s.GetRootId() != request.GetRootId()
		}
		return s.GetParentId() != "" || request.GetOpen() && !sdk.Open(s) || request.GetProject() != "" && request.GetProject() != s.GetProject()
	})}, nil
}

// ListEvents gives one event a page.
func (w *world) ListEvents(_ context.Context, request *coveyv1.ListEventsRequest) (*coveyv1.ListEventsResponse, error) {
	for _, event := range w.events {
		if event.GetSessionId() == request.GetSessionId() && event.GetSeq() > request.GetAfterSeq() {
			return &coveyv1.ListEventsResponse{Events: []*coveyv1.Event{event}}, nil
		}
	}
	return &coveyv1.ListEventsResponse{}, nil
}

func (w *world) record(request any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, request)
}

func (w *world) Watch(request *coveyv1.WatchRequest, stream coveyv1.CoveyService_WatchServer) error {
	w.record(request)
	for {
		select {
		case news := <-w.news:
			if err, ends := news.(error); ends {
				return err
			}
			if err := stream.Send(news.(*coveyv1.WatchResponse)); err != nil {
				return err
			}
		case <-stream.Context().Done():
			return nil
		}
	}
}

// ImportSession records an upload only if it ends well.
func (w *world) ImportSession(stream coveyv1.CoveyService_ImportSessionServer) error {
	whole := &coveyv1.ImportSessionRequest{}
	for {
		batch, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			w.record(whole)
			return stream.SendAndClose(&coveyv1.ImportSessionResponse{Session: &coveyv1.Session{Id: "ses_new"}})
		} else if err != nil {
			return err
		}
		proto.Merge(whole, batch)
	}
}

// patch is sent a byte at a time.
const patch = "+漢\x1b[2J caf\xe9\r\n"

func (w *world) Diff(_ *coveyv1.DiffRequest, stream coveyv1.CoveyService_DiffServer) (err error) {
	for i := 0; i < len(patch) && err == nil; i++ {
		err = stream.Send(&coveyv1.DiffResponse{Patch: []byte{patch[i]}})
	}
	return err
}

// sent lists the requests of a type so far.
func sent[T any](w *world) (found []T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, request := range w.requests {
		if request, ok := request.(T); ok {
			found = append(found, request)
		}
	}
	return found
}

// awaitRequest waits for the nth request of a type, counting from 1.
func awaitRequest[T any](w *world, nth int) T {
	w.t.Helper()
	if !eventually(func() bool { return len(sent[T](w)) >= nth }) {
		w.t.Fatalf("request %d of the type %T never came", nth, *new(T))
	}
	return sent[T](w)[nth-1]
}

func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

// eventsOf wraps payloads as a session's events, numbered from first.
func eventsOf(id string, first int64, payloads ...proto.Message) (events []*coveyv1.Event) {
	for i, payload := range payloads {
		event := &coveyv1.Event{SessionId: id, Seq: first + int64(i), Time: timestamppb.Now()}
		kinds := event.ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
		for k := range kinds.Len() {
			if kinds.Get(k).Message() == payload.ProtoReflect().Descriptor() {
				proto.Merge(event.ProtoReflect().Mutable(kinds.Get(k)).Message().Interface(), payload)
			}
		}
		events = append(events, event)
	}
	return events
}

// emit sends the rest of the root's turn.
func (w *world) emit(payloads ...proto.Message) {
	payloads = slices.Insert(payloads, 0, proto.Message(&coveyv1.Delivered{Seqs: []int64{2}}))
	w.news <- &coveyv1.WatchResponse{Events: eventsOf("ses_root", 3, payloads...)}
}

func (w *world) report(sessions ...*coveyv1.Session) {
	w.news <- &coveyv1.WatchResponse{Sessions: sessions}
}

func finished(answer string) *coveyv1.Ended {
	return &coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED, Answer: answer}
}

func (w *world) write(name, content string) {
	if err := os.WriteFile(filepath.Join(w.dir, name), []byte(content), 0o600); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		w.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, append([]string{"as-covey"}, args...)...)
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

// pipe runs covey with no terminal, and checks its exit status.
func (w *world) pipe(stdin string, want int, args ...string) (stdout, stderr string) {
	w.t.Helper()
	var out, errs strings.Builder
	cmd := w.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != want {
		w.t.Fatalf("covey %q: %v, want status %d\n%s%s", args, err, want, &out, &errs)
	}
	return out.String(), errs.String()
}

func (w *world) covey(want int, args ...string) (stdout, stderr string) {
	w.t.Helper()
	return w.pipe("", want, args...)
}

func holds(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func equal(t *testing.T, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// user is covey on a terminal of 80 by 24.
type user struct {
	t    *testing.T
	cmd  *exec.Cmd
	tty  *os.File
	done chan struct{}

	mu     sync.Mutex
	output []byte
	seen   int
}

// onTerminal starts a command. Its stdin is the terminal unless it has one.
func (w *world) onTerminal(cmd *exec.Cmd) *user {
	tty, err := pty.StartWithAttrs(cmd, &pty.Winsize{Cols: 80, Rows: 24}, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2})
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { tty.Close() })
	u := &user{t: w.t, cmd: cmd, tty: tty, done: make(chan struct{})}
	go func() {
		defer close(u.done)
		_, _ = io.Copy(u, tty)
	}()
	return u
}

func (u *user) Write(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.output = append(u.output, p...)
	return len(p), nil
}

// sees waits for each text to appear after the one before.
func (u *user) sees(texts ...string) {
	u.t.Helper()
	for _, text := range texts {
		var unread string
		if !eventually(func() bool {
			u.mu.Lock()
			defer u.mu.Unlock()
			unread = string(u.output[u.seen:])
			return strings.Contains(unread, text)
		}) {
			u.t.Fatalf("%q never appeared in %q", text, unread)
		}
		u.seen += strings.Index(unread, text) + len(text)
	}
}

func (u *user) types(text string) {
	if _, err := u.tty.WriteString(text); err != nil {
		u.t.Fatal(err)
	}
}

// exits returns all that was shown.
func (u *user) exits(want int) string {
	u.t.Helper()
	err := u.cmd.Wait()
	<-u.done
	if u.cmd.ProcessState.ExitCode() != want {
		u.t.Fatalf("%v, want status %d: %q", err, want, u.output)
	}
	return string(u.output)
}

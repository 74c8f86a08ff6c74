package enterprise_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const private = "red-only"

// methods lists every RPC of the public API that a server might answer.
func methods() (all []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage("covey.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for service, j := file.Services().Get(i), 0; j < service.Methods().Len() && service.Name() != "DaemonService" && service.Name() != "CheckoutService"; j++ {
				all = append(all, service.Methods().Get(j))
			}
		}
		return true
	})
	return all
}

// fill gives every text field of a request the value for its name. It says whether a session was named.
func fill(m protoreflect.Message, values map[string]string) (named bool) {
	for fields, i := m.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		field := fields.Get(i)
		value, known := values[string(field.Name())]
		if strings.Contains(string(field.Name()), "session") || field.Name() == "root_id" {
			value, known = values["session_id"]
			named = named || known && field.Kind() == protoreflect.StringKind
		}
		switch {
		case field.Kind() == protoreflect.StringKind && known && field.IsList():
			m.Mutable(field).List().Append(protoreflect.ValueOfString(value))
		case field.Kind() == protoreflect.StringKind && known:
			m.Set(field, protoreflect.ValueOfString(value))
		case field.Kind() == protoreflect.EnumKind && !field.IsList():
			m.Set(field, protoreflect.ValueOfEnum(1))
		case field.Kind() != protoreflect.MessageKind || field.IsList() || field.IsMap():
		case field.Message().Name() == "Caller":
			proto.Merge(m.Mutable(field).Message().Interface(), caller(config.Config{}))
		default:
			named = fill(m.Mutable(field).Message(), values) || named
		}
	}
	return named
}

// invoke calls any method, and returns its first response as text.
func (w *world) invoke(ctx context.Context, method protoreflect.MethodDescriptor, values map[string]string) (response string, named bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, reply := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	named = fill(request, values)
	stream := must(w.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())))
	_, _ = stream.SendMsg(request), stream.CloseSend() // the next read reports any failure
	if err = stream.RecvMsg(reply); errors.Is(err, io.EOF) {
		err = nil
	}
	return fmt.Sprint(reply), named, err
}

// belongings gives red a job with an ask, an approval, a memory, a share and a token, and returns the fields that name them.
func (w *world) belongings() (values map[string]string, ids []string) {
	id := w.start(w.red, private)
	for _, ask := range []string{"ask_1", "ask_2"} {
		w.append(id, &coveyv1.Ask{Id: ask, SessionId: id, Title: private, CallId: w.callTool(id, private), Needs: []*coveyv1.Need{{Permission: "bash", Always: private}}})
		if ask == "ask_1" {
			must(w.AnswerAsk(w.red, &coveyv1.AnswerAskRequest{SessionId: id, Answer: &coveyv1.Answer{AskId: ask, Verdict: coveyv1.Verdict_VERDICT_ALWAYS}}))
		}
	}
	session := must(w.log.Session(w.Context(), id))
	check(w.T, errors.Join(w.log.Remember(w.Context(), session, private, ""), w.log.Archive(w.Context(), session, private)))
	w.append(id, &coveyv1.Spent{Model: private, Usage: &coveyv1.Usage{InputTokens: 1}})
	must(coveyv1.NewConsoleServiceClient(w.conn).CreateShare(w.red, &coveyv1.CreateShareRequest{SessionId: id}))
	memory := must(w.ListMemories(w.red, &coveyv1.ListMemoriesRequest{Project: project})).GetMemories()[0].GetId()
	approval := must(w.ListApprovals(w.red, &coveyv1.ListApprovalsRequest{Project: project})).GetApprovals()[0].GetId()
	return map[string]string{
		"session_id": id, "job": id, "request_id": "for " + private, "ask_id": "ask_2", "project": project, "directory": project,
		"text": "hello", "title": "hello", "name": "hello",
	}, []string{approval, memory, w.token(private, coveyv1.Access_ACCESS_VIEWER).GetToken().GetId()}
}

func (w *world) holdings(id string) string {
	return fmt.Sprint(
		must(w.ListEvents(w.red, &coveyv1.ListEventsRequest{SessionId: id})), must(w.ListSessions(w.red, &coveyv1.ListSessionsRequest{})),
		must(w.ListApprovals(w.red, &coveyv1.ListApprovalsRequest{Project: project})), must(w.admin.ListTokens(w.red, &coveyv1.ListTokensRequest{})),
		must(w.ListMemories(w.red, &coveyv1.ListMemoriesRequest{Project: project})), must(w.log.IsShared(w.Context(), id)),
	)
}

func TestNoRPCShowsOrChangesAnotherTenantsThings(t *testing.T) {
	w := newWorld(t)
	values, ids := w.belongings()
	id := values["session_id"]
	before := w.holdings(id)
	with := func(changes ...string) map[string]string {
		changed := maps.Clone(values)
		for pair := range slices.Chunk(changes, 2) {
			if changed[pair[0]] = pair[1]; pair[1] == "" {
				delete(changed, pair[0])
			}
		}
		return changed
	}
	for _, method := range methods() {
		for _, request := range []map[string]string{
			with("id", ids[0]), with("session_id", "", "id", ids[1], "query", "only"), with("id", ids[2]),
			with("session_id", "", "job", "", "request_id", "red/for "+private),
		} {
			response, named, err := w.invoke(w.blue, method, request)
			// The audit log quotes blue's own requests.
			if method.Name() != "ListAudit" && (strings.Contains(response, private) || strings.Contains(response, id)) {
				t.Errorf("%s showed blue %s", method.Name(), response)
			}
			if named {
				_, _, unknown := w.invoke(w.blue, method, with("session_id", "ses_none"))
				if err == nil || unknown == nil || strings.ReplaceAll(err.Error(), id, "ses_none") != unknown.Error() {
					t.Errorf("%s answered %v for red's session, and %v for one that does not exist", method.Name(), err, unknown)
				}
			}
		}
		if after := w.holdings(id); after != before {
			t.Fatalf("%s let blue change\n%s\ninto\n%s", method.Name(), before, after)
		}
	}
	for _, entry := range w.audit(w.blue, &coveyv1.ListAuditRequest{}) {
		if entry.GetJob() == id || entry.GetAction() == "ToolCall" {
			t.Errorf("blue's audit log has %v", entry)
		}
	}
	for asked := range strings.Lines(w.host.requests()) {
		if strings.Contains(asked, id) && !strings.Contains(asked, "/Prepare ") { // red's own prompt prepares
			t.Errorf("the host heard of red's session: %s", asked)
		}
	}
	for _, name := range []string{"Offer", "Upload", "Fetch"} {
		if asked := w.host.requests(); !strings.Contains(asked, name+" for blue:") || strings.Count(asked, name+" for ") != strings.Count(asked, name+" for blue:") {
			t.Errorf("%s is not kept to blue's files: %s", name, asked)
		}
	}

	// The same requests do reach these things when their owner sends them.
	var shown []string
	for _, method := range methods() {
		if name := string(method.Name()); strings.HasPrefix(name, "List") || name == "GetSession" || name == "Watch" || name == "SearchSessions" {
			if response, _, _ := w.invoke(w.red, method, with("query", "only")); strings.Contains(response, private) {
				shown = append(shown, name)
			}
		}
	}
	for _, name := range []string{
		"GetSession", "ListApprovals", "ListAsks", "ListAudit", "ListEvents", "ListMemories", "ListSessions", "ListSpending", "ListTokens", "SearchSessions", "Watch",
	} {
		if !slices.Contains(shown, name) {
			t.Errorf("%s shows red nothing either, so it was not tested", name)
		}
	}
}

func TestEveryRPCNeedsCredentialsAndARole(t *testing.T) {
	w := newWorld(t)
	values, ids := w.belongings()
	viewer, member := w.as(w.token("v", coveyv1.Access_ACCESS_VIEWER).GetSecret()), w.as(w.token("m", coveyv1.Access_ACCESS_MEMBER).GetSecret())
	values["id"] = ids[0]
	before := w.holdings(values["session_id"])
	for _, method := range methods() {
		name := string(method.Name())
		if name == "GetLogin" || name == "SignIn" {
			continue
		}
		for _, ctx := range []context.Context{t.Context(), w.as("covey_wrong"), w.as("")} {
			_, _, err := w.invoke(ctx, method, values)
			wantCode(t, name+" without credentials", err, codes.Unauthenticated)
		}
		_, _, _ = w.invoke(viewer, method, values) // what matters is what it changed
		if after := w.holdings(values["session_id"]); after != before {
			t.Fatalf("%s let a viewer change\n%s\ninto\n%s", name, before, after)
		}
		if strings.Contains(name, "Token") || name == "ListAudit" {
			_, _, err := w.invoke(member, method, values)
			wantCode(t, name+" by a member", err, codes.PermissionDenied)
		}
	}
	must(w.GetSession(viewer, &coveyv1.GetSessionRequest{SessionId: values["session_id"]}))
	must(w.Cancel(member, &coveyv1.CancelRequest{SessionId: values["session_id"]}))

	_, err := w.ReadFile(w.red, &coveyv1.ReadFileRequest{Caller: caller(config.Config{}), Path: w.ca})
	wantCode(t, "reading the gateway's disk", err, codes.FailedPrecondition)
	_, err = hostv1.NewHostServiceClient(w.conn).Discard(w.red, &hostv1.DiscardRequest{})
	wantCode(t, "an RPC with no rule", err, codes.PermissionDenied)
}

func TestWhatATenantMakesIsItsOwn(t *testing.T) {
	w := newWorld(t)
	first := w.start(w.red, "same")
	if again, other := w.start(w.red, "same"), w.start(w.blue, "same"); again != first || other == first {
		t.Errorf("one request id gave %s, then %s, and %s to another tenant", first, again, other)
	}
	fork := must(w.ForkSession(w.red, &coveyv1.ForkSessionRequest{SessionId: first})).GetSession()
	shell := must(w.Shell(w.red, &coveyv1.ShellRequest{Prompt: &coveyv1.PromptRequest{Text: "ls", RequestId: "r"}, Caller: caller(config.Config{})})).GetSession()

	events := transcript.Events(&coveyv1.Created{Tenant: "blue", RootId: first})
	events[0].SessionId = first
	stream := must(w.ImportSession(w.red))
	check(t, stream.Send(&coveyv1.ImportSessionRequest{Project: project, Directory: project, Events: events}))
	for _, session := range []*coveyv1.Session{fork, shell, must(stream.CloseAndRecv()).GetSession()} {
		if session.GetTenant() != "red" || session.GetRootId() == first {
			t.Errorf("got %v", session)
		}
	}
}

func TestAnApprovalHoldsOnlyInItsTenant(t *testing.T) {
	w := newWorld(t)
	w.belongings()
	for ctx, want := range map[context.Context]int{w.red: 1, w.blue: 0} {
		if got := must(w.log.Approvals(t.Context(), project, w.start(ctx, "later"))); len(got) != want {
			t.Errorf("got %v, want %d", got, want)
		}
	}
}

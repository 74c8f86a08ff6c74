package world

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/web/webtest"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// EnvWithCovey is Env with the binaries on the PATH.
func (w *World) EnvWithCovey() []string {
	return append(w.Env(), "PATH="+w.Bin+":"+w.Vars["PATH"])
}

// Browse runs one of the console's scripts in the checkout.
func (w *World) Browse(ctx context.Context, script string, args ...string) (string, error) {
	return webtest.Run(ctx, w.Repo, w.EnvWithCovey(), script, args...)
}

// OpenLarge imports a long session and a wide one, and restarts the daemon. It returns how many
// milliseconds a browser took to show the long one's chat, the wide one's, and the wide one's agents.
func (w *World) OpenLarge(ctx context.Context, steps, children int) ([]string, error) {
	client, err := sdk.Connect(ctx, w.Env(), sdk.Options{Daemon: filepath.Join(w.Bin, "coveyd")})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var ids []string
	for _, events := range [][]*coveyv1.Event{longLog(steps), wideLogs(children)} {
		stream, err := client.ImportSession(ctx)
		if err != nil {
			return nil, err
		}
		for page := range slices.Chunk(events, 1000) {
			_ = stream.Send(&coveyv1.ImportSessionRequest{Project: w.Repo, Directory: w.Repo, Events: page}) // CloseAndRecv has the reason
		}
		imported, err := stream.CloseAndRecv()
		if err != nil {
			return nil, err
		}
		ids = append(ids, imported.GetSession().GetId())
	}
	if _, err := client.StopDaemon(ctx); err != nil {
		return nil, err
	}
	output, err := w.Browse(ctx, "large.mjs", ids[0], strconv.Itoa(steps), ids[1], strconv.Itoa(children))
	return strings.Fields(output), err
}

func longLog(steps int) []*coveyv1.Event {
	var work []proto.Message
	for i := range steps {
		call := &coveyv1.ToolCall{Id: fmt.Sprint("call_", i), ModelCallId: "call", Tool: "read", Arguments: `{"filePath":"README.md"}`}
		work = append(work, replied(fmt.Sprintf("Step %d.", i+1), call), &coveyv1.CallStarted{CallId: call.GetId()}, finished(call))
	}
	return turn("root", &coveyv1.Created{RootId: "root", Title: "A long job"}, append(work, replied("That is all."))...)
}

func wideLogs(children int) []*coveyv1.Event {
	var calls []*coveyv1.ToolCall
	var starts, results []proto.Message
	var logs []*coveyv1.Event
	for i := range children {
		id, title := fmt.Sprint("child_", i), fmt.Sprint("Task ", i+1)
		call := &coveyv1.ToolCall{Id: "call_" + id, ModelCallId: id, Tool: "task", Arguments: fmt.Sprintf(`{"description":%q}`, title)}
		calls, starts, results = append(calls, call), append(starts, &coveyv1.CallStarted{CallId: call.GetId(), ChildId: id}), append(results, finished(call))
		logs = append(logs, turn(id, &coveyv1.Created{ParentId: "root", RootId: "root", Title: title, Depth: 1}, replied("Done."))...)
	}
	work := slices.Concat([]proto.Message{replied("", calls...)}, starts, results, []proto.Message{replied("All have reported.")})
	return append(turn("root", &coveyv1.Created{RootId: "root", Title: "A wide job"}, work...), logs...)
}

func turn(id string, created *coveyv1.Created, work ...proto.Message) []*coveyv1.Event {
	opening := []proto.Message{created, &coveyv1.Prompted{Text: created.GetTitle(), Agent: "build"}, &coveyv1.Delivered{Seqs: []int64{2}}}
	events := transcript.Events(slices.Concat(opening, work, []proto.Message{&coveyv1.Ended{Outcome: coveyv1.Outcome_OUTCOME_FINISHED}})...)
	for i, event := range events {
		event.SessionId, event.Seq, event.Time = id, int64(i+1), timestamppb.New(time.Now())
	}
	return events
}

func replied(text string, calls ...*coveyv1.ToolCall) *coveyv1.Replied {
	parts := []*coveyv1.Part{{Kind: &coveyv1.Part_Text{Text: text}}}
	for _, call := range calls {
		parts = append(parts, &coveyv1.Part{Kind: &coveyv1.Part_Call{Call: call}})
	}
	return &coveyv1.Replied{Message: &coveyv1.Message{Role: coveyv1.Role_ROLE_ASSISTANT, Parts: parts}}
}

func finished(call *coveyv1.ToolCall) *coveyv1.ToolResult {
	return &coveyv1.ToolResult{CallId: call.GetId(), ModelCallId: call.GetModelCallId(), Tool: call.GetTool(), Output: strings.Repeat("A line of output.\n", 100)}
}

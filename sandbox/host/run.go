package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/status"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/journal"
)

// errWorkerLost says that a worker ended in the middle of a request.
var errWorkerLost = errors.New("the sandbox ended")

// Resolve follows links as the agent's sandbox sees them.
func (h *Host) Resolve(ctx context.Context, request *hostv1.ResolveRequest) (*hostv1.ResolveResponse, error) {
	if err := h.fence(request.GetSandbox()); err != nil {
		return nil, err
	}
	at, err := h.place(request.Sandbox)
	if err != nil {
		return nil, refusal(err)
	}
	v, leave := h.visit(request.Sandbox.Id)
	defer leave()
	defer context.AfterFunc(ctx, func() { v.cancel(ctx.Err()) })()
	response := &hostv1.ResolveResponse{}
	err = h.withWorker(v.ctx, v.agent, need{place: at, anyRules: true}, func(w *worker) error {
		resolved, err := w.Resolve(v.ctx, &workerv1.ResolveRequest{Paths: request.Paths})
		for _, path := range resolved.GetPaths() {
			response.Paths = append(response.Paths, w.out(path))
		}
		return lost(err)
	})
	return response, refusal(err)
}

func lost(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (%s)", errWorkerLost, status.Convert(err).Message())
}

// withWorker does something that is safe to repeat, again if the worker is lost.
func (h *Host) withWorker(ctx context.Context, a *agent, n need, do func(*worker) error) (err error) {
	for range attempts {
		w, done, startErr := h.acquire(ctx, a, n)
		if startErr != nil {
			return cmp.Or(ctx.Err(), startErr)
		}
		err = do(w)
		again := errors.Is(err, errWorkerLost) && ctx.Err() == nil
		if again {
			w.stop()
		}
		if done(); !again {
			break
		}
	}
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// A run is one tool call.
type run struct {
	*visit
	*place
	host    *Host
	request *hostv1.RunRequest
	entry   journal.Entry
	say     func(string)
	parent  trace.SpanContext
	// servers names the language servers that a planned edit wants.
	servers []string
}

// Run runs a call, or waits for it if it has begun.
func (h *Host) Run(request *hostv1.RunRequest, stream hostv1.HostService_RunServer) error {
	return h.run(request, stream, (*run).conclude)
}

func (h *Host) run(request *hostv1.RunRequest, stream hostv1.HostService_RunServer, conclude func(*run) (*coveyv1.ToolResult, error)) error {
	call, parent := request.GetCall(), trace.SpanContextFromContext(stream.Context())
	if err := cmp.Or(required("call id", call.GetId()), h.fence(request.GetSandbox())); err != nil {
		return err
	}
	listen := func(text string) error { return stream.Send(&hostv1.RunResponse{Output: text}) }
	key := "run " + request.Sandbox.Id + " " + call.Id
	v, leave := h.visit(request.Sandbox.Id) // From here on, a Release ends the call.
	f, started := launch(h, key, func(say func(string)) (*coveyv1.ToolResult, error) {
		defer leave()
		r := &run{visit: v, host: h, request: request, entry: h.journal.Entry(v.name, fileName(call.Id)), say: say, parent: parent}
		return conclude(r)
	})
	if !started {
		leave()
	}
	result, err := await[*coveyv1.ToolResult](stream.Context(), h, f, listen)
	if err != nil {
		return err
	}
	return stream.Send(&hostv1.RunResponse{Result: result})
}

func (r *run) conclude() (*coveyv1.ToolResult, error) {
	result, err := r.settle()
	if err != nil && errors.Is(context.Cause(r.ctx), errReleased) {
		result, err = failure("The call was interrupted, and changed nothing."), nil
	}
	if err == nil {
		result.CallId, result.Tool = r.request.Call.Id, r.request.Call.Tool
	}
	return result, err
}

func failure(text string) *coveyv1.ToolResult {
	return &coveyv1.ToolResult{Output: valid(text), Failed: true}
}

// settle takes a call from wherever the journal left it to its result.
func (r *run) settle() (*coveyv1.ToolResult, error) {
	begun, err := r.entry.Read()
	switch {
	case err != nil || begun.GetDone():
		return begun.GetResult(), err
	case begun == nil && r.request.SettleOnly:
		return failure("The call was interrupted, and changed nothing."), nil
	}
	if r.place, err = r.host.place(r.request.Sandbox); err != nil {
		return nil, err
	}
	switch effect := r.request.Effect; {
	case begun.GetPlannedResult() != nil:
		return r.completeEdit(begun, true)
	case begun != nil:
		return r.reportInterrupted(begun)
	case effect == hostv1.Effect_EFFECT_READ:
		return r.read()
	case effect == hostv1.Effect_EFFECT_EDIT:
		return r.edit()
	}
	return r.command()
}

func (r *run) need() need {
	return need{place: r.place, grant: r.request.Grant, reads: r.request.Effect == hostv1.Effect_EFFECT_READ}
}

func (r *run) read() (result *coveyv1.ToolResult, err error) {
	call := r.request.Call
	err = r.host.withWorker(r.ctx, r.agent, r.need(), func(w *worker) (err error) {
		var candidates *workerv1.Candidates
		if call.Tool == "grep" || call.Tool == "glob" {
			if candidates, err = r.candidates(r.ctx, call); err != nil {
				return err
			} else if candidates == nil || len(candidates.Through) > 0 {
				release, err := r.index.Admit(r.ctx)
				if err != nil {
					return err
				}
				defer release()
			}
		}
		response, err := r.call(w, candidates, r.say)
		if result = response.GetResult(); len(response.GetServers()) > 0 {
			return r.consult(w, response.Servers, result, true)
		}
		return err
	})
	return result, err
}

// call has the worker run the call, and returns its last response.
func (r *run) call(w *worker, candidates *workerv1.Candidates, output func(string)) (*workerv1.RunResponse, error) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	stream, err := w.Run(ctx, &workerv1.RunRequest{Call: w.callIn(r.request.Call), ReadRules: r.sandbox.ReadRules, Candidates: candidates})
	for err == nil {
		var response *workerv1.RunResponse
		if response, err = stream.Recv(); response.GetOutput() != "" {
			output(w.out(response.Output))
		}
		if response.GetResult() != nil {
			w.resultOut(response.Result)
			r.trace(response)
			return response, nil
		}
	}
	return nil, lost(err)
}

func (r *run) trace(response *workerv1.RunResponse) {
	call := r.request.Call
	_, span := otel.Tracer("github.com/covey-dev/covey/sandbox/host").Start(
		trace.ContextWithSpanContext(context.Background(), r.parent), "sandbox "+call.Tool,
		trace.WithTimestamp(response.Started.AsTime()),
		trace.WithAttributes(
			attribute.String("gen_ai.tool.name", call.Tool), attribute.String("gen_ai.tool.call.id", call.Id),
			attribute.String("covey.session.id", r.sandbox.Id),
		))
	if response.Result.Failed {
		span.SetStatus(otelcodes.Error, "the tool failed")
	}
	span.End(trace.WithTimestamp(response.Finished.AsTime()))
}

// begin makes a call's intent durable, after which it never starts again.
func (r *run) begin(intent *hostv1.JournalEntry) error {
	if r.ownsView() {
		if err := r.view.SetMerged(false); err != nil {
			return err
		}
	}
	if err := r.entry.Begin(intent); err != nil || r.held == nil {
		return err
	}
	return r.held.begin(r, intent)
}

// finish journals a result. The call has had its effect, so the result stands even if that fails.
func (r *run) finish(result *coveyv1.ToolResult) (*coveyv1.ToolResult, error) {
	if r.ownsView() {
		r.view.Flush(result.Changes)
	}
	_ = r.entry.Append(&hostv1.JournalEntry{Done: true, Result: result})
	r.agent.mu.Lock()
	r.journalled++
	trim := r.journalled%journalEntries == 0
	r.agent.mu.Unlock()
	if trim {
		r.host.journal.Trim(r.agent.name, journalEntries, time.Time{})
	}
	r.host.flushSoon(r.project, result.Changes)
	r.host.boundSnapshots(r.project)
	return result, nil
}

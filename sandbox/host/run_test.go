package host

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/fileset"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/sandbox/journal"
)

const untilGo = "until [ -e go ]; do sleep 0.02; done"

func TestCallOutlivesItsStreamAndRunsOnce(t *testing.T) {
	w := newWorld(t, "overlay")
	r := request(w.root, "bash", "command", "echo x >> log; echo started; "+untilGo+"; echo ended")
	r.Again = true // It never began, so it runs.
	w.leaveRunning(r)
	w.user("touch go")
	w.contains(w.run(r).Output, "started\nended")
	w.restart()
	w.contains(w.run(r).Output, "started\nended")
	w.equal(w.user("cat log"), "x")
}

func TestSettleOnlyStartsNothing(t *testing.T) {
	w := newWorld(t, "overlay")
	r := request(w.root, "bash", "command", "touch ran")
	r.SettleOnly = true
	w.contains(w.run(r).Output, "interrupted")
	w.equal(w.user("ls"), "")
}

func TestReleaseInterruptsWithPartialOutputAndChanges(t *testing.T) {
	eachKind(t, func(w *world) {
		r := request(w.root, "bash", "command", "echo x >> log; echo partial; sleep 600")
		w.leaveRunning(r)
		_, err := w.host.Release(w.Context(), &hostv1.ReleaseRequest{SandboxId: "root"})
		w.must(err)
		result := w.run(r)
		w.contains(result.Output, "partial", "interrupted")
		w.equal(paths(result.Changes), "[log]")
		w.equal(w.sh(w.root, "cat log"), "x")
	})
}

func TestLostWorkerInterruptsItsCommandAndIsReplaced(t *testing.T) {
	w := newWorld(t, "overlay")
	r := request(w.root, "bash", "command", "echo partial; sleep 600")
	w.leaveRunning(r)
	w.must(w.host.agents["root"].worker.process.Stop())
	w.contains(w.run(r).Output, "partial", "interrupted")
	w.equal(w.sh(w.root, "echo next"), "next")
}

func TestKilledHostReportsItsCommandWithAllThatItChanged(t *testing.T) {
	w := newWorld(t, "overlay")
	w.commit("echo secret > .gitignore; echo old | tee f gone later secret; mkdir d; echo old > d/moved")
	w.user("echo dirty > dirty")
	r := request(w.root, "bash", "command", "echo x >> log; echo partial; "+untilGo+
		"; echo new | tee f dirty later; rm gone .gitignore go; mv d e; touch last; sleep 600")
	w.must(w.host.Close())
	victim := exec.Command(os.Args[0], "serve-one-call", w.state, workerPath, protojson.Format(r))
	w.must(victim.Start())
	stop := sync.OnceFunc(func() { _, _ = victim.Process.Kill(), victim.Wait() })
	defer stop()
	entry := w.state + "/journal/root/" + r.Call.Id
	w.waitFor("the journal", func() bool {
		text, _ := os.ReadFile(entry)
		return strings.Contains(string(text), "partial")
	})
	// The host sees none of the last writes.
	w.must(victim.Process.Signal(syscall.SIGSTOP))
	w.user("touch go")
	w.waitFor("the last write", func() bool { return !modified(w.repo + "/last").IsZero() })
	stop()
	stopped := time.Now().Add(-outlivesNote)
	w.must(os.Chtimes(entry, stopped, stopped))
	time.Sleep(50 * time.Millisecond) // File times are coarse.
	w.user("echo mine >> later")
	w.restart()
	result := w.run(r)
	w.contains(result.Output, "partial", "interrupted")
	w.equal(result.UnsavedPaths, "[later secret]")
	w.equal(w.user("cat log"), "x")
	w.undo(result.Changes)
	w.equal(w.user("ls -A | xargs; cat f gone d/moved dirty later | xargs"), ".git .gitignore d dirty f gone later secret\nold old old dirty new mine")
}

func TestJournalledEditIsSettledByHash(t *testing.T) {
	w := newWorld(t, "overlay")
	version := func(text string) *coveyv1.FileVersion {
		return &coveyv1.FileVersion{Hash: fileset.Hash([]byte(text)), Mode: 0o100644}
	}
	cutOff := func() *coveyv1.ToolResult {
		r := request(w.root, "write", "filePath", "never", "content", "planned again")
		intent := &hostv1.JournalEntry{PlannedResult: &coveyv1.ToolResult{Output: "planned"}}
		for _, name := range []string{"/a", "/b"} {
			intent.Writes = append(intent.Writes, &workerv1.Write{Path: []byte(w.repo + name), Before: version("old"), After: version("new"), Content: []byte("new")})
		}
		w.must(journal.Journal{Dir: w.state + "/journal"}.Entry("root", r.Call.Id).Begin(intent))
		return w.run(r)
	}
	w.user("printf new > a; printf old > b")
	w.equal(cutOff().Output+w.user("cat *"), "plannednewnew")
	w.user("printf old > a; printf mine > b")
	w.contains(cutOff().Output, "interrupted")
	w.equal(w.user("cat *"), "oldmine")
}

func TestMergeCutOffHalfwayIsCompleted(t *testing.T) {
	for _, meanwhile := range []string{"true", "echo user >> b"} {
		t.Run(meanwhile, func(t *testing.T) {
			w := newWorld(t, "overlay")
			w.commit("seq 9 | tee a b")
			c := w.fork(w.root, "c")
			w.step(c, "sed -i 1d a b")
			parent, err := w.host.place(w.root)
			w.must(err)
			child, err := parent.views.Get("c")
			w.must(err)
			intent, err := parent.planMerge(w.Context(), child, nil)
			w.must(err)
			w.must(w.host.journal.Entry("c", "merge-m").Begin(intent))
			w.must(w.host.apply(parent, intent.PlannedChanges[:1]))
			w.restart()
			w.user(meanwhile)
			w.equal(paths(w.tryMerge("m", w.root, c).Changes), "[a b]")
			w.equal(w.user("head -qn1 a b; grep -c user b || true"), fmt.Sprint("2\n2\n", strings.Count(meanwhile, "user")))
		})
	}
}

func TestOlderEpochIsRefusedEvenAfterARestart(t *testing.T) {
	w := newWorld(t, "unconfined")
	newer := proto.CloneOf(w.root)
	newer.Epoch = 2
	w.step(newer, "true")
	w.restart()
	_, err := w.try(w.Context(), request(w.root, "bash", "command", "touch stale"), nil)
	w.equal(status.Code(err), codes.FailedPrecondition)
	w.equal(w.user("ls"), "")
}

func TestSandboxIsRestartedOnlyWhenItsDescriptionChanges(t *testing.T) {
	w := newWorld(t, "overlay")
	w.step(w.root, "true")
	first, next := w.host.agents["root"].worker, proto.CloneOf(w.root)
	next.Epoch++
	w.step(next, "touch writable")
	w.equal(w.host.agents["root"].worker == first, true)
	next.ReadOnly = true
	w.equal(w.sh(next, "touch x 2>/dev/null || echo refused"), "refused")
	w.equal(first.alive(), false)
}

func TestGrantLastsForOneCall(t *testing.T) {
	w := newWorld(t, "overlay")
	w.user("mkdir ../outside")
	for _, s := range []*hostv1.Sandbox{w.root, w.fork(w.root, "c")} {
		file := w.top + "/outside/" + s.Id
		w.step(s, "echo 1 > f")
		r := request(s, "bash", "command", "echo 2 >> f; cp f "+file)
		r.Grant = &hostv1.Grant{Writable: []string{w.top + "/outside"}}
		w.equal(paths(w.run(r).Changes), "[f]")
		w.equal(w.sh(s, "(echo 3 > "+file+") 2>/dev/null || true; cat f"), "1\n2")
		w.equal(w.user("cat "+file), "1\n2")
		r = request(s, "read", "filePath", file)
		r.Grant = &hostv1.Grant{Readable: []string{file}}
		w.contains(w.run(r).Output, "2: 2")
	}
}

func TestParallelEditsOfOneFileBothLand(t *testing.T) {
	w := newWorld(t, "overlay")
	for range 10 {
		w.user("printf 'red\\nblue\\n' > f")
		seen := w.run(request(w.root, "read", "filePath", "f")).Seen
		var edits sync.WaitGroup
		for _, word := range []string{"red", "blue"} {
			r := request(w.root, "edit", "filePath", "f", "oldString", word, "newString", strings.ToUpper(word))
			r.Call.Seen = seen
			edits.Go(func() { _, _ = w.try(w.Context(), r, nil) })
		}
		edits.Wait()
		w.equal(w.user("cat f"), "RED\nBLUE")
	}
}

func TestBuildsWaitTheirTurnButQuickCommandsDoNot(t *testing.T) {
	w := newWorld(t, "unconfined")
	w.root.Settings = []byte(`{"backend": "none", "max_builds": 1}`)
	w.user("printf '#!/bin/sh\\necho $1 | tee -a log; " + untilGo + "\\n' > make; chmod +x make")
	first, second := request(w.root, "bash", "command", "./make first"), request(w.root, "bash", "command", "./make second")
	w.leaveRunning(first)
	w.leaveRunning(second)
	w.equal(w.sh(w.root, "sleep 0.1; cat log; touch go"), "first")
	w.contains(w.run(second).Output, "second")
}

func TestNamedBackendMustWorkAndAutoSaysWhyItFellBack(t *testing.T) {
	w := newWorld(t, "unconfined")
	broken, err := New(Options{Dir: w.top + "/other", Worker: w.top + "/missing"})
	w.must(err)
	defer broken.Close()
	prepare := func(name string) (*hostv1.PrepareResponse, error) {
		w.root.Settings = fmt.Appendf(nil, `{"backend": %q}`, name)
		return broken.Prepare(w.Context(), &hostv1.PrepareRequest{Sandbox: w.root})
	}
	response, err := prepare("auto")
	w.equal([]any{response.GetUnconfined() != "", err}, "[true <nil>]")
	_, err = prepare("jail")
	w.contains(err, `"jail"`)
	_, err = prepare("bubblewrap")
	w.contains(err, "does not work here")
	report, err := broken.Diagnose(w.Context(), &hostv1.DiagnoseRequest{Sandbox: w.root})
	w.must(err)
	w.equal([]any{report.Checks[0].Name, report.Checks[0].Health}, "[sandbox HEALTH_BROKEN]")
	w.contains(report, "ripgrep", "snapshots 0.0 MB")
}

func TestServersOwnBackendOutranksAJobsSettings(t *testing.T) {
	w := newWorld(t, "overlay")
	w.host.forced, w.root.Settings = w.host.confined, []byte(`{"backend": "none"}`)
	w.step(w.root, "touch ../outside 2>/dev/null || true")
	w.user("test ! -e ../outside")
}

func TestCallIsTracedUnderItsCaller(t *testing.T) {
	w := newWorld(t, "unconfined")
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	ctx, caller := otel.Tracer("test").Start(context.Background(), "caller")
	_, err := w.try(ctx, request(w.root, "bash", "command", "sleep 0.05"), nil)
	w.must(err)
	for _, span := range spans.Ended() {
		if span.Parent().SpanID() == caller.SpanContext().SpanID() {
			w.equal([]any{span.Name(), span.EndTime().Sub(span.StartTime()) >= 50*time.Millisecond}, "[sandbox bash true]")
			return
		}
	}
	t.Fatal("no span has the caller as its parent")
}

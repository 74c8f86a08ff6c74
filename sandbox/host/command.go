package host

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/covey-dev/covey/internal/shell"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/checkout"
	"github.com/covey-dev/covey/sandbox/snapshot"
)

const (
	// keptOutput is how much of each end of a command's output is kept in case it is interrupted.
	keptOutput = 12 << 10
	// A running command's progress is journalled after firstNote, then ever less often, up to lastNote.
	firstNote, lastNote = 10 * time.Millisecond, 500 * time.Millisecond
	// outlivesNote is how long after its last note a command that died with its host may have written.
	outlivesNote = 2 * time.Second
	// everything stands, among unsaved paths, for changes that could not be listed.
	everything = "."
)

// A step records a command's changes.
type step interface {
	End() (changes []*coveyv1.FileChange, unsaved []string, err error)
}

func (r *run) command() (*coveyv1.ToolResult, error) {
	if shell.Heavy(commandOf(r.request.Call)) {
		limit := cmp.Or(max(r.settings.MaxBuilds, 0), max(2, runtime.NumCPU()/2))
		if err := r.host.builds.take(r.ctx, limit, func() { r.say("Waiting for other builds to end.\n") }); err != nil {
			return nil, err
		}
		defer r.host.builds.give()
	}
	w, done, err := r.host.acquire(r.ctx, r.agent, r.need())
	if err != nil {
		return nil, err
	}
	defer done()
	recording, recordErr := r.record()
	result, err := r.execute(w, recording)
	if recording != nil {
		changes, unsaved, endErr := recording.End()
		if recordErr = endErr; err == nil {
			result.Changes, result.UnsavedPaths = changes, quoted(unsaved)
		}
	}
	if err != nil {
		return nil, err
	}
	if recordErr != nil {
		result.UnsavedPaths = append(result.UnsavedPaths, everything)
	}
	return r.finish(result)
}

// record starts a step, unless the call can change nothing or snapshots are off.
func (r *run) record() (step, error) {
	switch {
	case r.sandbox.NoSnapshots, r.sandbox.ReadOnly && len(r.sandbox.Writable) == 0 && r.request.Grant == nil:
		return nil, nil
	case r.view != nil:
		return started(r.view.Begin(r.store, r.rules()))
	}
	return started(r.checkout.Begin(r.ctx))
}

func started(s step, err error) (step, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// execute runs the command exactly once. Its error means that the command never began.
func (r *run) execute(w *worker, recording step) (*coveyv1.ToolResult, error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	intent := &hostv1.JournalEntry{}
	if s, ok := recording.(*checkout.Step); ok {
		intent.Baseline, intent.BaselineOffset = &s.Mark.Baseline, s.Mark.Offset
	}
	if err := r.begin(intent); err != nil {
		return nil, err
	}
	output := &ends{}
	ctx, stop := context.WithCancel(r.ctx)
	var noting sync.WaitGroup
	noting.Go(func() { r.noteProgress(ctx, output) })
	response, err := r.call(w, nil, func(text string) {
		output.add(text)
		r.say(text)
	})
	stop()
	noting.Wait()
	if err == nil {
		return response.Result, nil
	}
	w.stop() // Only when its processes are gone are its changes complete.
	if cause := context.Cause(r.ctx); errors.Is(cause, errReleased) {
		return interrupted(output.String(), "it was cancelled"), nil
	} else if cause != nil {
		return interrupted(output.String(), "Covey was stopped"), nil
	}
	return interrupted(output.String(), "its sandbox ended"), nil
}

// noteProgress journals that a command still runs and what it has printed, for use after a crash.
func (r *run) noteProgress(ctx context.Context, output *ends) {
	noted := 0
	for wait := firstNote; ; wait = min(2*wait, lastNote) {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		note := &hostv1.JournalEntry{}
		if head := output.start(); len(head) > noted {
			note.Output, noted = []string{valid(head[noted:])}, len(head)
		}
		if r.entry.Append(note) != nil {
			return
		}
	}
}

// reportInterrupted settles a command that an earlier host began.
func (r *run) reportInterrupted(begun *hostv1.JournalEntry) (*coveyv1.ToolResult, error) {
	result := interrupted(strings.Join(begun.Output, ""), "Covey was stopped")
	if begun.Baseline != nil {
		mark := checkout.Mark{Baseline: begun.GetBaseline(), Offset: begun.BaselineOffset}
		changes, unsaved, err := r.checkout.Finish(context.WithoutCancel(r.ctx), mark, r.entry.Written().Add(outlivesNote))
		if result.Changes, result.UnsavedPaths = changes, quoted(unsaved); err != nil {
			result.UnsavedPaths = []string{everything}
		}
	}
	return r.finish(result)
}

func interrupted(output, reason string) *coveyv1.ToolResult {
	if output != "" {
		output = strings.TrimSuffix(output, "\n") + "\n\n"
	}
	return failure(output + "The command was interrupted: " + reason + ". It was not run again, and may have done part of its work.")
}

// quoted makes paths fit to show, and bounds their number.
func quoted(paths []string) []string {
	const limit = 1000
	shown := make([]string, min(len(paths), limit))
	for i := range shown {
		shown[i] = snapshot.Quote(paths[i])
	}
	if len(paths) > limit {
		shown = append(shown, everything)
	}
	return shown
}

// ends keeps the start and the end of a text.
type ends struct {
	mu         sync.Mutex
	head, tail string
	cut        bool
}

func (e *ends) add(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	room := min(keptOutput-len(e.head), len(text))
	e.head, e.tail = e.head+text[:room], e.tail+text[room:]
	if extra := len(e.tail) - keptOutput; extra > 0 {
		e.tail, e.cut = e.tail[extra:], true
	}
}

func (e *ends) start() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.head
}

func (e *ends) String() string {
	if e.cut {
		return e.head + "\n[output left out]\n" + e.tail
	}
	return e.head + e.tail
}

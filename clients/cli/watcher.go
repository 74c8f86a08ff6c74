package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/term"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/opencode"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	frameTime     = 100 * time.Millisecond
	maxTreeHeight = 20
	maxTreeWidth  = 120
)

// watcher shows a job until it ends. All but catchInterrupts' goroutine runs in follow's loop.
type watcher struct {
	*app
	client *sdk.Client
	caller *coveyv1.Caller
	job    *sdk.Job

	screen   *display.Screen
	live     *os.File // the terminal that shows the tree, if any
	progress progress
	json     *opencode.Stream
	prompter
	// held are the lines that came while a question was on the screen.
	held []display.Row

	// batched says that the job is a map or a best that the user started, before any model had replied.
	batched, replied bool

	interrupted chan struct{}
}

func (a *app) newWatcher(client *sdk.Client, caller *coveyv1.Caller, asJSON, thinking bool) *watcher {
	w := &watcher{app: a, client: client, caller: caller, screen: &display.Screen{Out: a.stderr}, interrupted: make(chan struct{})}
	w.progress = progress{print: w.print, thinking: thinking && !asJSON}
	w.prompter = prompter{keyboard: a.openKeyboard(), handled: map[string]bool{}}
	if asJSON {
		w.json = &opencode.Stream{Out: a.stdout, Thinking: thinking}
	}
	if file, ok := terminalFile(a.stderr); ok && a.env.Get("TERM") != "dumb" {
		w.screen.Colour = a.env.Get("NO_COLOR") == ""
		if !asJSON {
			w.live = file
		}
	}
	return w
}

// catchInterrupts makes the first Ctrl-C cancel the job, and the second end the context.
func (w *watcher) catchInterrupts(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt)
	go func() {
		defer signal.Stop(signals)
		for _, react := range []func(){
			func() { close(w.interrupted) },
			func() {
				cancel(&exitError{exitCancelled, "left before the job had ended; `covey session list` shows its state"})
			},
		} {
			select {
			case <-signals:
				react()
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (w *watcher) wasInterrupted() bool {
	select {
	case <-w.interrupted:
		return true
	default:
		return false
	}
}

// causeOf prefers the reason why a context ended to the error that this caused.
func causeOf(ctx context.Context, err error) error { return cmp.Or(context.Cause(ctx), err) }

// followToAnswer follows a job, prints its answer, and turns any other outcome into an error.
func (w *watcher) followToAnswer(ctx context.Context, job *sdk.Job) error {
	w.job = job
	err := w.follow(ctx)
	w.closeDialogue("")
	w.screen.Draw(nil)
	if errors.Is(err, sdk.ErrStopped) {
		return fmt.Errorf("%w; `covey resume %s` goes on with the job", err, job.ID)
	} else if err != nil {
		return causeOf(ctx, err)
	}
	ended := job.Ended()
	if answer := strings.TrimRight(ended.GetAnswer(), "\r\n"); answer != "" && w.json == nil {
		if err := w.printText(answer); err != nil {
			return err
		}
	}
	switch ended.GetOutcome() {
	case coveyv1.Outcome_OUTCOME_FINISHED:
		return nil
	case coveyv1.Outcome_OUTCOME_CANCELLED:
		return &exitError{exitCancelled, "cancelled"}
	}
	return errors.New(cmp.Or(ended.GetError(), "the job failed"))
}

func (w *watcher) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	batches, failed := make(chan *coveyv1.WatchResponse), make(chan error, 2)
	watch := &coveyv1.WatchRequest{SessionId: w.job.ID, AfterSeq: w.job.Seq(), Tree: true}
	go func() {
		failed <- w.client.Follow(ctx, watch, w.caller, func(batch *coveyv1.WatchResponse) bool {
			select {
			case batches <- batch:
			case <-ctx.Done(): // The stream then ends with the reason.
			}
			return true
		})
	}()
	var frames <-chan time.Time
	if w.live != nil || w.keyboard != nil {
		frames = time.Tick(frameTime)
	}
	for interrupted := w.interrupted; ; {
		select {
		case batch := <-batches:
			if err := w.apply(batch); err != nil || w.job.Ended() != nil {
				return err
			}
			w.reviewAsks()
		case <-frames:
			w.reviewAsks()
			w.draw()
		case line, ok := <-w.typed():
			w.readAnswer(ctx, line, ok)
		case line := <-w.notify:
			w.print(display.Yellow, "! "+line)
		case <-interrupted:
			interrupted = nil
			w.closeDialogue("")
			w.print(display.Yellow, "cancelling; Ctrl-C again leaves without waiting")
			go func() {
				if _, err := w.client.Cancel(ctx, &coveyv1.CancelRequest{SessionId: watch.GetSessionId()}); err != nil {
					failed <- errors.New("cannot cancel: " + status.Convert(err).Message())
				}
			}()
		case err := <-failed:
			return err
		}
	}
}

func (w *watcher) apply(batch *coveyv1.WatchResponse) error {
	for _, session := range batch.GetSessions() {
		if w.live == nil && session.GetId() != w.job.ID {
			w.progress.subagent(w.job.Sessions[session.GetId()], session)
		}
		if session.GetOverBudget() && session.GetId() == w.job.ID {
			return errors.New("parked, with its work kept: " + session.GetActivity())
		}
	}
	for _, event := range w.job.Apply(batch) {
		w.progress.event(event)
		w.replied = w.replied || event.GetReplied() != nil && event.GetReplied().GetFinish() != "user"
		w.batched = w.batched || event.GetBatchStarted() != nil && !w.replied
		if w.json != nil {
			if err := w.json.Write(event); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watcher) print(tone display.Tone, text string) {
	if w.dialogue != nil {
		w.held = append(w.held, display.Row{Text: text, Tone: tone})
		return
	}
	w.screen.Print(tone, text)
}

func (w *watcher) draw() {
	if w.live == nil || w.dialogue != nil || inBackground(w.live) {
		return
	}
	width, height, err := term.GetSize(int(w.live.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	// The last column stays empty: some terminals wrap as soon as it is written.
	width = min(width-1, maxTreeWidth)
	bar := display.Progress(w.job, time.Now(), width)
	w.screen.Draw(append(display.Tree(w.job, time.Now(), width, max(1, min(height-4-len(bar), maxTreeHeight))), bar...))
}

package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// withdrawalPause keeps an answer that was meant for a withdrawn ask from reaching the next one.
const withdrawalPause = 1500 * time.Millisecond

// prompter is the part of a watcher that puts asks to the user, one at a time.
type prompter struct {
	// keyboard is nil when nobody can answer here.
	keyboard *keyboard
	// dialogue is the ask on the screen, if any.
	dialogue *dialogue
	// handled holds the asks that were answered or announced.
	handled    map[string]bool
	quietUntil time.Time
}

func (p *prompter) typed() <-chan string {
	if p.keyboard == nil {
		return nil
	}
	return p.keyboard.lines
}

// reviewAsks drops a question that no longer waits, and puts or announces the next.
func (w *watcher) reviewAsks() {
	asks := w.job.Asks()
	if w.dialogue != nil {
		if slices.ContainsFunc(asks, func(ask *coveyv1.Ask) bool { return ask.GetId() == w.dialogue.ask.GetId() }) {
			return
		}
		w.closeDialogue("(settled elsewhere)")
		w.quietUntil = time.Now().Add(withdrawalPause)
	}
	if w.wasInterrupted() || time.Now().Before(w.quietUntil) {
		return
	}
	for _, ask := range asks {
		switch {
		case w.handled[ask.GetId()]:
		case w.keyboard == nil:
			w.handled[ask.GetId()] = true
			w.print(display.Yellow, display.Line(fmt.Sprintf("? %s; waiting for `covey answer %s`", ask.GetTitle(), ask.GetId())))
		default:
			w.keyboard.listen()
			w.dialogue = &dialogue{ask: ask}
			w.screen.Print(display.Yellow, "\n? "+askHeading(ask, w.job.Sessions[ask.GetSessionId()]))
			if body := askBody(ask); body != "" {
				w.screen.Print(display.Plain, body)
			}
			w.showQuestion()
			return
		}
	}
}

func (w *watcher) showQuestion() {
	fmt.Fprint(w.stderr, display.Text(w.dialogue.question()), "\n> ")
}

// readAnswer takes a typed line; ok is false at the end of input.
func (w *watcher) readAnswer(ctx context.Context, line string, ok bool) {
	if !ok {
		w.keyboard = nil
		w.closeDialogue("(no more input)")
		w.reviewAsks()
	}
	if w.dialogue == nil {
		return
	}
	ask := w.dialogue.ask
	answer, err := w.dialogue.reply(line)
	if err != nil {
		w.screen.Print(display.Red, err.Error())
	}
	if answer == nil {
		w.showQuestion()
		return
	}
	w.dialogue = nil
	w.releaseHeld()
	request := &coveyv1.AnswerAskRequest{SessionId: ask.GetSessionId(), Answer: answer, Caller: w.caller}
	if _, err := w.client.AnswerAsk(ctx, request); err != nil {
		w.print(display.Red, "the answer was not taken: "+status.Convert(err).Message())
		w.quietUntil = time.Now().Add(withdrawalPause)
		return
	}
	w.handled[ask.GetId()] = true
}

// closeDialogue ends the line of an unanswered question, if there is one.
func (w *watcher) closeDialogue(why string) {
	if w.dialogue != nil {
		w.dialogue = nil
		w.screen.Print(display.Dim, why)
		w.releaseHeld()
	}
}

func (w *watcher) releaseHeld() {
	for _, row := range w.held {
		w.screen.Print(row.Tone, row.Text)
	}
	w.held = nil
}

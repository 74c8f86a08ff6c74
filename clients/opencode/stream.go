package opencode

import (
	"io"

	"github.com/covey-dev/covey/clients/display"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Stream writes a session's events as the lines of `run --format json`.
type Stream struct {
	Out io.Writer
	// Thinking includes the model's reasoning.
	Thinking bool

	step    *draft
	written int
}

type line struct {
	Type      string   `json:"type"`
	Timestamp int64    `json:"timestamp"`
	SessionID string   `json:"sessionID"`
	Part      *part    `json:"part,omitempty"`
	Error     *failure `json:"error,omitempty"`
}

var lineTypes = map[string]string{
	"step-start": "step_start", "text": "text", "reasoning": "reasoning", "tool": "tool_use", "step-finish": "step_finish",
}

// Write writes the lines that an event completes, which may be none.
func (s *Stream) Write(event *coveyv1.Event) error {
	switch {
	case event.GetReplied() != nil:
		s.step, s.written = newStep(event), 0
	case event.GetCallFinished() != nil && s.step != nil:
		s.step.settle(event)
	case event.GetEnded() != nil && failureOf(event.GetEnded()) != nil:
		return s.write(event, line{Type: "error", Error: failureOf(event.GetEnded())})
	default:
		return nil
	}
	for ; s.written < len(s.step.parts); s.written++ {
		if p := &s.step.parts[s.written]; p.Type != "reasoning" || s.Thinking {
			if err := s.write(event, line{Type: lineTypes[p.Type], Part: p}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Stream) write(event *coveyv1.Event, l line) error {
	l.Timestamp, l.SessionID = millis(event.GetTime()), event.GetSessionId()
	return display.WriteJSON(s.Out, "", l, "\n")
}

package transcript

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Events wraps payloads, such as a *coveyv1.Notice, as events for the log to number and stamp.
// Each type of payload belongs to one kind of event; any other type is a bug and panics.
func Events(payloads ...proto.Message) []*coveyv1.Event {
	events := make([]*coveyv1.Event, len(payloads))
	for i, payload := range payloads {
		events[i] = wrap(payload)
	}
	return events
}

func wrap(payload proto.Message) *coveyv1.Event {
	event, value := &coveyv1.Event{}, payload.ProtoReflect()
	kinds := event.ProtoReflect().Descriptor().Oneofs().ByName("kind").Fields()
	for i := range kinds.Len() {
		if field := kinds.Get(i); field.Message() == value.Descriptor() {
			event.ProtoReflect().Set(field, protoreflect.ValueOfMessage(value))
			return event
		}
	}
	panic(fmt.Sprintf("%T is no kind of event", payload))
}

// Cancel returns the event that stops a session's turn, or none if it is idle or stopping already.
func Cancel(state *State) ([]*coveyv1.Event, error) {
	if !state.Turn.Open || state.Turn.Stop != nil {
		return nil, nil
	}
	return Events(&coveyv1.CancelRequested{}), nil
}

// ResultOf returns the result, and with it the changes to files, that an event carries, or nil.
func ResultOf(e *coveyv1.Event) *coveyv1.ToolResult {
	return cmp.Or(e.GetCallFinished(), e.GetTaskReported().GetResult(), e.GetTargetEnded().GetMerge())
}

// Package audit makes the entries of the audit log.
package audit

import (
	"context"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/store"
)

// How much of each text and each list an entry keeps.
const maxText, maxItems = 64 << 10, 1000

// Detail gives a message as JSON, with long texts and lists cut. It leaves out imported events, all fields of
// bytes, which hold files and a caller's secrets, and fields marked debug_redact.
func Detail(message proto.Message) string {
	kept := proto.Clone(message)
	_ = protorange.Range(kept.ProtoReflect(), func(path protopath.Values) error { // only this function could fail it
		m, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		for field, value := range m.Range {
			options, _ := field.Options().(interface{ GetDebugRedact() bool })
			if field.Kind() == protoreflect.BytesKind || field.Name() == "events" || options != nil && options.GetDebugRedact() {
				m.Clear(field)
			} else if text, ok := value.Interface().(string); ok && len(text) > maxText {
				m.Set(field, protoreflect.ValueOfString(transcript.Clip(text, maxText)))
			} else if field.IsList() {
				cutList(value.List())
			}
		}
		return nil
	})
	encoded, _ := protojson.Marshal(kept)                // it came from the wire or the log, so it is valid
	compact, _ := json.Marshal(json.RawMessage(encoded)) // protojson varies its spacing on purpose
	return string(compact)
}

func cutList(list protoreflect.List) {
	list.Truncate(min(list.Len(), maxItems))
	for i := range list.Len() {
		if text, ok := list.Get(i).Interface().(string); ok {
			list.Set(i, protoreflect.ValueOfString(transcript.Clip(text, maxText)))
		}
	}
}

// Calls records the tool calls that events start or finish. It comes before they are appended, so no
// call runs unrecorded, and doing it twice does no harm.
func Calls(ctx context.Context, s *store.Store, state *transcript.State, events []*coveyv1.Event) error {
	for _, event := range events {
		id, outcome := event.GetCallStarted().GetCallId(), ""
		if result := event.GetCallFinished(); result != nil {
			if id, outcome = result.GetCallId(), "OK"; result.GetFailed() {
				outcome = "Failed"
			}
		}
		call := state.Pending(id)
		if call == nil {
			continue
		}
		err := s.Audit(ctx, state.Session.GetTenant(), &coveyv1.AuditEntry{
			Id: id, Action: "ToolCall", Job: state.Session.GetRootId(), Outcome: outcome,
			Detail: Detail(&coveyv1.ToolCall{Tool: call.GetTool(), Arguments: call.GetArguments()}),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

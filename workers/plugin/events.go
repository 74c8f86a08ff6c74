package plugin

import (
	"context"
	"log/slog"
	"path/filepath"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// EventHook hears of what happens in a session.
const EventHook = "event"

// Tell passes an event of the log to the hooks, as OpenCode's events. No job waits for it.
func (h *Host) Tell(ctx context.Context, session *coveyv1.Session, event *coveyv1.Event) {
	tell := func(kind string, properties object) {
		properties["sessionID"] = session.GetId()
		if _, err := Run[object](ctx, h, EventHook, object{"event": object{"type": kind, "properties": properties}}, nil); err != nil {
			slog.Warn("an event hook failed", "event", kind, "error", err)
		}
	}
	info := object{"id": session.GetId(), "title": session.GetTitle(), "directory": session.GetDirectory()}
	if parent := session.GetParentId(); parent != "" {
		info["parentID"] = parent
	}
	switch kind := event.GetKind().(type) {
	case *coveyv1.Event_Created:
		tell("session.created", object{"info": info})
	case *coveyv1.Event_Titled:
		info["title"] = kind.Titled.GetTitle()
		tell("session.updated", object{"info": info})
	case *coveyv1.Event_Prompted:
		tell("session.status", object{"status": object{"type": "busy"}})
	case *coveyv1.Event_CallFinished:
		for _, change := range kind.CallFinished.GetChanges() {
			tell("file.edited", object{"file": filepath.Join(session.GetProject(), string(change.GetPath()))})
		}
	case *coveyv1.Event_Asked:
		tell("permission.asked", object{"id": kind.Asked.GetId(), "title": kind.Asked.GetTitle()})
	case *coveyv1.Event_Answered:
		tell("permission.replied", object{"requestID": kind.Answered.GetAskId()})
	case *coveyv1.Event_TodosChanged:
		tell("todo.updated", object{"todos": kind.TodosChanged.GetTodos()})
	case *coveyv1.Event_Compacted:
		tell("session.compacted", object{})
	case *coveyv1.Event_Ended:
		if reason := kind.Ended.GetError(); reason != "" {
			tell("session.error", object{"error": object{"name": "UnknownError", "data": object{"message": reason}}})
		}
		tell("session.status", object{"status": object{"type": "idle"}})
		tell("session.idle", object{})
	}
}

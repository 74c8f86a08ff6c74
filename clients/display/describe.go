package display

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Words turns the name of an enum's value, less its prefix, into plain words.
func Words(value interface{ String() string }, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "_", " ")
}

// State says in a word or three where a session stands.
func State(session *coveyv1.Session) string {
	if ended := session.GetEnded(); ended != nil && !sdk.Open(session) {
		return Words(ended.GetOutcome(), "OUTCOME_")
	}
	return Words(session.GetStatus(), "STATUS_")
}

// Call names a tool call and its main argument in a line.
func Call(call *coveyv1.ToolCall) string {
	var arguments map[string]any
	_ = json.Unmarshal([]byte(call.GetArguments()), &arguments) // Without them, the tool's name will do.
	for _, name := range []string{"command", "filePath", "pattern", "url", "query", "description", "path"} {
		if value, _ := arguments[name].(string); value != "" {
			return Line(call.GetTool() + " " + value)
		}
	}
	return Line(call.GetTool())
}

// Lasting lists what an approval for the session or the project would store.
func Lasting(ask *coveyv1.Ask) (patterns []string) {
	if ask.GetKind() != coveyv1.AskKind_ASK_KIND_PERMISSION && ask.GetKind() != coveyv1.AskKind_ASK_KIND_WAY_OUT {
		return nil
	}
	for _, need := range ask.GetNeeds() {
		if pattern := fmt.Sprintf("%s %q", need.GetPermission(), need.GetAlways()); need.GetAlways() != "" && !slices.Contains(patterns, pattern) {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

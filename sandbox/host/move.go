package host

import (
	"encoding/json"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

// A move says that, with no sandbox to mount it, the project that an agent knows at from is really
// at to. The worker moves the paths that tools take; the host moves those in commands, and moves
// back all that the agent is told. The zero move changes nothing.
type move struct{ from, to string }

// in rewrites each mention of the project's path.
func (m move) in(text string) string {
	if m.from == "" {
		return text
	}
	mention := regexp.MustCompile(`[\w./-]*` + regexp.QuoteMeta(m.from) + `[\w./-]*`)
	return mention.ReplaceAllStringFunc(text, func(word string) string {
		if rest, ok := strings.CutPrefix(word, m.from); ok && (rest == "" || rest[0] == '/') && !strings.HasPrefix(word, m.to) {
			return m.to + rest
		}
		return word
	})
}

func (m move) out(text string) string {
	if m.from == "" {
		return text
	}
	return strings.ReplaceAll(text, m.to, m.from)
}

func (m move) callIn(call *workerv1.Call) *workerv1.Call {
	if m.from == "" {
		return call
	}
	call = proto.CloneOf(call)
	call.Seen = rekey(call.Seen, m.in)
	var arguments map[string]json.RawMessage
	if command := commandOf(call); command != "" && json.Unmarshal([]byte(call.Arguments), &arguments) == nil {
		arguments["command"], _ = json.Marshal(m.in(command))
		encoded, _ := json.Marshal(arguments)
		call.Arguments = string(encoded)
	}
	return call
}

// resultOut leaves alone what a read shows, which must match the file for an edit to find it.
func (m move) resultOut(result *coveyv1.ToolResult) {
	if m.from != "" {
		result.Seen = rekey(result.Seen, m.out)
		if result.Tool != "read" || result.Failed {
			result.Output, result.Diff = m.out(result.Output), m.out(result.Diff)
		}
	}
}

func rekey(seen map[string]string, rename func(string) string) map[string]string {
	renamed := make(map[string]string, len(seen))
	for path, hash := range seen {
		renamed[rename(path)] = hash
	}
	return renamed
}

// commandOf returns a call's shell line, or "".
func commandOf(call *workerv1.Call) (command string) {
	var arguments map[string]json.RawMessage
	if call.Tool == "bash" && json.Unmarshal([]byte(call.Arguments), &arguments) == nil {
		_ = json.Unmarshal(arguments["command"], &command) // The worker rejects any other type.
	}
	return command
}

package acp

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/covey-dev/covey/clients/display"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// maxLiveOutput bounds what is shown of a running call: each update repeats all of it.
const maxLiveOutput = 4 << 10

func kindOf(tool string) acp.ToolKind {
	switch tool {
	case "read":
		return acp.ToolKindRead
	case "edit", "write", "apply_patch":
		return acp.ToolKindEdit
	case "grep", "glob", "lsp", "sourcegraph":
		return acp.ToolKindSearch
	case "bash", "bash_job":
		return acp.ToolKindExecute
	case "webfetch", "websearch":
		return acp.ToolKindFetch
	case "task", "todowrite":
		return acp.ToolKindThink
	case "plan_exit":
		return acp.ToolKindSwitchMode
	}
	return acp.ToolKindOther
}

func startCall(call *coveyv1.ToolCall, dir string) acp.SessionUpdate {
	var arguments struct{ FilePath string }
	update := acp.StartToolCall(acp.ToolCallId(call.GetId()), display.Cut(display.Call(call), 200),
		acp.WithStartKind(kindOf(call.GetTool())), acp.WithStartStatus(acp.ToolCallStatusPending),
		acp.WithStartRawInput(json.RawMessage(call.GetArguments())))
	if json.Unmarshal([]byte(call.GetArguments()), &arguments) == nil && arguments.FilePath != "" {
		if !filepath.IsAbs(arguments.FilePath) {
			arguments.FilePath = filepath.Join(dir, arguments.FilePath)
		}
		update.ToolCall.Locations = []acp.ToolCallLocation{{Path: arguments.FilePath}}
	}
	return update
}

func finishCall(result *coveyv1.ToolResult, project string) acp.SessionUpdate {
	status := acp.ToolCallStatusCompleted
	if result.GetFailed() {
		status = acp.ToolCallStatusFailed
	}
	// A diff names a file outside the project by its absolute path, less the first slash.
	content := diffs(result.GetDiff(), func(name string) string {
		if _, outside := result.GetSeen()["/"+name]; outside {
			return "/" + name
		}
		return filepath.Join(project, name)
	})
	content = append(content, literal(result.GetOutput())...)
	return acp.UpdateToolCall(acp.ToolCallId(result.GetCallId()), acp.WithUpdateStatus(status), acp.WithUpdateContent(content))
}

func showInCall(id, text string) acp.SessionUpdate {
	return acp.UpdateToolCall(acp.ToolCallId(id), acp.WithUpdateContent(literal(text)))
}

func literal(text string) []acp.ToolCallContent {
	return []acp.ToolCallContent{acp.ToolContent(acp.TextBlock(display.Fenced(text)))}
}

// diffs turns each hunk of a unified diff into its old and new text. A hunk that was cut short is left out.
func diffs(unified string, locate func(name string) string) (content []acp.ToolCallContent) {
	header := regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
	var from, to string
	for lines := strings.SplitAfter(unified, "\n"); len(lines) > 0; {
		line := lines[0]
		lines = lines[1:]
		if name, ok := strings.CutPrefix(line, "--- "); ok {
			from = diffName(name)
		} else if name, ok := strings.CutPrefix(line, "+++ "); ok {
			to = diffName(name)
		} else if counts := header.FindStringSubmatch(line); counts != nil {
			before, after, used := hunk(lines, lineCount(counts[1]), lineCount(counts[2]))
			if lines = lines[used:]; used > 0 && from == "" {
				content = append(content, acp.ToolDiffContent(locate(to), after))
			} else if used > 0 {
				content = append(content, acp.ToolDiffContent(locate(cmp.Or(to, from)), after, before))
			}
		}
	}
	return content
}

// diffName gives "" for a side that has no file.
func diffName(name string) string {
	name = strings.TrimRight(name, "\t\n")
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	if name == "/dev/null" {
		return ""
	}
	_, name, _ = strings.Cut(name, "/")
	return name
}

func lineCount(given string) int {
	n, _ := strconv.Atoi(cmp.Or(given, "1")) // Too large a count makes a hunk that is cut short.
	return n
}

// hunk reads the two sides of a hunk, and says how many lines they took: none if it is incomplete.
func hunk(lines []string, oldLines, newLines int) (before, after string, used int) {
	var older, newer strings.Builder
	for ; oldLines > 0 || newLines > 0; used++ {
		if used == len(lines) || lines[used] == "" || !strings.Contains(" -+", lines[used][:1]) {
			return "", "", 0
		}
		mark, text := lines[used][0], lines[used][1:]
		if used+1 < len(lines) && strings.HasPrefix(lines[used+1], `\`) { // No newline at the end of the file.
			text = strings.TrimSuffix(text, "\n")
			used++
		}
		if mark != '+' {
			older.WriteString(text)
			oldLines--
		}
		if mark != '-' {
			newer.WriteString(text)
			newLines--
		}
	}
	return older.String(), newer.String(), used
}

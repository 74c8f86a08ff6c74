package chat

import (
	"regexp"
	"sync"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

var taskHead = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^<task id="([^"]+)" state="(\w+)"`) })

func (l *Log) noteMerge(result *coveyv1.ToolResult) {
	if result.GetTool() != "task" {
		return
	}
	if head := taskHead().FindStringSubmatch(result.GetOutput()); head != nil {
		l.merges[head[1]] = head[2]
	}
}

// Merges gives, for the subagents that have reported within the window, what became of their work:
// completed, conflict, unmerged, failed, cancelled or running.
func (l *Log) Merges() map[string]string { return l.merges }

func (l *Log) noteStart(childID string, seq int64) {
	if delete(l.merges, childID); childID != "" && l.started[childID] == 0 {
		l.started[childID] = seq
	}
}

// Started gives the event that first started each subagent within the window. That is the order of the calls.
func (l *Log) Started() map[string]int64 { return l.started }

package files

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/workers/tools/output"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	maxDiffBytes = 32 << 10
	// maxComparedBytes bounds the files that are compared line by line.
	maxComparedBytes = 4 << 20
)

// diff shows people what a plan changes.
func (p *plan) diff() string {
	project, readable := p.call.Resolve(p.call.Project), p.call.Guard()
	var all strings.Builder
	for _, d := range p.drafts {
		name, inside := workspace.Within(project, d.path)
		if !inside {
			name = d.path[1:]
		}
		from, to := "a/"+name, "b/"+name
		if d.before == nil {
			from = "/dev/null"
		}
		if !d.exists() {
			to = "/dev/null"
		}
		switch {
		case d.original == d.text:
		case len(d.original)+len(d.text) > 2*maxComparedBytes || strings.Contains(d.original, "\x00") || !readable(d.path):
			all.WriteString("Files " + from + " and " + to + " differ\n")
		default:
			all.WriteString(udiff.Unified(from, to, d.original, d.text))
		}
		if all.Len() > maxDiffBytes {
			return edit.Shown(output.Clip(all.String(), maxDiffBytes)) + "\n[... cut ...]\n"
		}
	}
	return edit.Shown(all.String())
}

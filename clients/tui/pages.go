package tui

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/tui/diffview"
	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	maxDiffBytes = 1 << 20
	maxLogBytes  = 128 << 10
)

func (m *model) showDiff(session *coveyv1.Session) {
	stacked := m.style.StackedDiffs
	request(m, func(ctx context.Context, api API) ([]byte, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := api.Diff(ctx, &coveyv1.DiffRequest{SessionId: session.GetId()})
		if err != nil {
			return nil, err
		}
		return io.ReadAll(io.LimitReader(sdk.PatchReader(stream), maxDiffBytes))
	}, func(patch []byte) {
		if len(patch) == 0 {
			m.say("It has changed nothing.")
			return
		}
		diff := diffview.Parse(string(patch))
		title := fmt.Sprintf("+%d −%d  %s", diff.Added, diff.Removed, session.GetTitle())
		m.dialog = &pager{title: title, wide: true, scroller: scroller{render: func(t *paint.Theme, width int) []string {
			lines, _ := diff.Render(diffview.Options{Width: width, Stacked: stacked}, t)
			if len(patch) == maxDiffBytes {
				lines = append(lines, paint.Prose("This is the first megabyte; `covey diff -s "+session.GetId()+"` gives all of it.", t.Warn, width)...)
			}
			return lines
		}}}
	})
}

func (m *model) showStatus() {
	var checks []*coveyv1.Check
	if m.root() != nil {
		checks = append(checks, &coveyv1.Check{Name: "session", Health: coveyv1.Health_HEALTH_OK, Detail: m.job.viewedID})
	}
	if m.project.config != nil {
		for _, warning := range m.project.config.Warnings {
			checks = append(checks, &coveyv1.Check{Name: "config", Health: coveyv1.Health_HEALTH_WARNING, Detail: warning})
		}
	}
	hasMCP := m.hasMCP()
	request(m, withCaller(m, func(ctx context.Context, api API, caller *coveyv1.Caller) ([]*coveyv1.Check, error) {
		found, err := api.Diagnose(ctx, &coveyv1.DiagnoseRequest{Caller: caller})
		if err != nil || !hasMCP {
			return found.GetChecks(), err
		}
		servers, err := api.ListMcpServers(ctx, &coveyv1.ListMcpServersRequest{Caller: caller})
		for _, server := range servers.GetServers() {
			found.Checks = append(found.Checks, mcpCheck(server))
		}
		return found.GetChecks(), err
	}), func(found []*coveyv1.Check) {
		m.dialog = &pager{title: "Status", scroller: scroller{render: func(t *paint.Theme, width int) (lines []string) {
			const column = 18
			marks := map[coveyv1.Health]string{
				coveyv1.Health_HEALTH_OK: t.Good.Paint("✓ "), coveyv1.Health_HEALTH_WARNING: t.Warn.Paint("! "), coveyv1.Health_HEALTH_BROKEN: t.Bad.Paint("✗ "),
			}
			for _, check := range slices.Concat(found, checks) {
				name := paint.Fit(marks[check.GetHealth()]+paint.Line(check.GetName()), column-1) + " "
				lines = append(lines, paint.Indent(paint.Prose(check.GetDetail()+"\n", t.Muted, width-column), name, paint.Spaces(column))...)
			}
			return lines
		}}}
	})
}

func (m *model) hasMCP() bool {
	return m.project.config != nil && len(m.project.config.MCP) > 0 && !m.Remote
}

func mcpCheck(server *coveyv1.McpServer) *coveyv1.Check {
	check := &coveyv1.Check{Name: "mcp " + server.GetName(), Health: coveyv1.Health_HEALTH_WARNING, Detail: display.Words(server.GetState(), "MCP_STATE_")}
	switch server.GetState() {
	case coveyv1.McpState_MCP_STATE_CONNECTED:
		check.Health, check.Detail = coveyv1.Health_HEALTH_OK, display.Plural(len(server.GetTools()), "tool")
	case coveyv1.McpState_MCP_STATE_FAILED:
		check.Health = coveyv1.Health_HEALTH_BROKEN
	}
	if server.GetDetail() != "" {
		check.Detail += ": " + server.GetDetail()
	}
	return check
}

func (m *model) showLogs() {
	if m.Remote {
		m.say("A server's logs are with its admin.")
		return
	}
	path := sdk.LogPath(m.Env)
	text, err := tail(path, maxLogBytes)
	if m.fail(err); err != nil {
		return
	}
	if text == "" {
		m.say("The daemon has logged nothing.")
		return
	}
	m.dialog = &pager{title: m.tilde(path), wide: true, scroller: scroller{top: math.MaxInt32, render: func(_ *paint.Theme, width int) []string {
		return paint.Fold([]paint.Span{{Text: paint.Clean(text)}}, width)
	}}}
}

func tail(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, max(0, size-limit), limit))
	return string(data), err
}

func (m *model) showHelp() {
	rows := [][3]string{
		{"@path", "", "Attach a file or image; @path#L7-12 for some lines"},
		{"@agent", "", "Give the prompt to a subagent"},
		{"!command", "", "Run a shell command"},
		{"up down", "", "Go through earlier prompts"},
		{},
	}
	var commands [][3]string
	for _, a := range m.keys.actions {
		if key := m.keys.label(a.name); a.slash != "" {
			commands = append(commands, [3]string{"/" + a.word(), key, a.title})
		} else if key != "" {
			rows = append(rows, [3]string{key, "", a.title})
		}
	}
	rows = slices.Concat(rows, [][3]string{{}}, commands)
	m.dialog = &pager{title: "Keys and commands", scroller: scroller{render: func(t *paint.Theme, width int) (lines []string) {
		for _, row := range rows {
			lines = append(lines, paint.Spread(t.Accent.Paint(paint.Fit(paint.Line(row[0]), 14))+row[2], t.Muted.Paint(paint.Line(row[1])), width))
		}
		return lines
	}}}
}

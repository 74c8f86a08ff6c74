package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// export saves the conversation in view in a new file. It never overwrites one.
func (m *model) export(name string) {
	session := m.viewed()
	if name == "" {
		m.dialog = newField("Export as Markdown", "To this new file:", session.GetId()+".md", m.export)
		return
	}
	path := name
	if rest, atHome := strings.CutPrefix(name, "~/"); atHome {
		path = filepath.Join(m.Env.Home(), rest)
	} else if !filepath.IsAbs(name) {
		path = filepath.Join(m.project.dir, name)
	}
	request(m, func(ctx context.Context, api API) (string, error) {
		events, err := eventsBetween(ctx, api, session.GetId(), 0, session.GetLastSeq(), func(event *coveyv1.Event) bool {
			return !sdk.Undone(session, event.GetSeq())
		})
		if err != nil {
			return "", err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return "", err
		}
		_, err = file.WriteString(display.Text(asMarkdown(session, events)))
		return path, errors.Join(err, file.Close())
	}, func(path string) { m.say("Saved %s.", m.tilde(path)) })
}

func asMarkdown(session *coveyv1.Session, events []*coveyv1.Event) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\n", display.Line(session.GetTitle()))
	calls, speaker := map[string]*coveyv1.ToolCall{}, ""
	say := func(who, text string) {
		if who != speaker {
			fmt.Fprintf(&out, "\n## %s\n", who)
		}
		speaker = who
		fmt.Fprintf(&out, "\n%s\n", strings.TrimSpace(text))
	}
	for _, event := range events {
		if prompt := event.GetPrompted(); prompt != nil {
			say("User", prompt.GetText())
		}
		for _, part := range event.GetReplied().GetMessage().GetParts() {
			if call := part.GetCall(); call != nil {
				calls[call.GetId()] = call
			} else if part.GetText() != "" {
				say("Agent", part.GetText())
			}
		}
		if result := cmp.Or(event.GetCallFinished(), event.GetTaskReported().GetResult()); result != nil {
			say("Agent", display.Fenced("> "+display.Call(calls[result.GetCallId()])+"\n"+cmp.Or(result.GetDiff(), result.GetOutput())))
		}
		if failure := event.GetEnded().GetError(); failure != "" {
			say("Agent", "Failed: "+failure)
		}
	}
	return out.String()
}

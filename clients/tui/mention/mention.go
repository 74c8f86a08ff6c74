// Package mention finds the files that a prompt names with @, and fetches those that the rules let through.
package mention

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// maxTextBytes keeps one mention from filling a model's window.
const maxTextBytes = 256 << 10

// Mention is @path, @"a path", @path#L7 or @path#L7-12.
type Mention struct {
	Path string
	// First and Last count lines from 1. Both are 0 for the whole file.
	First, Last int
}

var pattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|[\s(])@(?:"([^"\n]+)"|([^\s"#]+))(?:#L?(\d{1,9})(?:-L?(\d{1,9}))?)?`)
})

// Find returns a text's mentions, each once.
func Find(text string) (mentions []Mention) {
	seen := map[Mention]bool{}
	for _, match := range pattern().FindAllStringSubmatch(text, -1) {
		m := Mention{Path: match[1] + strings.TrimRight(match[2], ".,;:!?)'")}
		if match[3] != "" {
			m.First, _ = strconv.Atoi(match[3])
			m.Last, _ = strconv.Atoi(match[4])
			if match[4] == "" {
				m.Last = m.First
			}
			m.First, m.Last = max(1, min(m.First, m.Last)), max(1, m.First, m.Last)
		}
		if m.Path != "" && !seen[m] {
			seen[m], mentions = true, append(mentions, m)
		}
	}
	return mentions
}

// Answers holds, by path, the guard that the user accepted, or "" for a file to leave out.
type Answers map[string]string

// Attached is what became of a prompt's mentions.
type Attached struct {
	Files []*coveyv1.Attachment
	// Missing lists what looks like a file's path and is none. Folders and other words just stay text.
	Missing []string
	// Guarded is the first path that the user must be asked about, and Guard says why. The rest is then unfinished.
	Guarded, Guard string
}

// Attach fetches the mentioned files as an agent may read them.
func Attach(ctx context.Context, api coveyv1.CoveyServiceClient, caller *coveyv1.Caller, agent string, mentions []Mention, answers Answers) (a Attached, _ error) {
	for _, m := range mentions {
		accepted, answered := answers[m.Path]
		if answered && accepted == "" || strings.HasSuffix(m.Path, "/") {
			continue
		}
		file, err := api.ReadFile(ctx, &coveyv1.ReadFileRequest{Caller: caller, Agent: agent, Path: m.Path, Accepted: accepted})
		switch {
		case status.Code(err) == codes.NotFound:
			if m.First > 0 || strings.Contains(m.Path, ".") {
				a.Missing = append(a.Missing, m.Path)
			}
			continue
		case err != nil:
			return a, err
		case file.GetGuard() != "":
			return Attached{Guarded: m.Path, Guard: file.GetGuard()}, nil
		}
		attachment, err := m.attachment(file.GetContent())
		if err != nil {
			return a, err
		}
		a.Files = append(a.Files, attachment)
	}
	return a, nil
}

func (m Mention) attachment(content []byte) (*coveyv1.Attachment, error) {
	attachment, err := sdk.NewAttachment(m.Path, content)
	if err != nil || attachment.GetMediaType() != "text/plain" {
		return attachment, err
	}
	if m.First > 0 {
		lines := slices.Collect(strings.Lines(string(attachment.GetData())))
		if m.First > len(lines) {
			return nil, fmt.Errorf("%s ends at line %d", m.Path, len(lines))
		}
		last := min(m.Last, len(lines))
		attachment.Name, attachment.Data = fmt.Sprintf("%s#L%d-%d", m.Path, m.First, last), []byte(strings.Join(lines[m.First-1:last], ""))
	}
	if len(attachment.GetData()) > maxTextBytes {
		return nil, fmt.Errorf("%s is over %d KB: name some lines, as in #L1-200, or drop the @ and let the agent read it", attachment.GetName(), maxTextBytes>>10)
	}
	return attachment, nil
}

package files

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/workers/tools/format"
)

const (
	// formatTime is shared by all the files of a call.
	formatTime = 20 * time.Second
	// maxShownFormatting bounds the diff that spares the model a second read.
	maxShownFormatting = 1500
	byteOrderMark      = "\ufeff"
)

// format passes the changed drafts through their formatters, and returns lines for the model. A
// formatter that fails leaves the text as it was.
func (p *plan) format(ctx context.Context) string {
	settings := p.call.Languages()
	if settings.Formatters == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, formatTime)
	defer cancel()
	var notes strings.Builder
	readable := p.call.Guard()
	for _, d := range p.drafts {
		if !d.exists() || d.text == d.original || len(d.text) > format.MaxBytes || !utf8.ValidString(d.text) || !readable(d.path) {
			continue
		}
		for _, f := range format.For(p.call.Workspace, settings, d.path) {
			formatted, err := f.Format(ctx, strings.TrimPrefix(d.text, byteOrderMark))
			if err == nil {
				formatted, err = edit.Overwrite(d.text, formatted)
			}
			if err != nil {
				fmt.Fprintf(&notes, "\n%s could not format %s: %v", f.ID, d.path, err)
			} else if formatted != d.text {
				fmt.Fprintf(&notes, "\n%s formatted %s%s", f.ID, d.path, showFormatting(d.text, formatted))
				d.text = formatted
			}
		}
	}
	return notes.String()
}

func showFormatting(before, after string) string {
	diff, err := udiff.ToUnified("", "", before, udiff.Lines(before, after), 0)
	if _, hunks, _ := strings.Cut(diff, "\n@@"); err == nil && len(hunks) <= maxShownFormatting {
		return ":\n@@" + strings.TrimSuffix(hunks, "\n")
	}
	return ": read it again before you edit it."
}

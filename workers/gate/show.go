package gate

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/aymanbagabas/go-udiff"

	"github.com/covey-dev/covey/internal/wildcard"
	"github.com/covey-dev/covey/workers/tools"
)

const (
	maxShownRunes  = 200
	maxChangeBytes = 256 << 10
)

// showChange gives what an edit would do. Its arguments have been checked.
func showChange(call Call) (text string) {
	switch call.Tool {
	case tools.WriteFile:
		args, _ := tools.Decode[tools.WriteArgs](call.Arguments)
		text = "+++ " + args.FilePath + "\n+" + strings.ReplaceAll(strings.TrimSuffix(args.Content, "\n"), "\n", "\n+")
	case tools.EditFile:
		args, _ := tools.Decode[tools.EditArgs](call.Arguments)
		if text = udiff.Unified(args.FilePath, args.FilePath, args.OldString+"\n", args.NewString+"\n"); args.ReplaceAll {
			text = "At every occurrence:\n" + text
		}
	case tools.ApplyPatch:
		args, _ := tools.Decode[tools.PatchArgs](call.Arguments)
		text = args.PatchText
	}
	if text = strings.ReplaceAll(text, "\r\n", "\n"); len(text) > maxChangeBytes {
		return fmt.Sprintf("%s\n[%d more bytes are not shown]", strings.ToValidUTF8(text[:maxChangeBytes], ""), len(text)-maxChangeBytes)
	}
	return text
}

// printable spells out the characters that could hide part of what the user approves.
func printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, wildcard.Unknown, "…") {
		if unicode.IsGraphic(r) || r == '\n' || r == '\t' {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func oneLine(text string) string { return strings.ReplaceAll(printable(text), "\n", `\n`) }

func clip(text string) string {
	if short := fmt.Sprintf("%.*s", maxShownRunes, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

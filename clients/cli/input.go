package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const maxPipedBytes = 8 << 20

// validText makes an argument fit for the API, whose strings are UTF-8.
func validText(s string) string { return strings.ToValidUTF8(s, "\ufffd") }

// message is the arguments, followed by whatever is piped in.
func (a *app) message(args []string) (string, error) {
	text, err := a.withPiped(args)
	if err == nil && strings.TrimSpace(text) == "" {
		return "", usageError("the message is empty: give it as an argument or on stdin")
	}
	return text, err
}

// withPiped is message for a text that may be empty.
func (a *app) withPiped(args []string) (string, error) {
	text := validText(strings.Join(args, " "))
	if _, onTerminal := terminalFile(a.stdin); !onTerminal {
		// A parent that leaves a pipe open by accident would otherwise look like a hang.
		hint := time.AfterFunc(3*time.Second, func() { a.note("reading stdin until it ends; add </dev/null if nothing is coming") })
		data, err := io.ReadAll(io.LimitReader(a.stdin, maxPipedBytes+1))
		hint.Stop()
		if err != nil {
			return "", fmt.Errorf("cannot read stdin: %w", err)
		}
		if len(data) > maxPipedBytes {
			return "", fmt.Errorf("stdin holds more than %d MB; save it in a file and name that in the prompt", maxPipedBytes>>20)
		}
		piped, isText := sdk.DecodeText(data)
		if !isText {
			return "", fmt.Errorf("stdin is not text; attach an image or a PDF with --file")
		}
		if text != "" && piped != "" {
			text += "\n"
		}
		text += piped
	}
	return text, nil
}

// attachments reads files. A relative path starts from --dir, if that is given.
func (a *app) attachments(paths []string) ([]*coveyv1.Attachment, error) {
	var located []string
	for _, path := range paths {
		located = append(located, a.path(path))
	}
	return sdk.AttachFiles(located...)
}

func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

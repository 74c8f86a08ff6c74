package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	maxPipedBytes    = 8 << 20
	maxAttachedBytes = 20 << 20
)

// validText makes an argument fit for the API, whose strings are UTF-8.
func validText(s string) string { return strings.ToValidUTF8(s, "\ufffd") }

// decodeText reads UTF-8, or UTF-16 with a byte order mark. It is false for binary data.
func decodeText(data []byte) (string, bool) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	return validText(text), err == nil && !strings.Contains(text, "\x00")
}

// message is the arguments, followed by whatever is piped in.
func (a *app) message(args []string) (string, error) {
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
		piped, isText := decodeText(data)
		if !isText {
			return "", fmt.Errorf("stdin is not text; attach an image or a PDF with --file")
		}
		if text != "" && piped != "" {
			text += "\n"
		}
		text += piped
	}
	if strings.TrimSpace(text) == "" {
		return "", usageError("the message is empty: give it as an argument or on stdin")
	}
	return text, nil
}

// attachments reads files. A relative path starts from --dir, if that is given.
func (a *app) attachments(paths []string) ([]*coveyv1.Attachment, error) {
	var attachments []*coveyv1.Attachment
	room := maxAttachedBytes
	for _, path := range paths {
		data, err := readAtMost(a.path(path), room+1)
		if err != nil {
			return nil, fmt.Errorf("cannot attach a file: %w", err)
		}
		if room -= len(data); room < 0 {
			return nil, fmt.Errorf("cannot attach %s: attachments may total %d MB", path, maxAttachedBytes>>20)
		}
		mediaType := http.DetectContentType(data)
		if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}, mediaType) {
			text, isText := decodeText(data)
			if !isText {
				return nil, fmt.Errorf("cannot attach %s: it is not text, a PDF, or a PNG, JPEG, GIF or WebP image", path)
			}
			mediaType, data = "text/plain", []byte(text)
		}
		attachments = append(attachments, &coveyv1.Attachment{Name: validText(filepath.Base(path)), MediaType: mediaType, Data: data})
	}
	return attachments, nil
}

func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

func readAtMost(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

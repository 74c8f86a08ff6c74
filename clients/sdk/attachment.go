package sdk

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// MaxAttached is how many bytes AttachFiles reads in all.
const MaxAttached = 20 << 20

// DecodeText reads UTF-8, or UTF-16 with a byte order mark. It is false for binary data.
func DecodeText(data []byte) (string, bool) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	return strings.ToValidUTF8(text, "\ufffd"), err == nil && !strings.Contains(text, "\x00")
}

// NewAttachment makes an attachment of a file's content, if that is of a kind that models read.
func NewAttachment(name string, data []byte) (*coveyv1.Attachment, error) {
	mediaType := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}, mediaType) {
		text, isText := DecodeText(data)
		if !isText {
			return nil, fmt.Errorf("cannot attach %s: it is not text, a PDF, or a PNG, JPEG, GIF or WebP image", name)
		}
		mediaType, data = "text/plain", []byte(text)
	}
	return &coveyv1.Attachment{Name: strings.ToValidUTF8(name, "\ufffd"), MediaType: mediaType, Data: data}, nil
}

// AttachFiles reads files of this machine.
func AttachFiles(paths ...string) ([]*coveyv1.Attachment, error) {
	var attachments []*coveyv1.Attachment
	room := MaxAttached
	for _, path := range paths {
		data, err := readAtMost(path, room+1)
		if err != nil {
			return nil, fmt.Errorf("cannot attach a file: %w", err)
		}
		if room -= len(data); room < 0 {
			return nil, fmt.Errorf("cannot attach %s: attachments may total %d MB", path, MaxAttached>>20)
		}
		attachment, err := NewAttachment(filepath.Base(path), data)
		if err != nil {
			return nil, err
		}
		attachments = append(attachments, attachment)
	}
	return attachments, nil
}

// ReadFile reads a file of at most limit bytes, a whole number of MiB.
func ReadFile(path string, limit int) ([]byte, error) {
	data, err := readAtMost(path, limit+1)
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, limit>>20)
	}
	return data, err
}

func readAtMost(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

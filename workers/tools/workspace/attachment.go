package workspace

import (
	"fmt"
	"io"
	"net/http"
	"path"

	"github.com/covey-dev/covey/internal/edit"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// maxAttachmentBytes is 5 MiB once in base64, the most that all providers take for an image. One
// that a provider refused would stay in the conversation, and fail every later request.
const maxAttachmentBytes = 5 << 20 * 3 / 4

// MediaType returns the type of content that begins with start, if models can be shown it, or "".
func MediaType(start []byte) string {
	switch mediaType := http.DetectContentType(start); mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf":
		return mediaType
	}
	return ""
}

// Attach makes an image or a PDF the result.
func (r *Result) Attach(name, mediaType string, content io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(content, maxAttachmentBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxAttachmentBytes {
		return fmt.Errorf("it is over the limit of %d bytes for %s: shrink it, or extract its text, with a command", maxAttachmentBytes, mediaType)
	}
	r.Output = fmt.Sprintf("Attached %s (%s, %d bytes)", name, mediaType, len(data))
	r.Attachments = []*coveyv1.Attachment{{Name: edit.Shown(path.Base(name)), MediaType: mediaType, Data: data}}
	return nil
}

// Package foreign makes what other programs call a tool, and what they return, fit for a model.
package foreign

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	maxNameBytes        = 64 // the most that all providers take
	maxDescriptionBytes = 8 << 10
	maxAttachments      = 4
)

// Name keeps to the characters and the length that providers allow in a tool's name.
func Name(name string) string {
	plain := strings.Map(func(r rune) rune {
		if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
	if len(plain) > maxNameBytes {
		return withHash(plain, name)
	}
	return plain
}

// DistinctName is Name for one of several names that Name would make the same.
func DistinctName(name string) string { return withHash(Name(name), name) }

func withHash(plain, name string) string {
	return fmt.Sprintf("%.*s_%.4x", maxNameBytes-9, plain, sha256.Sum256([]byte(name)))
}

// Spec describes a tool. Rules know it by its name.
func Spec(name, description string, schema json.RawMessage, effect tools.Effect) tools.Spec {
	if !bytes.HasPrefix(schema, []byte(`{"`)) {
		schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	name = Name(name)
	return tools.Spec{Name: name, Permission: name, Description: transcript.Clip(description, maxDescriptionBytes), Schema: schema, Effect: effect}
}

// Content gathers a call's result.
type Content struct {
	Failed      bool
	Attachments []*coveyv1.Attachment
	texts       []string
}

// Say adds a piece of text.
func (c *Content) Say(text string) { c.texts = append(c.texts, text) }

// Text joins all that was said.
func (c *Content) Text() string { return strings.Join(c.texts, "\n") }

// Attach adds a file if a model can be shown it, and otherwise says what is left out.
func (c *Content) Attach(name string, data []byte) {
	var file workspace.Result
	switch mediaType := workspace.MediaType(data); {
	case mediaType == "" && utf8.Valid(data) && !bytes.Contains(data, []byte{0}):
		c.Say(string(data))
	case mediaType == "" || len(c.Attachments) == maxAttachments || file.Attach(name, mediaType, bytes.NewReader(data)) != nil:
		c.Say(fmt.Sprintf("[%s, of %d bytes, cannot be shown]", name, len(data)))
	default:
		c.Say(file.Output)
		c.Attachments = append(c.Attachments, file.Attachments...)
	}
}

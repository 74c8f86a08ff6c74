package conformance

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func picture(t *testing.T, width int) *coveyv1.Attachment {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 1))); err != nil {
		t.Fatal(err)
	}
	return &coveyv1.Attachment{Name: "misnamed.jpg", MediaType: "image/jpeg", Data: data.Bytes()}
}

func TestFilesReachModelsThatCanReadThem(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		files := []*coveyv1.Attachment{
			picture(t, 2), {Name: "my paper.pdf", Data: []byte("%PDF-1.7 \xff")}, {Name: "notes", MediaType: "text/plain", Data: []byte("plain words")},
			picture(t, 8001), {Name: "huge.pdf", Data: append([]byte("%PDF-"), make([]byte, 5<<20)...)}, {Name: "a.out", Data: []byte{0, 1}},
		}
		m.then(m.reply(call("aaaaaaaa1", "{}"), call("aaaaaaaa2", "{}")), m.reply(text("Seen.")), m.reply(text("Blind.")))
		c := converseAbout(t)
		c.Messages, c.files = []*coveyv1.Message{user("Look.", files...)}, files
		c.step(m.client())
		c.step(m.client())
		for i, kind := range []string{"image", "pdf"} {
			equalLists(t, kind, m.last().of(kind), slices.Repeat([]item{{kind: kind, text: base64.StdEncoding.EncodeToString(files[i].Data)}}, 3))
		}
		equal(t, "text files", strings.Count(m.last().body.Raw, "plain words"), 3)
		equal(t, "notes", strings.Count(m.last().body.Raw, "is left out"), 3*3)

		m.change(func(model *config.Model) { model.Modalities.Input = []string{"text"} })
		c.step(m.client())
		equal(t, "notes for a model that reads only text", strings.Count(m.last().body.Raw, "is left out"), 3*5)
	})
}

func TestARejectedFileDoesNotEndTheSession(t *testing.T) {
	onEveryRoute(t, func(t *testing.T, m *mock) {
		m.then(refuse(400, `{"error":{"message":"Could not process image"}}`), m.reply(text("Blind.")), m.reply(text("Seen.")))
		c, model := converseAbout(t), m.client()
		c.Messages = []*coveyv1.Message{user("Look.", picture(t, 1))}
		equal(t, "warnings", len(c.step(model).Warnings), 1)
		c.Messages = append(c.Messages, user("And this?", picture(t, 2)))
		c.step(model)
		equal(t, "images", len(m.last().of("image")), 1)
	})
}

package tui

import (
	"fmt"
	"testing"

	uv "github.com/charmbracelet/ultraviolet"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// longJob has 10,000 steps, all of them loaded, and subagents at work.
func longJob(b *testing.B, children int) *user {
	u := newUser(b)
	for i := range 2500 {
		u.log("root", work(fmt.Sprint(i))...)
		u.log("root", says(sampleAnswer))
	}
	for i := range children {
		id := fmt.Sprint("child", i)
		u.log("root", calls(id, "task"), &coveyv1.CallStarted{CallId: id, ChildId: id})
		u.child(id, id, coveyv1.Status_STATUS_THINKING, &coveyv1.Session{})
	}
	u.start(u.put(&coveyv1.Session{Id: "root", Status: coveyv1.Status_STATUS_THINKING}))
	u.resize(200, 60)
	u.shows(fmt.Sprint(children, " working"))
	u.m.job.log.Prepend(u.logs["root"][:u.m.job.log.Oldest()-1])
	return u
}

// BenchmarkFrame times a frame in which 64 subagents have moved on and the root has written more:
// the update, the view, and turning the view into the cells that the renderer compares.
func BenchmarkFrame(b *testing.B) {
	for _, c := range []struct {
		name     string
		children int
		prepare  func(*user)
		scroll   int
	}{
		{"chat", 64, func(*user) {}, 0},
		{"scrolling", 64, func(*user) {}, -58},
		{"fleet", 64, func(u *user) { u.press("ctrl+x", "f") }, 0},
		{"fleet-1000", 1000, func(u *user) { u.press("ctrl+x", "f") }, 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			u, frame := longJob(b, c.children), 0
			c.prepare(u)
			cells := uv.NewScreenBuffer(200, 60)
			for b.Loop() {
				frame++
				at := frame * 8 % (len(sampleAnswer) - 8)
				batch := &coveyv1.WatchResponse{Deltas: []*coveyv1.Delta{{Kind: coveyv1.DeltaKind_DELTA_KIND_TEXT, Text: sampleAnswer[at : at+8]}}}
				for i := range 64 {
					batch.Sessions = append(batch.Sessions, &coveyv1.Session{
						Id: fmt.Sprint("child", i), ParentId: "root", Agent: "general", Title: "Move a package",
						Status: coveyv1.Status_STATUS_CALLING_TOOLS, Activity: fmt.Sprint("read file", frame),
					})
				}
				u.m.Update(outcome(func() {
					u.m.apply(batch)
					u.m.scroll(c.scroll)
				}))
				uv.NewStyledString(u.m.View().Content).Draw(cells, cells.Bounds())
			}
		})
	}
}

// BenchmarkMention times typing a mention, a frame for each of its 10 keys, among 80,000 files.
func BenchmarkMention(b *testing.B) {
	u := newUser(b)
	u.files = map[string]string{}
	for i := range 80_000 {
		u.files[fmt.Sprintf("drivers/net/vendor%d/model%d/source_file_%d.c", i%97, i%13, i)] = ""
	}
	u.start(nil)
	u.types("@")
	u.shows("drivers/")
	for b.Loop() {
		u.press("ctrl+c")
		u.types("@netsrc731")
	}
}

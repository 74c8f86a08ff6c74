package chat

import (
	"sort"
	"time"

	"github.com/covey-dev/covey/clients/tui/paint"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Style is how entries are drawn. An entry is drawn again only when this changes, or it does.
type Style struct {
	Theme *paint.Theme
	Width int
	// Details and Thinking unfold tool calls and reasoning.
	Details, Thinking, Timestamps, StackedDiffs bool
}

type look struct {
	Style
	open bool
}

// Frame is what one drawing needs beyond the log.
type Frame struct {
	Style
	Height  int
	Now     time.Time
	Spinner string
	// Sessions are the job's, by id.
	Sessions map[string]*coveyv1.Session
}

// place is where the reader is: at the end, or so many lines into an entry.
type place struct {
	following bool
	top       key
	skipped   int
	// scrolled is a move that the next drawing makes.
	scrolled int
	toggled  map[key]bool
	// shown is the entry on each row of the last drawing.
	shown   []*entry
	nearTop bool
}

// Scroll moves down by some lines, or up if they are negative.
func (l *Log) Scroll(lines int) { l.scrolled += lines }

// Follow keeps the end of the conversation in view.
func (l *Log) Follow() { l.following, l.scrolled = true, 0 }

// Following reports whether the end is in view.
func (l *Log) Following() bool { return l.following }

// Show puts the first entry from an event on at the top.
func (l *Log) Show(seq int64) { l.following, l.top, l.skipped, l.scrolled = false, key{seq: seq}, 0, 0 }

// WantsOlder reports whether the reader is at or near the start of the window, with more before it.
func (l *Log) WantsOlder() bool {
	return l.oldest > 1 && (l.nearTop || !l.following && l.top.seq < l.oldest)
}

// Unsettled reports whether the next drawing may find that older events are wanted.
func (l *Log) Unsettled() bool { return l.oldest > 1 && (l.scrolled != 0 || len(l.shown) == 0) }

// Click folds or unfolds the entry on a row of the last drawing. For a task, it returns the subagent instead.
func (l *Log) Click(row int) (childID string) {
	if row < 0 || row >= len(l.shown) {
		return ""
	}
	e := l.shown[row]
	if e.childID == "" {
		l.toggled[e.key], l.following = !l.toggled[e.key], false
	}
	return e.childID
}

func (l *Log) count() int { return len(l.entries) + len(l.live) + len(l.waiting) }

func (l *Log) at(i int) *entry {
	if i < len(l.entries) {
		return l.entries[i]
	} else if i -= len(l.entries); i < len(l.live) {
		return l.live[i]
	}
	return l.waiting[i-len(l.live)]
}

// Draw returns at most f.Height painted lines.
func (l *Log) Draw(f Frame) (rows []string) {
	drawn := map[int][]string{}
	linesOf := func(i int) []string {
		if drawn[i] == nil {
			drawn[i] = l.spaced(i, f)
		}
		return drawn[i]
	}
	// settle turns a line that lies outside an entry into one that lies within another.
	settle := func(i, skipped int) (int, int) {
		for ; skipped < 0 && i > 0; skipped += len(linesOf(i)) {
			i--
		}
		for ; i < l.count() && skipped >= len(linesOf(i)); i++ {
			skipped -= len(linesOf(i))
		}
		return i, max(0, skipped)
	}
	lastPage, lastSkipped := settle(l.count(), -f.Height)
	first, skipped := lastPage, lastSkipped
	if !l.following {
		first = sort.Search(len(l.entries)+len(l.live), func(i int) bool { return l.at(i).key.compare(l.top) >= 0 })
		skipped = l.skipped
	}
	seeking := !l.following && l.top.seq < l.oldest && l.oldest > 1 && l.scrolled == 0
	first, skipped = settle(first, skipped+l.scrolled)
	atEnd := first > lastPage || first == lastPage && skipped >= lastSkipped
	if atEnd {
		first, skipped = lastPage, lastSkipped
	}
	if !seeking && first < l.count() {
		l.following, l.top, l.skipped = atEnd, l.at(first).key, skipped
	}
	l.scrolled, l.shown, l.nearTop = 0, l.shown[:0], first < 20 && len(l.events) > 0
	for i := first; i < l.count() && len(rows) < f.Height; i, skipped = i+1, 0 {
		lines := linesOf(i)[skipped:]
		for _, line := range lines[:min(len(lines), f.Height-len(rows))] {
			rows, l.shown = append(rows, line), append(l.shown, l.at(i))
		}
	}
	return rows
}

// spaced is an entry's lines and the gap after them. Calls of one line stand close together.
func (l *Log) spaced(i int, f Frame) []string {
	e := l.at(i)
	want := look{f.Style, l.toggled[e.key] != (e.kind == kindCall && f.Details || e.kind == kindReasoning && f.Thinking)}
	if e.stream != nil && e.drawn != want {
		e.stream.Reset()
	}
	if e.lines == nil || e.drawn != want || e.kind == kindCall && (!e.over || e.childID != "") {
		e.lines, e.drawn = append(l.draw(e, f, want.open), ""), want
	}
	if e.kind == kindCall && len(e.lines) == 2 && i+1 < l.count() && l.at(i+1).kind == kindCall {
		return e.lines[:1]
	}
	return e.lines
}

// Package output bounds what a tool shows: long output keeps both ends, and the whole goes to a
// file of bounded size.
package output

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/covey-dev/covey/internal/edit"
)

// Limits bound the text that a model is shown.
type Limits struct{ Lines, Bytes int }

// Buffer collects output of any length in bounded memory. It is not safe for concurrent use.
type Buffer struct {
	limits Limits
	spill  Spill
	// head holds the first limits.Bytes, and tail at least the last as many.
	head, tail []byte
	size       int64
	newlines   int64

	file     *os.File
	saved    int64
	spillErr error
}

// NewBuffer returns an empty buffer.
func NewBuffer(limits Limits, spill Spill) *Buffer { return &Buffer{limits: limits, spill: spill} }

// Write never fails: if the output cannot be saved, Finish says so.
func (b *Buffer) Write(p []byte) (int, error) {
	b.size += int64(len(p))
	b.newlines += int64(bytes.Count(p, []byte("\n")))
	if b.size > int64(b.limits.Bytes) {
		b.startSpill()
		b.save(p[:min(int64(len(p)), max(b.spill.maxBytes()-b.saved, 0))])
	}
	b.head = append(b.head, p[:min(len(p), b.limits.Bytes-len(b.head))]...)
	b.tail = KeepLast(b.tail, p, b.limits.Bytes)
	return len(p), nil
}

// KeepLast appends p to kept, and may drop all but the last n bytes.
func KeepLast(kept, p []byte, n int) []byte {
	p = p[max(len(p)-n, 0):]
	if len(kept)+len(p) > 2*n {
		kept = kept[:copy(kept, kept[len(kept)-(n-len(p)):])]
	}
	return append(kept, p...)
}

// startSpill opens the file and saves what came before, all of which is still in head.
func (b *Buffer) startSpill() {
	if b.file == nil && b.spillErr == nil {
		b.file, b.spillErr = b.spill.create()
		b.save(b.head[:min(int64(len(b.head)), b.spill.maxBytes())])
	}
}

func (b *Buffer) save(p []byte) {
	if b.spillErr == nil && len(p) > 0 {
		_, b.spillErr = b.file.Write(p)
		b.saved += int64(len(p))
	}
}

// Finish returns the output as valid UTF-8, cut in the middle if it is over the limits. The buffer
// must not be used again.
func (b *Buffer) Finish() string {
	head, tail := edit.Shown(string(b.head)), edit.Shown(string(b.tail))
	if b.size <= int64(b.limits.Bytes) && len(head) <= b.limits.Bytes && strings.Count(strings.TrimSuffix(head, "\n"), "\n") < b.limits.Lines {
		return head
	}
	b.startSpill()
	defer b.file.Close()
	half := Limits{max(b.limits.Lines/2, 1), b.limits.Bytes / 2}
	var where string
	switch {
	case b.spillErr != nil:
		where = fmt.Sprintf("It could not be saved: %v", b.spillErr)
	case b.saved < b.size:
		where = fmt.Sprintf("Only the first %d bytes were saved, in %s", b.saved, b.file.Name())
	default:
		where = "Read or grep all of it in " + b.file.Name()
	}
	return fmt.Sprintf("%s\n[... cut: the output has %d lines, %d bytes. %s ...]\n%s",
		strings.TrimSuffix(firstOf(head, half), "\n"), b.newlines, b.size, where, lastOf(tail, half))
}

// firstOf returns the start of text, ending at a line's end if that costs no more than half.
func firstOf(text string, limits Limits) string {
	text = Clip(text, limits.Bytes)
	end := 0
	for range limits.Lines {
		next := strings.IndexByte(text[end:], '\n')
		if next < 0 {
			if end < len(text)/2 {
				return text
			}
			break
		}
		end += next + 1
	}
	return text[:end]
}

// lastOf is firstOf for the end of text.
func lastOf(text string, limits Limits) string {
	for text = text[max(len(text)-limits.Bytes, 0):]; text != "" && !utf8.RuneStart(text[0]); {
		text = text[1:]
	}
	start := len(text)
	for range limits.Lines {
		previous := strings.LastIndexByte(text[:max(start-1, 0)], '\n')
		if previous < 0 {
			if start > len(text)/2 {
				return text
			}
			break
		}
		start = previous + 1
	}
	return text[start:]
}

// Clip returns at most n bytes from the start of text, and splits no character.
func Clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	for back := 0; n > 0 && back < utf8.UTFMax && !utf8.RuneStart(text[n]); back++ {
		n--
	}
	return text[:n]
}

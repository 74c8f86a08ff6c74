// Package doomloop notices an agent that repeats itself and gets nowhere.
package doomloop

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
)

const (
	longestCycle = 4
	repeats      = 3
)

type digest = [sha256.Size]byte

type entry struct{ call, result digest }

// History holds an agent's latest calls. It is a value: its methods leave the receiver alone.
type History struct{ entries []entry }

// With returns the history after one more finished call.
func (h History) With(tool, arguments, result string) History {
	kept := h.entries[max(0, len(h.entries)-longestCycle*repeats+1):]
	return History{append(slices.Clip(kept), entry{identify(tool, arguments), sha256.Sum256([]byte(result))})}
}

// Continues reports whether the history ends in a cycle of up to four calls, gone through three
// times with the same results, to which this call belongs.
func (h History) Continues(tool, arguments string) bool {
	for length := 1; length <= longestCycle && length*repeats <= len(h.entries); length++ {
		span := h.entries[len(h.entries)-length*repeats:]
		if !slices.Equal(span[length:], span[:len(span)-length]) {
			continue
		}
		call := identify(tool, arguments)
		if slices.ContainsFunc(span[:length], func(e entry) bool { return e.call == call }) {
			return true
		}
	}
	return false
}

// identify gives one digest to calls that differ only in spacing, key order or the description
// that models reword each time.
func identify(tool, arguments string) digest {
	var fields map[string]any
	if json.Unmarshal([]byte(arguments), &fields) == nil {
		delete(fields, "description")
		if canonical, err := json.Marshal(fields); err == nil {
			arguments = string(canonical)
		}
	}
	return sha256.Sum256([]byte(tool + "\x00" + arguments))
}

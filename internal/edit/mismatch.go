package edit

import (
	"errors"
	"fmt"
	"strings"
)

var errNotFound = errors.New("the old text is not in the file")

// MismatchError says that a model's text does not fit the file. Its message holds nothing of the
// file's content.
type MismatchError struct {
	Reason error
	// Nearest shows the numbered lines that are most like the model's, if any are.
	Nearest string
}

func (e *MismatchError) Error() string { return e.Reason.Error() }

const (
	maxShownLines = 30
	maxShownBytes = 300
)

// Mismatch returns a *MismatchError for lines that do not fit.
func (t *Text) Mismatch(reason error, given []string) error {
	at, ok := t.mostEqualLines(given)
	if !ok {
		at, ok = t.mostSimilarLine(given)
	}
	var nearest strings.Builder
	for i := max(at, 0); ok && i < min(at+len(given), max(at, 0)+maxShownLines, len(t.Lines)); i++ {
		line := t.Lines[i].Text
		fmt.Fprintf(&nearest, "%d: %s\n", i+1, Shown(line[:min(len(line), maxShownBytes)]))
	}
	return &MismatchError{reason, nearest.String()}
}

// mostEqualLines returns the place at which the most text is in lines equal to the given ones.
func (t *Text) mostEqualLines(given []string) (at int, ok bool) {
	const maxRepeats, minWeight = 4, 4
	places := map[string][]int{}
	for i, line := range given {
		if key := strings.TrimSpace(line); len(places[key]) < maxRepeats {
			places[key] = append(places[key], i)
		}
	}
	weights, best := map[int]int{}, 0
	for i, line := range t.Lines {
		key := strings.TrimSpace(line.Text)
		for _, place := range places[key] {
			if weights[i-place] += len(key); weights[i-place] > best {
				at, best = i-place, weights[i-place]
			}
		}
	}
	return at, best >= minWeight
}

// mostSimilarLine places the longest given line by the pairs of bytes that it shares with each line.
func (t *Text) mostSimilarLine(given []string) (at int, ok bool) {
	longest, place := "", 0
	for i, line := range given {
		if line = strings.TrimSpace(line); len(line) > len(longest) {
			longest, place = line, i
		}
	}
	// lastSeen holds, for each pair in the longest line, the number of the last line that had it.
	lastSeen := map[string]int{}
	for i := 2; i <= len(longest); i++ {
		lastSeen[longest[i-2:i]] = -1
	}
	best := 0.0
	for n, line := range t.Lines {
		text, shared := strings.TrimSpace(line.Text), 0
		for i := 2; i <= len(text); i++ {
			if last, has := lastSeen[text[i-2:i]]; has && last != n {
				lastSeen[text[i-2:i]] = n
				shared++
			}
		}
		// The given text may be part of a line, so a longer line loses only a little.
		if score := float64(shared) / (float64(len(lastSeen)) + float64(len(text))/10 + 1); score > best {
			at, best = n-place, score
		}
	}
	return at, best >= 0.4
}

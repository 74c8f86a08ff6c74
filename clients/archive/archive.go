// Package archive reads and writes Covey's export format: a header, every event of a job's sessions
// and a trailer, as one JSON value a line. Neither direction holds more than one event.
package archive

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/covey-dev/covey/clients/display"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	formatName = "covey-session"
	version    = 1
	// maxLineBytes has room for the largest message of the API, in base64.
	maxLineBytes = 96 << 20
)

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// trailer lets a reader tell a whole file from one that was cut between two lines.
type trailer struct {
	Events *int `json:"events"`
}

// Write writes events: each session's log whole and in order, the root's first.
func Write(out io.Writer, events iter.Seq2[*coveyv1.Event, error]) error {
	if err := display.WriteJSON(out, "", header{formatName, version}, "\n"); err != nil {
		return err
	}
	count := 0
	for event, err := range events {
		if err == nil {
			err = display.WriteJSON(out, "", event, "\n")
		}
		if err != nil {
			return err
		}
		count++
	}
	return display.WriteJSON(out, "", trailer{&count}, "\n")
}

// Recognise reports whether the input begins like an archive. It consumes nothing.
func Recognise(in *bufio.Reader) bool {
	start, _ := in.Peek(256) // A shorter input is judged on what there is.
	return regexp.MustCompile(`^\s*\{\s*"format"\s*:\s*"` + formatName + `"`).Match(start)
}

// Read yields an archive's events. An error is the last item, and voids those before it.
func Read(in io.Reader) iter.Seq2[*coveyv1.Event, error] {
	return func(yield func(*coveyv1.Event, error) bool) {
		if err := read(in, func(event *coveyv1.Event) bool { return yield(event, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func read(in io.Reader, yield func(*coveyv1.Event) bool) error {
	line := &io.LimitedReader{R: in, N: maxLineBytes}
	decoder := json.NewDecoder(line)
	var head header
	if err := decoder.Decode(&head); err != nil || head.Format != formatName {
		return errors.New("it is not a Covey export")
	}
	if head.Version < 1 || head.Version > version {
		return fmt.Errorf("it has format version %d, and this covey reads up to version %d: upgrade Covey", head.Version, version)
	}
	for count := 0; ; count++ {
		var raw json.RawMessage
		line.N = maxLineBytes
		if err := decoder.Decode(&raw); err != nil && line.N == 0 {
			return fmt.Errorf("event %d is over the limit of %d MiB", count+1, maxLineBytes>>20)
		} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("it is cut short after %d events", count)
		} else if err != nil {
			return fmt.Errorf("event %d: %w", count+1, err)
		}
		event := &coveyv1.Event{}
		err := protojson.Unmarshal(raw, event)
		if err == nil {
			if !yield(event) {
				return nil
			}
			continue
		}
		var end trailer
		switch {
		case json.Unmarshal(raw, &end) != nil || end.Events == nil:
			return fmt.Errorf("event %d: %w", count+1, err)
		case *end.Events != count:
			return fmt.Errorf("it holds %d events, not the %d that were exported", count, *end.Events)
		case decoder.More():
			return errors.New("more follows its last line")
		}
		return nil
	}
}

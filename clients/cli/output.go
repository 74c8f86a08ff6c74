package cli

import (
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/covey-dev/covey/clients/display"
)

func (a *app) printJSON(value any) error { return display.WriteJSON(a.stdout, "", value, "\n") }

// listing says how people see a list.
type listing[T any] struct {
	header []string
	row    func(T) []string
	// empty goes to stderr in place of a table with no rows.
	empty string
}

// print writes items as a table, or as one JSON array.
func (l listing[T]) print(a *app, items []T, asJSON bool) error {
	if asJSON {
		encoded, err := jsonArray(items)
		if err != nil {
			return err
		}
		return a.printJSON(encoded)
	}
	if len(items) == 0 {
		a.note("%s", l.empty)
		return nil
	}
	rows := [][]string{l.header}
	for _, item := range items {
		rows = append(rows, l.row(item))
	}
	return display.Table(a.stdout, rows)
}

func jsonArray[T any](items []T) (encoded []json.RawMessage, err error) {
	encoded = make([]json.RawMessage, len(items))
	for i, item := range items {
		if encoded[i], err = display.JSON(item); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

func plural(n int, noun string) string { return display.Plural(n, noun) }

func ago(t *timestamppb.Timestamp) string { return display.Duration(time.Since(t.AsTime())) + " ago" }

// printText writes lines of text, made safe, on stdout.
func (a *app) printText(text string) error {
	_, err := fmt.Fprintln(a.stdout, display.Text(text))
	return err
}

// printList writes nothing for no items.
func (a *app) printList(heading string, items []string) error {
	if len(items) == 0 {
		return nil
	}
	for _, item := range items {
		heading += "\n  " + display.Line(item)
	}
	return a.printText(heading)
}

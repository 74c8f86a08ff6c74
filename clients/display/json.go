package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// JSON encodes a value or an API message on one line, without its end. It also escapes the control
// characters that JSON lets through, so the result is safe for a terminal and decodes to the same text.
func JSON(value any) ([]byte, error) {
	if message, ok := value.(proto.Message); ok {
		encoded, err := protojson.Marshal(message)
		if err != nil {
			return nil, err
		}
		value = json.RawMessage(encoded)
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	safe := make([]byte, 0, encoded.Len())
	for _, r := range string(bytes.TrimSpace(encoded.Bytes())) {
		if steers(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe, nil
}

// WriteJSON writes JSON(value) between two pieces of text.
func WriteJSON(out io.Writer, before string, value any, after string) error {
	encoded, err := JSON(value)
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s%s", before, encoded, after)
	}
	return err
}

package files

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

// decode returns content as text, and the way back. Well-formed UTF-16 with a byte order mark
// becomes UTF-8. Anything else stays byte for byte.
func decode(content []byte) (text string, encode func(string) []byte) {
	if order := utf16Order(content); order != nil {
		units := make([]uint16, len(content)/2)
		for i := range units {
			units[i] = order.Uint16(content[2*i:])
		}
		text, encode = string(utf16.Decode(units)), func(text string) []byte {
			encoded, _ := binary.Append(nil, order, utf16.Encode([]rune(text))) // Numbers always encode.
			return encoded
		}
		if bytes.Equal(encode(text), content) {
			return text, encode
		}
	}
	return string(content), func(text string) []byte { return []byte(text) }
}

func utf16Order(start []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(start, []byte("\xff\xfe")):
		return binary.LittleEndian
	case bytes.HasPrefix(start, []byte("\xfe\xff")):
		return binary.BigEndian
	}
	return nil
}

package index

import (
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A form is how content is prepared for a need.
type form int

const (
	plain    form = iota
	folded        // With caseBit set.
	narrowed      // With one byte for each character, and a line's end on either side.
)

// In narrowed content these stand for the characters beyond ASCII, and for bytes that are not UTF-8.
const (
	otherCharacter = utf8.RuneSelf + iota
	// otherDigitOrSpace takes in the planes to which Unicode still adds digits, since ripgrep may know more of them.
	otherDigitOrSpace
)

func narrow(r rune) byte {
	switch {
	case r < utf8.RuneSelf:
		return byte(r)
	case r > 0xffff || unicode.IsDigit(r) || unicode.IsSpace(r):
		return otherDigitOrSpace
	}
	return otherCharacter
}

// narrowAll writes the narrowed form of text into out.
func narrowAll(out, text []byte) []byte {
	out = append(out[:0], '\n')
	for len(text) > 0 {
		rest := text
		for le := binary.LittleEndian; len(rest) >= 32 && (le.Uint64(rest)|le.Uint64(rest[8:])|le.Uint64(rest[16:])|le.Uint64(rest[24:]))&0x8080808080808080 == 0; {
			rest = rest[32:]
		}
		out, text = append(out, text[:len(text)-len(rest)]...), rest
		for until := max(len(text)-32, 0); len(text) > until; {
			r, size := utf8.DecodeRune(text)
			out, text = append(out, narrow(r)), text[size:]
		}
	}
	return append(out, '\n')
}

// A verifier reads a file once to see which of some patterns it may match. It keeps its memory for the next.
type verifier struct {
	forms [narrowed + 1][]byte // Of the current chunk; empty until needed.
	odd   bool                 // Its folded form may hide a match.
	found [][maxNeeds]bool
	may   []bool
}

// test returns a test of whether the file at an absolute path may match one pattern.
func (v *verifier) test(p *pattern) func(path string) bool {
	return func(path string) bool { return v.mayMatch(path, []*pattern{p})[0] }
}

// mayMatch returns an answer for each pattern, which holds until the next call.
func (v *verifier) mayMatch(path string, patterns []*pattern) []bool {
	v.found, v.may = append(v.found[:0], make([][maxNeeds]bool, len(patterns))...), append(v.may[:0], make([]bool, len(patterns))...)
	_, ok := readText(path, func(chunk []byte) bool {
		v.forms, v.odd = [...][]byte{chunk, v.forms[folded][:0], v.forms[narrowed][:0]}, false
		for i, p := range patterns {
			v.may[i] = v.may[i] || v.completes(p, &v.found[i])
		}
		return slices.Contains(v.may, false)
	})
	for i := range v.may {
		v.may[i] = v.may[i] || !ok
	}
	return v.may
}

// completes reports whether the current chunk holds what a pattern has not found in those before.
func (v *verifier) completes(p *pattern, found *[maxNeeds]bool) bool {
	for _, n := range p.needs {
		found[n.id] = found[n.id] || n.in(v.prepared(n.form)) || n.form == folded && v.odd
	}
	return p.holds(func(n *need) bool { return found[n.id] })
}

func (v *verifier) prepared(f form) []byte {
	switch chunk := v.forms[plain]; {
	case len(v.forms[f]) > 0:
	case f == folded:
		v.forms[f], v.odd = fold(v.forms[f], chunk), foldsOddly(chunk)
	case f == narrowed:
		v.forms[f] = narrowAll(v.forms[f], chunk)
	}
	return v.forms[f]
}

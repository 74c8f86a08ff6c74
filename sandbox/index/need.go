package index

import (
	"bytes"
	"encoding/binary"
	"strings"
	"sync"
)

// A need is something that a pattern cannot match without: a text, or a shape.
type need struct {
	id   int
	form form
	in   func(text []byte) bool
}

// commonBytes are the most common in source code, the commonest first.
const commonBytes = " e_t\t0\nirnsa\x7focdE,lu)(SRfTAp;CImx*1DLNPO-hgM=F#vb/2.>U3kGB4wy8V6X\"H5{}"

// frequency guesses what share of source code is one byte.
func frequency(b byte) float64 {
	if rank := strings.IndexByte(commonBytes, b); rank >= 0 {
		return 0.4 / float64(rank+4)
	}
	return 0.001
}

func newText(text []byte, foldCase bool) *need {
	n := &need{}
	if foldCase {
		n.form, text = folded, fold(nil, text)
	}
	rare := 0
	for i := range text {
		if frequency(text[i]) < frequency(text[rare]) {
			rare = i
		}
	}
	n.in = func(content []byte) bool {
		return seek(content, len(text), rare, text[rare], func(at []byte) bool { return at[0] == text[0] && bytes.HasPrefix(at, text) })
	}
	return n
}

// seek tries each place in content at which something of that width has a byte at that offset. For a
// rare byte it is several times faster than bytes.Contains, which seeks the first however common.
func seek(content []byte, width, offset int, rare byte, fits func(at []byte) bool) bool {
	last := len(content) - width
	for start := 0; start <= last; start++ {
		skip := bytes.IndexByte(content[start+offset:last+offset+1], rare)
		if skip < 0 {
			return false
		}
		if start += skip; fits(content[start:]) {
			return true
		}
	}
	return false
}

// newShape picks the fastest way to find a shape in narrowed content.
func newShape(s shape) *need {
	// Bit i of a byte's mask says that it fits position i.
	var masks [256]uint32
	rare, rareByte := -1, byte(0)
	for i, at := range s {
		for _, b := range at.members {
			masks[b] |= 1 << i
		}
		if len(at.members) == 1 && (rare < 0 || at.chance < s[rare].chance) {
			rare, rareByte = i, at.members[0]
		}
	}
	width := len(s)
	n := &need{form: narrowed}
	switch {
	case rare >= 0 && s[rare].chance < 0.009:
		fits := func(at []byte) bool { return misfit(&masks, at[:width]) < 0 }
		n.in = func(content []byte) bool { return seek(content, width, rare, rareByte, fits) }
	case width >= 12:
		n.in = func(content []byte) bool { return skipTo(&masks, width, content) }
	default:
		step := sync.OnceValue(func() func([]byte) bool { return stepper(&masks, width) }) // The filters may leave nothing to read.
		n.in = func(content []byte) bool { return step()(content) }
	}
	return n
}

// misfit returns the last offset in a window from which the rest is no part of the shape, or -1 if it all fits.
func misfit(masks *[256]uint32, window []byte) int {
	i := len(window) - 1
	for alive := ^uint32(0); i >= 0; i, alive = i-1, alive>>1 {
		if alive &= masks[window[i]]; alive == 0 {
			break
		}
	}
	return i
}

// skipTo is the BNDM algorithm, which looks at few of the bytes when a shape is wide.
func skipTo(masks *[256]uint32, width int, content []byte) bool {
	for len(content) >= width {
		at := misfit(masks, content[:width])
		if at < 0 {
			return true
		}
		content = content[at+1:]
	}
	return false
}

// stepper returns the shift-or algorithm for a shape of under 16 characters. It looks up two bytes at a time.
func stepper(masks *[256]uint32, width int) func(content []byte) bool {
	misfits := func(b int) uint16 { return uint16(masks[b] ^ (1<<width - 1)) }
	pairs := new([1 << 16]uint16)
	for second := range otherDigitOrSpace + 1 {
		for first := range otherDigitOrSpace + 1 {
			pairs[second<<8|first] = misfits(first)<<1 | misfits(second)
		}
	}
	return func(content []byte) bool {
		dead, last := ^uint32(0), uint32(1)<<(width-1)
		for le, lastOfEight := binary.LittleEndian, 0xff*last; len(content) >= 8; content = content[8:] {
			eight := uint32(pairs[le.Uint16(content)])<<6 | uint32(pairs[le.Uint16(content[2:])])<<4 |
				uint32(pairs[le.Uint16(content[4:])])<<2 | uint32(pairs[le.Uint16(content[6:])])
			if dead = dead<<8 | eight; ^dead&lastOfEight != 0 {
				return true
			}
		}
		for _, b := range content {
			if dead = dead<<1 | uint32(misfits(int(b))); dead&last == 0 {
				return true
			}
		}
		return false
	}
}

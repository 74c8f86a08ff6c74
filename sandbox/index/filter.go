package index

import (
	"encoding/binary"
	"math"
)

// A file's filter has 1<<class bits, and each 4-byte sequence in the file, a gram, sets one.
// Changing how calls for a new formatVersion.
const (
	gramSize = 4
	minClass = 8
	maxClass = 20
)

// classOf sizes a filter so that source code sets about half of its bits. A file's distinct grams
// grow more slowly than its size.
func classOf(size int64) int {
	return min(max(int(0.72*math.Log2(float64(size+1))+2.9), minClass), maxClass)
}

// hashGram returns maxClass bits, of which a filter uses the lowest.
func hashGram(gram []byte) uint64 {
	return uint64(binary.LittleEndian.Uint32(gram)|caseBit*0x01010101) * 0x9e3779b97f4a7c15 >> (64 - maxClass)
}

// markGrams is where a build spends its time. It marks bytes rather than bits, so that no write
// waits for the one before it.
func markGrams(marks *[1 << maxClass]byte, class int, text []byte) {
	mask := uint64(1<<class-1) & (1<<maxClass - 1)
	_ = marks[0]
	i := 0
	for ; i < len(text)-(8+gramSize-2); i += 8 {
		t := (*[8 + gramSize - 1]byte)(text[i:])
		marks[hashGram(t[0:])&mask] = 1
		marks[hashGram(t[1:])&mask] = 1
		marks[hashGram(t[2:])&mask] = 1
		marks[hashGram(t[3:])&mask] = 1
		marks[hashGram(t[4:])&mask] = 1
		marks[hashGram(t[5:])&mask] = 1
		marks[hashGram(t[6:])&mask] = 1
		marks[hashGram(t[7:])&mask] = 1
	}
	for ; i+gramSize <= len(text); i++ {
		marks[hashGram(text[i:])&mask] = 1
	}
}

func gramsOf(text []byte) []uint64 {
	var grams []uint64
	for ; len(text) >= gramSize; text = text[1:] {
		grams = append(grams, hashGram(text))
	}
	return grams
}

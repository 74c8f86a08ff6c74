package index

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	maxShardFiles = 512
	maxShardText  = 32 << 20
	// maxPartialShards is how many shards of a class may be less than full before they are merged.
	maxPartialShards = 2
	// shardOverhead is what visiting a shard costs a search, as a size.
	shardOverhead = 64 << 10

	headerSize = 4
	slotSize   = 12
	padding    = 8
)

// A shard holds the filters of files of one class, and never changes. They are stored transposed:
// a row has one bit of every file's filter, so a search reads only the rows of its own grams.
//
//	header  class (1 byte), full (1), count (2)
//	slots   for each file its key (8), zero if stat cannot vouch for it, and where its path ends (4)
//	paths
//	rows    1<<class of them, each of count bits rounded up to bytes; then padding
type shard struct {
	data, rows          []byte
	name                string // In the store; "" if the shard is only in memory.
	class, count, width int
	full                bool
}

func isFull(files int, size int64) bool {
	return files == maxShardFiles || files%8 == 0 && size >= maxShardText
}

// shardOf reads data, which a shardWriter made.
func shardOf(data []byte, name string) *shard {
	s := &shard{data: data, name: name, class: int(data[0]), full: data[1] != 0, count: int(binary.LittleEndian.Uint16(data[2:]))}
	s.width = (s.count + 7) / 8
	s.rows = data[s.pathEnd(s.count-1):]
	return s
}

func (s *shard) slot(i int) []byte { return s.data[headerSize+i*slotSize:] }
func (s *shard) key(i int) uint64  { return binary.LittleEndian.Uint64(s.slot(i)) }
func (s *shard) path(i int) []byte { return s.data[s.pathEnd(i-1):s.pathEnd(i)] }

func (s *shard) pathEnd(i int) int {
	if i < 0 {
		return headerSize + s.count*slotSize
	}
	return int(binary.LittleEndian.Uint32(s.slot(i)[8:]))
}

func weight(shards []*shard) int64 {
	var sum int64
	for _, s := range shards {
		sum += int64(len(s.data)) + shardOverhead
	}
	return sum
}

// A fileSet has a bit for each file of a shard.
type fileSet [maxShardFiles / 64]uint64

// search visits the paths of the files whose filters allow q.
func (s *shard) search(q *query, visit func(path []byte)) {
	var all fileSet
	for i := 0; i < s.count; i += 64 {
		all[i/64] = ^uint64(0) >> max(i+64-s.count, 0)
	}
	for i, word := range s.narrow(all, q) {
		for ; word != 0; word &= word - 1 {
			visit(s.path(64*i + bits.TrailingZeros64(word)))
		}
	}
}

func (s *shard) narrow(set fileSet, q *query) fileSet {
	words, mask := (s.count+63)/64, uint64(1<<s.class-1)
	for _, gram := range q.grams {
		// The last word may reach into the next row, where set has no bits.
		row, left := s.rows[int(gram&mask)*s.width:], uint64(0)
		for i := range words {
			set[i] &= binary.LittleEndian.Uint64(row[8*i:])
			left |= set[i]
		}
		if left == 0 {
			return set
		}
	}
	for _, part := range q.all {
		set = s.narrow(set, part)
	}
	if len(q.any) == 0 {
		return set
	}
	var union fileSet
	for _, choice := range q.any {
		for i, word := range s.narrow(set, choice) {
			union[i] |= word
		}
	}
	return union
}

// A shardWriter makes one shard after another in the same memory.
type shardWriter struct {
	data   []byte
	shard  *shard
	files  []*file
	next   int
	marks  *[1 << maxClass]byte // Of the current file.
	column []byte               // One byte of each row: the bits of up to eight files.
}

func (w *shardWriter) begin(files []*file) {
	class, size := classOf(files[0].size), int64(0)
	w.data = binary.LittleEndian.AppendUint16(append(w.data[:0], byte(class), 0), uint16(len(files)))
	end := headerSize + len(files)*slotSize
	for _, f := range files {
		end, size = end+len(f.path), size+f.size
		w.data = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(w.data, 0), uint32(end))
	}
	for _, f := range files {
		w.data = append(w.data, f.path...)
	}
	if isFull(len(files), size) {
		w.data[1] = 1
	}
	w.data = append(w.data, make([]byte, (len(files)+7)/8<<class+padding)...)
	w.shard, w.files, w.next = shardOf(w.data, ""), files, 0
	w.column = slices.Grow(w.column[:0], 1<<class)[:1<<class]
	clear(w.column)
	if w.marks == nil {
		w.marks = new([1 << maxClass]byte)
	}
}

// addNext reads the next file. One that cannot be indexed gets a filter that allows everything.
func (w *shardWriter) addNext(root string) {
	s, f, bit := w.shard, w.files[w.next], uint(w.next%8)
	plain := true
	status, ok := readText(root+"/"+f.path, func(chunk []byte) bool {
		markGrams(w.marks, s.class, chunk)
		plain = !foldsOddly(chunk)
		return plain
	})
	same := keyOf(f.path, status) == f.key
	if same && !status.Racy {
		binary.LittleEndian.PutUint64(s.slot(w.next), f.key)
	}
	var everything uint64
	if !ok || !plain || !same {
		everything = 0x0101010101010101
	}
	marks, column := w.marks[:len(w.column)], w.column
	for i := 0; i+8 <= len(column); i += 8 {
		c, m := column[i:i+8], marks[i:i+8]
		binary.LittleEndian.PutUint64(c, binary.LittleEndian.Uint64(c)|(binary.LittleEndian.Uint64(m)|everything)<<bit)
	}
	clear(marks)
	if bit == 7 || w.next == s.count-1 {
		rows, width := s.rows[w.next/8:], s.width
		for row, b := range column {
			rows[row*width] = b
		}
		clear(column)
	}
	w.next++
}

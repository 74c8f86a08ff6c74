package index

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A literal is a text that a pattern needs.
type literal struct {
	text   []byte
	folded bool // Text has caseBit set, and is looked for in folded content.
	rare   int  // Where its least common byte is.
	id     int
}

// commonBytes are the most common in source code, the commonest first.
const commonBytes = " e_t\t0irnsa\x7focdE,lu)(SRfTAp;CImx*1DLNPO-hgM=F#vb/2.>U3kGB4wy8V6X\"H5{}"

func newLiteral(text []byte, folded bool, id int) *literal {
	if folded {
		text = fold(nil, text)
	}
	l := &literal{text: text, folded: folded, id: id}
	rarity := func(i int) uint { return uint(strings.IndexByte(commonBytes, text[i])) }
	for i := range text {
		if rarity(i) > rarity(l.rare) {
			l.rare = i
		}
	}
	return l
}

// in is several times faster than bytes.Contains, which seeks the first byte however common.
func (l *literal) in(text []byte) bool {
	last := len(text) - len(l.text)
	for start := 0; start <= last; start++ {
		skip := bytes.IndexByte(text[start+l.rare:last+l.rare+1], l.text[l.rare])
		if skip < 0 {
			return false
		}
		if start += skip; text[start] == l.text[0] && bytes.HasPrefix(text[start:], l.text) {
			return true
		}
	}
	return false
}

func (q *query) holds(found func(*literal) bool) bool {
	holds := func(q *query) bool { return q.holds(found) }
	fails := func(q *query) bool { return !q.holds(found) }
	return (q.literal == nil || found(q.literal)) && !slices.ContainsFunc(q.all, fails) &&
		(len(q.any) == 0 || slices.ContainsFunc(q.any, holds))
}

// A verifier reads files to see whether they hold a query.
type verifier struct {
	query    *query
	literals []*literal
	folded   []byte
}

func (v *verifier) mayMatch(path string) (may bool) {
	var found [maxLiterals]bool
	_, ok := readText(path, func(chunk []byte) bool {
		v.folded = v.folded[:0]
		for _, l := range v.literals {
			text := chunk
			if l.folded {
				if len(v.folded) == 0 {
					v.folded, may = fold(v.folded, chunk), foldsOddly(chunk)
				}
				text = v.folded
			}
			found[l.id] = found[l.id] || l.in(text)
		}
		may = may || v.query.holds(func(l *literal) bool { return found[l.id] })
		return !may
	})
	return may || !ok
}

// verify returns those of the sorted paths that hold the search's query. Once it is plain that there
// will be too many it stops, and sets s.through.
func (ix *Index) verify(ctx context.Context, s *search, paths []string) ([]string, error) {
	var next atomic.Int64
	var enough atomic.Bool
	var mu sync.Mutex
	var kept []string
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 1+len(paths)/64, 16) {
		workers.Go(func() {
			v := verifier{query: s.query, literals: s.literals}
			for ctx.Err() == nil && !enough.Load() {
				n := int(next.Add(1))
				if n > len(paths) {
					return
				} else if !v.mayMatch(ix.tree.Root() + "/" + paths[n-1]) {
					continue
				}
				if e, ok := ix.tree.Stat(paths[n-1]); !ok || !e.Mode.IsRegular() {
					continue // A shard outlives its files.
				}
				mu.Lock()
				kept = append(kept, paths[n-1])
				count := len(kept)
				mu.Unlock()
				if count > maxCandidates || count > firstFew && count*len(paths)/n > maxCandidates {
					enough.Store(true)
				}
			}
		})
	}
	workers.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if read := int(next.Load()); read < len(paths) {
		s.through = paths[read-1]
	}
	return kept, nil
}

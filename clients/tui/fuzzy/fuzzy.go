// Package fuzzy ranks names by how well a few typed letters fit them.
package fuzzy

import (
	"slices"
	"sort"
	"strings"
)

// Index is a list of names, ready to be searched. It is not safe for concurrent use.
type Index struct {
	folded []string
	// A query that extends the last one need only look at what that one matched.
	query   string
	matches []int
}

// New indexes names.
func New(names []string) *Index {
	x := &Index{folded: make([]string, len(names))}
	for i, name := range names {
		x.folded[i] = strings.ToLower(name)
	}
	return x
}

// Find returns the positions of the best names that hold the query's letters in order, at most limit
// of them. Letter case and the query's spaces do not count. An empty query keeps the names' order.
func (x *Index) Find(query string, limit int) []int {
	query = strings.ToLower(strings.ReplaceAll(query, " ", ""))
	if x.query == "" || !strings.HasPrefix(query, x.query) {
		x.matches = x.matches[:0]
		for i := range x.folded {
			x.matches = append(x.matches, i)
		}
	}
	if x.query = query; query == "" {
		return slices.Clone(x.matches[:min(limit, len(x.matches))])
	}
	var best, scores []int
	x.matches = slices.DeleteFunc(x.matches, func(i int) bool {
		score, ok := score(x.folded[i], query)
		if ok && (len(best) < limit || limit > 0 && score > scores[limit-1]) {
			at := sort.Search(len(scores), func(j int) bool { return scores[j] < score })
			best, scores = slices.Insert(best, at, i), slices.Insert(scores, at, score)
			best, scores = best[:min(limit, len(best))], scores[:min(limit, len(scores))]
		}
		return !ok
	})
	return best
}

// score prefers the query whole, at the start of a word, in the last part of a path, in a short name.
func score(name, query string) (points int, ok bool) {
	if points, ok = scattered(name, query); !ok {
		return 0, false
	}
	base := name[strings.LastIndexByte(strings.TrimSuffix(name, "/"), '/')+1:]
	if i := strings.Index(base, query); i == 0 {
		points = 4000
	} else if i > 0 {
		points = 3000
	} else if strings.Contains(name, query) {
		points = 2000
	} else if inBase, ok := scattered(base, query); ok {
		points = inBase + 500
	}
	return points - len(base) - len(name), true
}

// scattered finds the query's letters in order, and rewards those that follow each other or start a word.
func scattered(name, query string) (points int, ok bool) {
	at := 0
	for i := range len(query) {
		skipped := strings.IndexByte(name[at:], query[i])
		if skipped < 0 {
			return 0, false
		}
		if at += skipped; skipped == 0 || startsWord(name, at) {
			points += 20
		}
		at++
	}
	return points, true
}

func startsWord(name string, at int) bool {
	return at == 0 || strings.IndexByte("/_-. ", name[at-1]) >= 0
}

package merge

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/covey-dev/covey/internal/fileset"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// maxComparisons bounds how many new files one merge reads in search of renamed and edited ones.
const maxComparisons = 20_000

// followRenames settles the files that one side changed and the other no longer has.
func (p *planner) followRenames(orphans, changes []*coveyv1.FileChange) error {
	theirAdditions := sync.OnceValue(func() *additions {
		added := newAdditions()
		for _, c := range changes {
			if file := p.files[string(c.Path)]; c.Before == nil && c.After != nil && fileset.Same(file.After, c.After) {
				added.add(file)
			}
		}
		return added
	})
	ourAdditions := sync.OnceValue(func() *additions {
		added := newAdditions()
		if p.target.Added != nil {
			for _, name := range p.target.Added() {
				if file, err := p.file(name); err == nil && file.After != nil {
					added.add(file)
				}
			}
		}
		return added
	})
	for _, c := range orphans {
		ours := p.files[string(c.Path)]
		edited, candidates, reason := c.After, ourAdditions, "changed, but since deleted on the other side"
		if c.After == nil {
			edited, candidates, reason = ours.After, theirAdditions, "to be deleted, but since changed on the other side"
		}
		moved := p.renamed(candidates(), c)
		if moved == nil {
			p.conflicts[string(c.Path)], ours.After = reason, edited
			continue
		}
		ourSide, theirSide := moved.After, edited
		if c.After == nil {
			ourSide, theirSide = edited, moved.After
		}
		ours.After = nil
		if err := p.combine(moved, c.Before, ourSide, theirSide); err != nil {
			return err
		}
	}
	return nil
}

// additions are one side's new files.
type additions struct {
	all            []*coveyv1.FileChange
	byHash, byName map[string][]*coveyv1.FileChange
	taken          map[*coveyv1.FileChange]bool
	comparisons    int
}

func newAdditions() *additions {
	return &additions{
		byHash: map[string][]*coveyv1.FileChange{}, byName: map[string][]*coveyv1.FileChange{},
		taken: map[*coveyv1.FileChange]bool{},
	}
}

func (a *additions) add(file *coveyv1.FileChange) {
	name := path.Base(string(file.Path))
	a.all = append(a.all, file)
	a.byHash[file.After.Hash] = append(a.byHash[file.After.Hash], file)
	a.byName[name] = append(a.byName[name], file)
}

// renamed picks the one new file that best continues the old side of c: with the same content, or
// at least half of its lines. It gives nil rather than choose between equals.
func (p *planner) renamed(a *additions, c *coveyv1.FileChange) *coveyv1.FileChange {
	old, isText, err := p.store.Text(c.Before)
	if err != nil || isText && old == "" {
		return nil
	}
	name := path.Base(string(c.Path))
	for _, group := range [][]*coveyv1.FileChange{a.byHash[c.Before.Hash], a.byName[name], a.all} {
		var best []*coveyv1.FileChange
		bestScore := 0.5
		for _, file := range group {
			if a.comparisons >= maxComparisons {
				return nil
			}
			score := 0.0
			switch {
			case a.taken[file]:
			case file.After.Hash == c.Before.Hash:
				score = 1
			case isText:
				a.comparisons++
				text, _, _ := p.store.Text(file.After)
				score = similarity(old, text)
			}
			if score > bestScore {
				best, bestScore = nil, score
			}
			if score == bestScore {
				best = append(best, file)
			}
		}
		if len(best) == 0 {
			continue
		}
		if len(best) > 1 {
			best = slices.DeleteFunc(best, func(file *coveyv1.FileChange) bool { return path.Base(string(file.Path)) != name })
		}
		if len(best) != 1 {
			return nil
		}
		a.taken[best[0]] = true
		return best[0]
	}
	return nil
}

// similarity is the share of the longer text that lies in lines which both have.
func similarity(a, b string) float64 {
	unmatched, shared := map[string]int{}, 0
	for line := range strings.Lines(a) {
		unmatched[line]++
	}
	for line := range strings.Lines(b) {
		if unmatched[line] > 0 {
			unmatched[line]--
			shared += len(line)
		}
	}
	return float64(shared) / float64(max(len(a), len(b)))
}

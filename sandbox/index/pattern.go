package index

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Patterns past these limits are not narrowed.
const (
	maxPatternSize  = 16 << 10
	maxPatternDepth = 64
	maxNeeds        = 256
	// maxScanned bounds the needs that are sought in every file. Ripgrep is faster at seeking many at once.
	maxScanned = 8
)

// A query is what a file must hold for a pattern to match in it: a need, all of some queries,
// and any of some others. The zero query holds for every file.
type query struct {
	need     *need
	grams    []uint64 // Of the need, if it is a text.
	all, any []*query
}

func (q *query) holds(found func(*need) bool) bool {
	holds := func(q *query) bool { return q.holds(found) }
	fails := func(q *query) bool { return !q.holds(found) }
	return (q.need == nil || found(q.need)) && !slices.ContainsFunc(q.all, fails) &&
		(len(q.any) == 0 || slices.ContainsFunc(q.any, holds))
}

// selective reports whether a filter can rule anything out.
func (q *query) selective() bool {
	vague := func(q *query) bool { return !q.selective() }
	return len(q.grams) > 0 || slices.ContainsFunc(q.all, (*query).selective) || len(q.any) > 0 && !slices.ContainsFunc(q.any, vague)
}

// A parser reads the syntax of Rust's regex crate, which Go's own parser reads differently in
// places. It gives up on whatever it is unsure of. An invalid pattern may yield any query, since
// ripgrep will reject it.
type parser struct {
	rest     string
	foldCase bool
	bytewise bool // The u flag has been named, so an atom may match part of a character.
	depth    int
	failed   bool
	needs    []*need
}

// A pattern is what a regular expression asks of a file.
type pattern struct {
	source string
	*query
	needs []*need
}

// parsePattern returns nil if any file may match, or if ripgrep had better find out which do.
func parsePattern(source string) *pattern {
	if len(source) > maxPatternSize || strings.ContainsAny(source, "\n\x00") {
		return nil
	}
	p := &parser{rest: source}
	q := p.alternatives()
	if p.failed || p.rest != "" || len(p.needs) > maxNeeds || q.holds(func(*need) bool { return false }) ||
		!q.selective() && len(p.needs) > maxScanned {
		return nil
	}
	return &pattern{source, q, p.needs}
}

func (p *parser) require(q *query, n *need, grams []uint64) {
	n.id = len(p.needs)
	p.needs, q.all = append(p.needs, n), append(q.all, &query{need: n, grams: grams})
}

func (p *parser) fail() { p.failed, p.rest = true, "" }

func (p *parser) take(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

// takeThrough returns what comes before end, and moves past both.
func (p *parser) takeThrough(end string) string {
	before, after, ok := strings.Cut(p.rest, end)
	if p.rest = after; !ok {
		p.fail()
	}
	return before
}

func (p *parser) takeRune() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return r
}

func (p *parser) alternatives() *query {
	q := &query{any: []*query{p.sequence()}}
	for p.take("|") {
		q.any = append(q.any, p.sequence())
	}
	if len(q.any) == 1 {
		return q.any[0]
	}
	return q
}

// noRune stands for a part of a pattern that is not one known character.
const noRune = utf8.RuneError

func (p *parser) sequence() *query {
	q := &query{}
	var run []byte
	var shapes shaper
	folded := false
	endRun := func() {
		for text := range slices.Chunk(run, maxLiteral) {
			if len(text) >= gramSize { // A shorter one is left to the shapes.
				p.require(q, newText(text, folded), gramsOf(text))
			}
		}
		run, folded = nil, false
	}
	for p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')' {
		before := p.rest
		r, group := p.atom()
		source := before[:len(before)-len(p.rest)]
		least, more := p.repetition()
		optional := least == 0
		if p.bytewise {
			shapes.end()
		} else {
			shapes.add(atom{source, r, p.foldCase}, least, more)
		}
		if optional || r == noRune || p.foldCase && r >= utf8.RuneSelf {
			endRun()
		} else if run, folded = utf8.AppendRune(run, r), folded || p.foldCase; more || least > 1 {
			endRun()
		}
		if group != nil && !optional {
			q.all = append(q.all, group)
		}
	}
	endRun()
	for _, s := range shapes.rarest() {
		p.require(q, newShape(s), nil)
	}
	return q
}

func (p *parser) atom() (rune, *query) {
	switch r := p.takeRune(); r {
	case '(':
		return noRune, p.group()
	case '\\':
		return p.escape(), nil
	case '[':
		p.class()
	case '*', '+', '?', '{':
		p.fail()
	case '.', '^', '$':
	default:
		return r, nil
	}
	return noRune, nil
}

// repetition returns how often the last atom must match, up to maxWidth, and whether it may match more often.
func (p *parser) repetition() (least int, more bool) {
	for least = 1; ; {
		switch {
		case p.take("*"), p.take("?"):
			least, more = 0, true
		case p.take("+"):
			more = true
			p.take("?")
		case p.take("{"):
			bounds := p.takeThrough("}")
			if strings.Trim(bounds, "0123456789,") != "" {
				p.fail()
			}
			low, _, ranged := strings.Cut(bounds, ",")
			count, _ := strconv.Atoi(low) // Ripgrep refuses what is no number.
			least = min(least*min(count, maxWidth), maxWidth)
			more = more || ranged || least == maxWidth
			p.take("?")
		default:
			return least, more
		}
	}
}

func (p *parser) group() *query {
	outerFold := p.foldCase
	if p.take("?P<") || p.take("?<") {
		p.takeThrough(">")
	} else if p.take("?") {
		for on := true; !p.failed && !p.take(":"); {
			switch p.takeRune() {
			case ')': // The flags hold until the enclosing group ends.
				return nil
			case '-':
				on = false
			case 'i':
				p.foldCase = on
			case 'u':
				p.bytewise = true
			case 'm', 's', 'U', 'R':
			default:
				p.fail()
			}
		}
	}
	if p.depth++; p.depth > maxPatternDepth {
		p.fail()
	}
	q := p.alternatives()
	if !p.take(")") {
		p.fail()
	}
	p.foldCase, p.depth = outerFold, p.depth-1
	return q
}

func (p *parser) escape() rune {
	switch r := p.takeRune(); {
	case r == 't':
		return '\t'
	case strings.ContainsRune(" !\"#$%&'()*+,-./:;=?@[\\]^_`{|}~", r):
		return r
	case strings.ContainsRune("pPxuU", r):
		if p.take("{") {
			p.takeThrough("}")
		} else {
			for range map[rune]int{'p': 1, 'P': 1, 'x': 2, 'u': 4, 'U': 8}[r] {
				p.takeRune()
			}
		}
	case !strings.ContainsRune("aAbBdDfnrsSvwWz<>", r):
		p.fail()
	}
	return noRune
}

// class moves past a class, in which only the likes of [:alpha:] may nest.
func (p *parser) class() {
	p.take("^")
	previous := noRune
	for p.take("]"); !p.failed; {
		switch r := p.takeRune(); {
		case r == ']':
			return
		case r == '\\':
			previous = p.escape()
		case r == '[' && previous != '-' && p.take(":"):
			if strings.Trim(p.takeThrough(":]"), "^abcdefghijklmnopqrstuvwxyz") != "" {
				p.fail()
			}
		case r == '[' || p.rest == "":
			p.fail()
		default:
			previous = r
		}
	}
}

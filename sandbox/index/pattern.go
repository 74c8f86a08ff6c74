package index

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Patterns past these limits are not narrowed.
const (
	maxPatternSize  = 16 << 10
	maxPatternDepth = 64
	maxLiterals     = 256
)

// A query is what a file must hold for a pattern to match in it: a literal, all of some queries,
// and any of some others. The zero query holds for every file.
type query struct {
	literal  *literal
	grams    []uint64 // Of the literal.
	all, any []*query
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
	depth    int
	failed   bool
	literals []*literal
}

// parsePattern returns nil if the pattern needs no text that the filters know of.
func parsePattern(pattern string) (*query, []*literal) {
	if len(pattern) > maxPatternSize || strings.ContainsAny(pattern, "\n\x00") {
		return nil, nil
	}
	p := &parser{rest: pattern}
	q := p.alternatives()
	if p.failed || p.rest != "" || len(p.literals) > maxLiterals || !q.selective() {
		return nil, nil
	}
	return q, p.literals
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
	folded := false
	endRun := func() {
		for text := range slices.Chunk(run, maxLiteral) {
			l := newLiteral(text, folded, len(p.literals))
			p.literals, q.all = append(p.literals, l), append(q.all, &query{literal: l, grams: gramsOf(text)})
		}
		run, folded = nil, false
	}
	for p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')' {
		r, group := p.atom()
		repeated, optional := p.repetition()
		if optional || r == noRune || p.foldCase && r >= utf8.RuneSelf {
			endRun()
		} else if run, folded = utf8.AppendRune(run, r), folded || p.foldCase; repeated {
			endRun()
		}
		if group != nil && !optional {
			q.all = append(q.all, group)
		}
	}
	endRun()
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

func (p *parser) repetition() (repeated, optional bool) {
	for {
		switch {
		case p.take("*"), p.take("?"):
			optional = true
		case p.take("+"):
			p.take("?")
		case p.take("{"):
			bounds := p.takeThrough("}")
			if strings.Trim(bounds, "0123456789,") != "" {
				p.fail()
			}
			least, _, _ := strings.Cut(bounds, ",")
			optional = optional || strings.Trim(least, "0") == ""
			p.take("?")
		default:
			return repeated, optional
		}
		repeated = true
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
			case 'm', 's', 'u', 'U', 'R':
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

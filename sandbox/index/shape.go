package index

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxWidth is the most characters of a shape. They fit in the bytes by which chunks overlap.
	maxWidth = maxLiteral / utf8.UTFMax
	// A shape whose chance is under rareChance is in few files. One over commonChance tells nothing.
	rareChance, commonChance = 1e-5, 0.25
)

// A shape is a stretch of neighbouring characters that every match has, each one of a set. That of
// `\bid\d+` is a character that is not of a word, i, d and a digit.
type shape []position

type position struct {
	members []byte  // Of narrowed content.
	chance  float64 // That a character of source code is a member.
	word    bool    // Whatever the pattern takes here is a word character.
	literal bool
}

func positionOf(member func(b byte) bool) (at position) {
	for b := range byte(otherDigitOrSpace + 1) {
		if member(b) {
			at.members, at.chance = append(at.members, b), at.chance+frequency(b)
		}
	}
	return at
}

func isWord(b byte) bool { return b == '_' || !isNotAlphanumeric(rune(b)) }

func (s shape) chance() float64 {
	chance := 1.0
	for _, at := range s {
		chance *= min(at.chance, 1)
	}
	return chance
}

// An atom is the part of a pattern that a repetition applies to.
type atom struct {
	source   string
	literal  rune // noRune unless it is one known character.
	foldCase bool
}

// position returns at least what an atom that takes one character matches.
func (a atom) position() position {
	if r := a.literal; r != noRune {
		members := []byte{narrow(r)}
		for other := unicode.SimpleFold(r); a.foldCase && other != r; other = unicode.SimpleFold(other) {
			members = append(members, narrow(other))
		}
		at := positionOf(func(b byte) bool { return slices.Contains(members, b) })
		at.word, at.literal = isWord(narrow(r)), true
		return at
	}
	matches := a.matcher()
	named := strings.NewReplacer(`\d`, "", `\s`, "", `\t`, "", `\.`, "", `\-`, "", `\\`, "").Replace(a.source)
	open := a.foldCase || a.source == "." || strings.ContainsFunc(named, func(r rune) bool { return r == '^' || r == '\\' || r >= utf8.RuneSelf })
	at := positionOf(func(b byte) bool {
		switch {
		case matches == nil:
			return true
		case b == otherCharacter:
			return open // Or else it holds only what it names, digits and spaces.
		case b == otherDigitOrSpace:
			return open || strings.Contains(a.source, `\d`) || strings.Contains(a.source, `\s`)
		}
		return b != '\n' && matches.Match([]byte{b}) || b == '\v' && strings.Contains(strings.ToLower(a.source), `\s`) // Only ripgrep takes \v for a space.
	})
	at.word = a.source == `\w` || a.source == `\d` || !slices.ContainsFunc(at.members, func(b byte) bool { return !isWord(b) })
	return at
}

// matcher returns nil unless Go reads the atom as ripgrep does, as far as ASCII goes.
func (a atom) matcher() *regexp.Regexp {
	source, differs := a.source, []string{"&&", "--", "~~", "]-", `\p`, `\P`}
	if a.foldCase {
		source, differs = "(?i)"+source, append(differs, "^")
	}
	if slices.ContainsFunc(differs, func(text string) bool { return strings.Contains(source, text) }) {
		return nil
	}
	matches, _ := regexp.Compile(source)
	return matches
}

// A shaper finds the shapes of a sequence of atoms.
type shaper struct {
	shapes   []shape
	current  shape
	boundary bool // A word begins or ends before the next atom.
}

func (s *shaper) end() {
	literals := 0
	for literals < len(s.current) && s.current[literals].literal {
		literals++
	}
	if literals < len(s.current) || 0 < literals && literals < gramSize { // Or else it is a text, and sought as one.
		s.shapes = append(s.shapes, s.current)
	}
	s.current, s.boundary = nil, false
}

func (s *shaper) push(at position, count int) {
	for range count {
		if len(s.current) == maxWidth {
			s.end()
		}
		s.current = append(s.current, at)
	}
}

// add takes an atom that matches least times, or perhaps more.
func (s *shaper) add(a atom, least int, more bool) {
	notWord := func(b byte) bool { return !isWord(b) }
	switch a.source {
	case `\b`, "^", "$":
		if least != 1 || more {
			s.end()
			return
		}
	}
	switch {
	case least == 0, a.source[0] == '(', slices.Contains([]string{`\A`, `\z`, `\B`, `\<`, `\>`}, a.source):
		s.end()
	case a.source == "^": // It also follows a byte order mark.
		s.end()
		s.push(positionOf(func(b byte) bool { return b == '\n' || b == '\r' || b == otherCharacter }), 1)
	case a.source == "$":
		s.push(positionOf(func(b byte) bool { return b == '\n' || b == '\r' }), 1)
		s.end()
	case a.source == `\b`:
		if last := len(s.current) - 1; last >= 0 && s.current[last].word {
			s.push(positionOf(notWord), 1)
		}
		s.end()
		s.boundary = true
	default:
		at := a.position()
		if s.boundary && at.word {
			s.push(positionOf(notWord), 1)
		}
		at.literal = at.literal && least == 1 && !more
		if s.push(at, least); more {
			// The first of them follow what came before, and the last lead to what comes next.
			s.end()
			s.push(at, least)
		}
		s.boundary = false
	}
}

// rarest returns the shape that is most worth seeking, and the next if that is not enough. Each costs a
// pass over a file.
func (s *shaper) rarest() []shape {
	s.end()
	slices.SortStableFunc(s.shapes, func(a, b shape) int { return cmp.Compare(a.chance(), b.chance()) })
	best := slices.DeleteFunc(s.shapes[:min(len(s.shapes), 2)], func(s shape) bool { return s.chance() > commonChance })
	if len(best) > 0 && best[0].chance() < rareChance {
		return best[:1]
	}
	return best
}

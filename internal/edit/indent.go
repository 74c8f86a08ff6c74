package edit

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

var errIndentation = errors.New("the text matches only if indentation is ignored, and the nesting differs, " +
	"so it is not clear how to indent the new lines")

// Indenter turns the indentation that a model used into the file's.
type Indenter struct {
	// pairs are sorted by the model's width.
	pairs []indentPair
	// modelUnit and fileUnit are the columns in one level of nesting, and in a tab.
	modelUnit, fileUnit int
	tabs                bool
}

type indentPair struct{ model, file string }

// Indenter compares the lines that a model gave with those that they matched, beginning at line
// at. The added lines are those that will be indented. It fails if the two are nested differently.
func (t *Text) Indenter(at int, given, added []string) (*Indenter, error) {
	var pairs []indentPair
	seen, differs := map[indentPair]bool{}, false
	for i, line := range given {
		if pair := (indentPair{indentOf(line), indentOf(t.Lines[at+i].Text)}); !isBlank(line) && !seen[pair] {
			seen[pair], differs = true, differs || pair.model != pair.file
			pairs = append(pairs, pair)
		}
	}
	if !differs {
		return &Indenter{}, nil
	}
	in := &Indenter{pairs: pairs, modelUnit: unitOf(slices.Concat(given, added))}
	in.fileUnit, in.tabs = t.style(at, len(given))
	slices.SortFunc(pairs, func(a, b indentPair) int {
		return cmp.Compare(width(a.model, in.modelUnit), width(b.model, in.modelUnit))
	})
	for i := 1; i < len(pairs); i++ {
		a, b := pairs[i-1], pairs[i]
		if a.model == b.model || width(a.file, 8) >= width(b.file, 8) {
			return nil, errIndentation
		}
		// Two levels that the file confirms say more about units than any guess.
		if i == 1 && !in.tabs && !strings.Contains(a.model+b.model, "\t") {
			in.modelUnit, in.fileUnit = len(b.model)-len(a.model), width(b.file, 8)-width(a.file, 8)
		}
	}
	return in, nil
}

// Indent returns a new line with the file's indentation.
func (in *Indenter) Indent(line string) (string, error) {
	if len(in.pairs) == 0 {
		return line, nil
	}
	if isBlank(line) {
		return "", nil
	}
	indent := indentOf(line)
	distance := func(p indentPair) int { return width(indent, in.modelUnit) - width(p.model, in.modelUnit) }
	nearest := slices.MinFunc(in.pairs, func(a, b indentPair) int {
		return cmp.Or(cmp.Compare(abs(distance(a)), abs(distance(b))), cmp.Compare(distance(a), distance(b)))
	})
	delta, rest := distance(nearest), line[len(indent):]
	if delta == 0 {
		return nearest.file + rest, nil
	}
	shift := delta/in.modelUnit*in.fileUnit + delta%in.modelUnit
	if !in.tabs && delta*in.fileUnit%in.modelUnit == 0 {
		shift = delta * in.fileUnit / in.modelUnit
	}
	switch columns := width(nearest.file, in.fileUnit) + shift; {
	case columns < 0:
		return "", errIndentation
	case in.tabs:
		return strings.Repeat("\t", columns/in.fileUnit) + strings.Repeat(" ", columns%in.fileUnit) + rest, nil
	default:
		return strings.Repeat(" ", columns) + rest, nil
	}
}

// style says how the lines around a match are indented.
func (t *Text) style(at, count int) (unit int, tabs bool) {
	const reach = 100
	around := texts(t.Lines[max(at-reach, 0):min(at+count+reach, len(t.Lines))])
	// The match itself has the first say: a Makefile has both kinds.
	for _, line := range slices.Concat(texts(t.Lines[at:at+count]), around) {
		if indent := indentOf(line); indent != "" && indent != " " && !isBlank(line) {
			if indent[0] == '\t' {
				return 8, true
			}
			break
		}
	}
	return unitOf(around), false
}

// unitOf returns the commonest step by which lines are indented with spaces, or else 4.
func unitOf(lines []string) int {
	var steps [9]int
	previous := -1
	for _, line := range lines {
		if isBlank(line) {
			continue
		}
		spaces := len(line) - len(strings.TrimLeft(line, " "))
		if step := abs(spaces - previous); previous >= 0 && step < len(steps) {
			steps[step]++
		}
		previous = spaces
	}
	return slices.MaxFunc([]int{4, 2, 3, 8}, func(a, b int) int { return cmp.Compare(steps[a], steps[b]) })
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func width(indent string, tab int) int { return len(indent) + strings.Count(indent, "\t")*(tab-1) }

func abs(n int) int { return max(n, -n) }

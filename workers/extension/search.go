package extension

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
)

const (
	describedMatches = 5
	namedMatches     = 200
)

// Search describes, for a model, the usable MCP tools that best fit a query, and names the next best.
func (s *Set) Search(ctx context.Context, query string, usable func(name string) bool) string {
	var all []Tool
	var b strings.Builder
	for _, report := range s.Survey(ctx, patience) {
		all = append(all, slices.DeleteFunc(report.Tools(), func(t Tool) bool { return !usable(t.Name) })...)
		if report.Starting() {
			fmt.Fprintf(&b, "The server %s is still starting: search again later.\n", report.Name)
		} else if report.Err != nil {
			fmt.Fprintf(&b, "The server %s is unavailable: %v\n", report.Name, report.Err)
		}
	}
	rest, heading := rank(all, query), "Other matches"
	if len(rest) == 0 {
		rest, heading = all, "Nothing matches. The tools are"
	} else {
		best := rest[:min(len(rest), describedMatches)]
		for _, tool := range best {
			fmt.Fprintf(&b, "## %s\n%s\nArguments: %s\n\n", tool.Name, tool.Description, tool.Schema)
		}
		rest = rest[len(best):]
	}
	if len(all) == 0 {
		b.WriteString("There are no tools.")
	} else if len(rest) > 0 {
		fmt.Fprintf(&b, "%s (%d):", heading, len(rest))
	}
	for _, tool := range rest[:min(len(rest), namedMatches)] {
		b.WriteString(" " + tool.Name)
	}
	return b.String()
}

// rank returns the tools that hold any of the query's words. A rare word, or one in a name, counts more.
func rank(all []Tool, query string) []Tool {
	const maxWords, nameWeight = 32, 3
	words := strings.FieldsFunc(strings.ToLower(query), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	scores := map[string]float64{}
	for _, word := range words[:min(len(words), maxWords)] {
		hits := map[string]float64{}
		for _, tool := range all {
			if strings.Contains(strings.ToLower(tool.Name), word) {
				hits[tool.Name] = nameWeight
			} else if strings.Contains(strings.ToLower(tool.Description), word) {
				hits[tool.Name] = 1
			}
		}
		for name, weight := range hits {
			scores[name] += weight * math.Log1p(float64(len(all))/float64(len(hits)))
		}
	}
	matches := slices.DeleteFunc(slices.Clone(all), func(t Tool) bool { return scores[t.Name] == 0 })
	slices.SortStableFunc(matches, func(a, b Tool) int {
		return cmp.Or(cmp.Compare(scores[b.Name], scores[a.Name]), cmp.Compare(len(a.Name), len(b.Name)))
	})
	return matches
}

package files

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxSuggestions = 3

// missing says that a path does not exist, and suggests names like the first one that is missing.
func missing(path string) error {
	folder, name := filepath.Dir(path), filepath.Base(path)
	entries, err := os.ReadDir(folder)
	for os.IsNotExist(err) && folder != "/" {
		folder, name = filepath.Dir(folder), filepath.Base(folder)
		entries, err = os.ReadDir(folder)
	}
	var near []string
	distances := map[string]int{}
	for _, entry := range entries {
		if distance, ok := likeness(strings.ToLower(name), strings.ToLower(entry.Name())); ok {
			candidate := filepath.Join(folder, entry.Name())
			near, distances[candidate] = append(near, candidate), distance
		}
	}
	if len(near) == 0 {
		return fmt.Errorf("%s does not exist", path)
	}
	slices.SortStableFunc(near, func(a, b string) int { return cmp.Compare(distances[a], distances[b]) })
	return fmt.Errorf("%s does not exist. Similar names: %s", path, strings.Join(near[:min(len(near), maxSuggestions)], ", "))
}

func likeness(wanted, name string) (distance int, alike bool) {
	stem := func(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }
	a, b := stem(wanted), stem(name)
	distance = editDistance(wanted, name)
	return distance, distance <= min(2, len(a)/2) || a != "" && a == b ||
		min(len(a), len(b)) >= 3 && (strings.Contains(a, b) || strings.Contains(b, a))
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

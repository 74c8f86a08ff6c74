// Package memory decides which facts may be kept about a project, and which a new session is told.
package memory

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// The limits of a project's memory.
const (
	MaxFacts     = 1000
	MaxFactBytes = 500
	// allowanceBytes is what a session is told unasked: about 500 tokens.
	allowanceBytes = 2000
	factOverhead   = 30
	shortestSecret = 8
)

const secretShapes = `(?i)\b(sk|pk|rk|xox[a-z]|gh[pousr]|github_pat|glpat|npm|hf)[-_][\w-]*\d[\w-]{12,}|\b(sk|gh[pousr])[-_][\w-]{20,}|\bAKIA\w{16}|\bAIza[\w-]{30}|` +
	`PRIVATE KEY-----[\w\s+/=]*|\beyJ[\w-]{10,}\.[\w-]{10,}|://[^/\s:@]+:[^/\s@$<]{3,}@|\bbearer [\w.~+/-]{20,}|` +
	`(password|passwd|secret|token|api[-_]?key)["']?(\s*[:=]\s*|\s+is\s+)["']?[\w+/.!@#%-]*\d[\w+/.!@#%-]*`

var secretShaped = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(secretShapes) })

// Redact takes out of a text what looks like a secret, and the values that are known to be.
func Redact(text string, secrets []string) string {
	const mark = "[secret]"
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, mark)
		}
	}
	return secretShaped().ReplaceAllLiteralString(text, mark)
}

// Admit says why a fact may not be kept, if it may not. Secrets are values known to be secret.
func Admit(text, source string, secrets []string) error {
	whole := text + " " + source
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("the fact is empty")
	case len(whole) > MaxFactBytes:
		return fmt.Errorf("a fact and its source may have %d bytes at most; keep only what a later session could not find by itself", MaxFactBytes)
	case Redact(whole, secrets) != whole:
		return errors.New("that looks as if it holds a secret, and memory keeps none; say where the secret is found instead")
	}
	return nil
}

// Words splits text into its distinct words, in lower case.
func Words(text string) []string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	slices.Sort(words)
	return slices.Compact(words)
}

// Relevant picks what fits the allowance: first the facts that share the rarest words with a
// request, then the newest. Facts come oldest first.
func Relevant(facts []*coveyv1.Memory, request string) (picked []*coveyv1.Memory) {
	asked, holders, shared := Words(request), map[string]float64{}, map[*coveyv1.Memory][]string{}
	for _, fact := range facts {
		for _, word := range Words(fact.GetText()) {
			if _, found := slices.BinarySearch(asked, word); found {
				holders[word]++
				shared[fact] = append(shared[fact], word)
			}
		}
	}
	score := map[*coveyv1.Memory]float64{}
	for fact, words := range shared {
		for _, word := range words {
			score[fact] += math.Log(float64(len(facts)+1) / holders[word])
		}
	}
	ranked := slices.Clone(facts)
	slices.Reverse(ranked)
	slices.SortStableFunc(ranked, func(a, b *coveyv1.Memory) int { return cmp.Compare(score[b], score[a]) })
	room := allowanceBytes
	for _, fact := range ranked {
		if size := len(fact.GetText()) + len(fact.GetSource()) + factOverhead; size <= room {
			picked, room = append(picked, fact), room-size
		}
	}
	return picked
}

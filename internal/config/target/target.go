// Package target puts a map's target into its prompt and its check. Clients share it with the
// server, so that a dry run shows what a real one does.
package target

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// The limits of a batch.
const (
	MaxTargets = 100_000
	MaxTries   = 32
	maxBytes   = 4096
)

const placeholder = "{}"

// Validate says what is wrong with a batch, if anything is.
func Validate(batch *coveyv1.Batch) error {
	targets := batch.GetTargets()
	switch {
	case strings.TrimSpace(batch.GetPrompt()) == "":
		return errors.New("the prompt is empty")
	case len(targets) == 0:
		return errors.New("there are no targets")
	case len(targets) > MaxTargets, batch.GetBest() && len(targets) > MaxTries:
		return fmt.Errorf("%d is too many: the limits are %d targets and %d tries", len(targets), MaxTargets, MaxTries)
	case min(batch.GetAttempts(), batch.GetJobs(), batch.GetMaxFailures(), batch.GetTrial()) < 0:
		return errors.New("a count is negative")
	}
	for _, name := range targets {
		if (name == "" && !batch.GetBest()) || len(name) > maxBytes || strings.Contains(name, "\x00") || !utf8.ValidString(name) {
			return fmt.Errorf("the target %.100q is not from 1 to %d bytes of text", name, maxBytes)
		}
	}
	return nil
}

// Prompt returns what one target's subagent is told.
func Prompt(batch *coveyv1.Batch, name string) string {
	prompt := batch.GetPrompt()
	switch {
	case batch.GetBest():
	case strings.Contains(prompt, placeholder):
		prompt = strings.ReplaceAll(prompt, placeholder, name)
	default:
		prompt += "\n\nDo this for: " + name
	}
	if check := Check(batch, name); check != "" {
		prompt += "\n\nYour work counts only if this command then succeeds:\n" + check
	}
	return prompt
}

// Check returns one target's check. The name goes in a variable, so no character of it is ever
// read as shell syntax, whatever quotes stand around the placeholder.
func Check(batch *coveyv1.Batch, name string) string {
	check := batch.GetCheck()
	if check == "" || batch.GetBest() {
		return check
	}
	var b strings.Builder
	b.WriteString("export COVEY_TARGET='" + strings.ReplaceAll(name, "'", `'\''`) + "'; ")
	quotes := []byte{0} // the open quote, if any, at each depth of $( )
	for i := 0; i < len(check); i++ {
		c, quote := check[i], &quotes[len(quotes)-1]
		switch {
		case strings.HasPrefix(check[i:], placeholder):
			b.WriteString(map[byte]string{0: `"${COVEY_TARGET}"`, '"': `${COVEY_TARGET}`, '\'': `'"${COVEY_TARGET}"'`}[*quote])
			i++
			continue
		case c == *quote:
			*quote = 0
		case *quote == '\'':
		case c == '\\' && i+1 < len(check):
			b.WriteByte(c)
			i++
		case c == '(' && (*quote == 0 || check[i-1] == '$'):
			quotes = append(quotes, 0)
		case c == ')' && *quote == 0 && len(quotes) > 1:
			quotes = quotes[:len(quotes)-1]
		case *quote == 0 && (c == '"' || c == '\''):
			*quote = c
		}
		b.WriteByte(check[i])
	}
	return b.String()
}

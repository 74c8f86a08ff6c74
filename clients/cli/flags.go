package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value string
	words []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.words, "|") }

func (c *choice) Set(word string) error {
	if !slices.Contains(c.words, word) {
		return errors.New("use " + strings.Join(c.words, " or "))
	}
	c.value = word
	return nil
}

func choiceFlag(cmd *cobra.Command, name, usage string, words ...string) *choice {
	c := &choice{words: words}
	cmd.Flags().Var(c, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return c
}

// formatFlag adds --format, and returns a test of whether JSON was asked for.
func formatFlag(cmd *cobra.Command) (asJSON func() bool) {
	format := choiceFlag(cmd, "format", "json is for scripts", "default", "json")
	return func() bool { return format.value == "json" }
}

func sessionFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("session", "s", "", "the session's `id`, or the start of it (default: this project's latest)")
}

func thinkingFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("thinking", false, "show the model's reasoning")
}

func messageFlag(cmd *cobra.Command, name, usage string) *uint32 {
	return cmd.Flags().Uint32(name, 0, usage+": a `number` from \"covey session messages\"")
}

// noEmptyArgs keeps a script's unset variable from meaning "the latest session".
func noEmptyArgs(_ *cobra.Command, args []string) error {
	if slices.Contains(args, "") {
		return errors.New("an argument is empty")
	}
	return nil
}

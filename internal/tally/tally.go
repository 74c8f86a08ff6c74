// Package tally adds up what model calls have used. Clients and the server share it.
package tally

import coveyv1 "github.com/covey-dev/covey/proto/covey/v1"

// Add adds more to sum.
func Add(sum, more *coveyv1.Usage) {
	sum.InputTokens += more.GetInputTokens()
	sum.OutputTokens += more.GetOutputTokens()
	sum.ReasoningTokens += more.GetReasoningTokens()
	sum.CacheReadTokens += more.GetCacheReadTokens()
	sum.CacheWriteTokens += more.GetCacheWriteTokens()
	sum.Cost += more.GetCost()
	sum.Unpriced = sum.GetUnpriced() || more.GetUnpriced()
}

// Tokens counts all that a model read, from its cache too, and wrote.
func Tokens(u *coveyv1.Usage) int64 {
	return u.GetInputTokens() + u.GetCacheReadTokens() + u.GetCacheWriteTokens() + u.GetOutputTokens()
}

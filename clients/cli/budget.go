package cli

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// budgetValue is a flag such as "$200,8h" or "5M tokens".
type budgetValue struct{ *coveyv1.Budget }

func budgetFlags(cmd *cobra.Command) func() *coveyv1.Budgets {
	job, child := &budgetValue{}, &budgetValue{}
	cmd.Flags().Var(job, "budget", "park the job at these limits, as in 200usd,5Mtokens,1000steps,8h; none lifts them")
	cmd.Flags().Var(child, "child-budget", "stop a subagent at these limits")
	return func() *coveyv1.Budgets {
		if cmp.Or(job.Budget, child.Budget) == nil {
			return nil
		}
		return &coveyv1.Budgets{Job: job.Budget, Child: child.Budget}
	}
}

func (*budgetValue) String() string { return "" }
func (*budgetValue) Type() string   { return "limits" }

func (b *budgetValue) Set(text string) error {
	if b.Budget = cmp.Or(b.Budget, &coveyv1.Budget{}); text == "none" {
		return nil
	}
	// A bare number is refused: it may be what a shell left of $200, or half of 1,000.
	amount := regexp.MustCompile(`^(\$?)(\d+(?:\.\d+)?) ?([km]?) ?(usd|tokens?|steps?|)$`)
	for limit := range strings.SplitSeq(strings.ToLower(text), ",") {
		limit = strings.TrimSpace(limit)
		if span, err := time.ParseDuration(limit); err == nil && span > 0 {
			b.Seconds = int64(math.Ceil(span.Seconds()))
			continue
		}
		parts, n := amount.FindStringSubmatch(limit), 0.0
		if parts != nil {
			n, _ = strconv.ParseFloat(parts[2], 64)
			n = min(n*map[string]float64{"": 1, "k": 1e3, "m": 1e6}[parts[3]], 1e15)
		}
		switch {
		case n > 0 && (parts[1]+parts[4] == "$" || parts[4] == "usd"):
			b.Cost = n
		case n >= 1 && strings.HasPrefix(parts[1]+parts[4], "token"):
			b.Tokens = int64(n)
		case n >= 1 && strings.HasPrefix(parts[1]+parts[4], "step"):
			b.Steps = int64(n)
		default:
			return fmt.Errorf("%q is not a limit such as 200usd, 5Mtokens, 1000steps or 8h", limit)
		}
	}
	return nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/commits"
	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config/target"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// resultFlags say what becomes of a map's results.
type resultFlags struct {
	commit, markdown bool
	branch           string
}

func addResultFlags(cmd *cobra.Command) *resultFlags {
	f := &resultFlags{}
	cmd.Flags().BoolVar(&f.commit, "commit", false, "make a commit on the current branch for each merged target")
	cmd.Flags().StringVar(&f.branch, "branch", "", "leave the checkout alone, and make a branch `prefix`/TARGET for each target that passed")
	cmd.Flags().BoolVar(&f.markdown, "markdown", false, "print the table as Markdown")
	cmd.MarkFlagsMutuallyExclusive("commit", "branch")
	return f
}

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "report", Short: "Show how each target of a map or a best stands", Args: cobra.NoArgs}
	id, results, asJSON := sessionFlag(cmd), addResultFlags(cmd), formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, session, err := a.session(cmd.Context(), *id, latest)
		if err != nil {
			return err
		}
		return a.report(cmd.Context(), client, session, results, asJSON())
	}
	return cmd
}

// report prints a batch's table, makes any commits, and fails if a target did.
func (a *app) report(ctx context.Context, client *sdk.Client, session *coveyv1.Session, results *resultFlags, asJSON bool) error {
	report, err := client.GetBatch(ctx, &coveyv1.GetBatchRequest{SessionId: session.GetId()})
	if err != nil {
		return err
	}
	table := listing[*coveyv1.TargetReport]{header: []string{"TARGET", "RESULT", "FILES", "TIME", "COST", "SESSION", "DETAIL"}, row: targetRow}
	if results.markdown && !asJSON {
		err = a.printText(markdown(table, report.GetTargets()))
	} else {
		err = table.print(a, report.GetTargets(), asJSON)
	}
	if err == nil && (results.commit || results.branch != "") {
		err = a.commitTargets(ctx, client, session, report, results.branch)
	}
	if err != nil {
		return err
	}

	count, usage := map[coveyv1.TargetOutcome]int{}, &coveyv1.Usage{}
	for _, row := range report.GetTargets() {
		count[row.GetOutcome()]++
		tally.Add(usage, row.GetUsage())
	}
	merged, failed := count[coveyv1.TargetOutcome_TARGET_OUTCOME_MERGED], count[coveyv1.TargetOutcome_TARGET_OUTCOME_FAILED]
	unstarted := count[coveyv1.TargetOutcome_TARGET_OUTCOME_UNSPECIFIED]
	a.note("%d merged, %d kept, %d failed, %d not started; %s", merged, count[coveyv1.TargetOutcome_TARGET_OUTCOME_KEPT], failed, unstarted, display.Cost(usage))
	if running := count[coveyv1.TargetOutcome_TARGET_OUTCOME_RUNNING]; running > 0 {
		a.note("%d still in hand; `covey resume` follows them", running)
	}
	switch best := report.GetBatch().GetBest(); {
	case best && failed == len(report.GetTargets()):
		return errors.New("no try passed, so nothing was applied")
	case best:
	case failed > 0:
		return fmt.Errorf("%s failed; `covey map --retry` runs them again", plural(failed, "target"))
	case unstarted > 0:
		a.note("`covey map --rest` runs the rest")
	}
	return nil
}

func targetRow(row *coveyv1.TargetReport) []string {
	name := cmp.Or(row.GetTarget(), "(the session's model)")
	if row.GetOutcome() == coveyv1.TargetOutcome_TARGET_OUTCOME_UNSPECIFIED {
		return []string{name, "not started", "", "", "", "", ""}
	}
	result := display.Words(row.GetOutcome(), "TARGET_OUTCOME_")
	if row.GetRedos() > 0 {
		result += ", redone"
	}
	return []string{
		name, result, fmt.Sprint(row.GetChangedFiles()), display.Duration(time.Duration(row.GetSeconds() * float64(time.Second))),
		display.Cost(row.GetUsage()), row.GetChildId(), display.Cut(display.Line(row.GetDetail()), briefWidth),
	}
}

func markdown[T any](table listing[T], items []T) string {
	special := regexp.MustCompile("[\\\\|`*_<>\\[\\]&~!@$:]")
	lines := []string{strings.Join(table.header, " | "), strings.Join(slices.Repeat([]string{"---"}, len(table.header)), " | ")}
	for _, item := range items {
		cells := table.row(item)
		for i, cell := range cells {
			cells[i] = special.ReplaceAllString(display.Line(cell), `\$0`)
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return "| " + strings.Join(lines, " |\n| ") + " |"
}

// commitTargets makes a commit of each target's work: in the order of the merges on the current
// branch, or each on a branch of its own.
func (a *app) commitTargets(ctx context.Context, client *sdk.Client, session *coveyv1.Session, report *coveyv1.GetBatchResponse, prefix string) error {
	project, err := a.project()
	if err != nil {
		return err
	}
	rows := slices.SortedFunc(slices.Values(report.GetTargets()), func(a, b *coveyv1.TargetReport) int { return cmp.Compare(a.GetSeq(), b.GetSeq()) })
	var changes []commits.Change
	for _, row := range rows {
		request := &coveyv1.DiffRequest{SessionId: session.GetId(), FromSeq: row.GetSeq(), ToSeq: row.GetSeq()}
		if row.GetOutcome() == coveyv1.TargetOutcome_TARGET_OUTCOME_KEPT && prefix != "" {
			request = &coveyv1.DiffRequest{SessionId: row.GetChildId()}
		} else if row.GetOutcome() != coveyv1.TargetOutcome_TARGET_OUTCOME_MERGED {
			continue
		}
		prompt := target.Prompt(&coveyv1.Batch{Prompt: report.GetBatch().GetPrompt()}, row.GetTarget())
		changes = append(changes, commits.Change{Name: row.GetTarget(), Message: prompt, Patch: func() (io.Reader, error) {
			stream, err := client.Diff(ctx, request)
			return sdk.PatchReader(stream), err
		}})
	}
	repository := commits.Repository{Dir: project, Env: a.env}
	if prefix == "" {
		made, err := repository.Stack(ctx, changes)
		a.note("made %s", plural(made, "commit"))
		return err
	}
	branches, err := repository.Branch(ctx, prefix, changes)
	for _, branch := range branches {
		a.note("made the branch %s", branch)
	}
	return err
}

package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/targets"
	"github.com/covey-dev/covey/internal/config/target"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// batchFlags are those that map and best share.
type batchFlags struct {
	*jobFlags
	batch   coveyv1.Batch
	model   string
	session *coveyv1.Session // to go on in, if any
}

func addBatchFlags(cmd *cobra.Command) *batchFlags {
	f := &batchFlags{jobFlags: addJobFlags(cmd)}
	cmd.Flags().StringVar(&f.batch.Check, "check", "", "a shell `command` that must succeed in a subagent's view")
	cmd.Flags().Int32Var(&f.batch.Attempts, "attempts", 0, "how often a subagent may fail the check (default 3)")
	cmd.Flags().StringVar(&f.batch.Agent, "agent", "", "the subagent's `name` (default general)")
	return f
}

type mapFlags struct {
	*batchFlags
	source              targets.Source
	dryRun, retry, rest bool
	results             *resultFlags
}

func (a *app) mapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "map PROMPT...",
		Short: "Run one subagent for each of many targets, and merge the work that passes a check",
		Long: `Run one subagent for each of many targets, and merge the work that passes a check.
In the prompt and the check, {} stands for the target. With no other source, targets are read from stdin.`,
		Example: `  covey map --glob 'pkg/*' --check 'go vet ./{}' 'Port {} to the new logger'`,
	}
	f := &mapFlags{batchFlags: addBatchFlags(cmd), results: addResultFlags(cmd)}
	flags, id := cmd.Flags(), sessionFlag(cmd)
	flags.StringArrayVar(&f.source.Globs, "glob", nil, "the paths that match this `pattern` are targets; may be repeated")
	flags.StringVar(&f.source.Command, "from", "", "the lines that this shell `command` prints are targets")
	units := choiceFlag(cmd, "units", "the repository's Go packages, npm or pnpm workspaces or Cargo crates are targets", "go", "npm", "cargo")
	flags.BoolVar(&f.retry, "retry", false, "run again the targets that failed in this project's latest map")
	flags.BoolVar(&f.rest, "rest", false, "run the targets that the latest map did not start")
	flags.Int32VarP(&f.batch.Jobs, "jobs", "j", 0, "how many targets are in hand at once (default max_subagents)")
	flags.Int32Var(&f.batch.Trial, "trial", 0, "run only the first `n` targets")
	flags.Int32Var(&f.batch.MaxFailures, "max-failures", 0, "start no more targets after `n` have failed (default 10)")
	flags.BoolVar(&f.batch.Independent, "independent", false, "targets cannot break each other: do not check again after others are merged")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the targets and their prompts, and run nothing")
	flags.StringVarP(&f.model, "model", "m", "", "the model, as `provider/model`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.source.Units = units.value
		return a.runMap(cmd.Context(), f, *id, validText(strings.Join(args, " ")))
	}
	cmd.AddCommand(a.reportCommand())
	return cmd
}

func (a *app) runMap(ctx context.Context, f *mapFlags, id, prompt string) (err error) {
	batch := &f.batch
	batch.Prompt, batch.Keep = prompt, f.results.branch != ""
	switch {
	case f.detach && f.results.commit:
		return usageError("with --detach, make the commits afterwards with `covey map report --commit`")
	case f.retry || f.rest:
		err = a.leftOver(ctx, f, id)
	case id != "":
		return usageError("--session goes with --retry or --rest")
	case prompt == "":
		return usageError("the prompt is empty")
	default:
		batch.Targets, err = a.findTargets(ctx, f.source)
	}
	if err != nil {
		return err
	} else if err := target.Validate(batch); err != nil {
		return err
	}
	if !f.dryRun {
		return a.runBatch(ctx, f.batchFlags, f.results)
	}
	type planned struct {
		Target string `json:"target"`
		Prompt string `json:"prompt"`
	}
	var plan []planned
	for _, name := range batch.GetTargets()[:min(len(batch.GetTargets()), cmp.Or(int(batch.GetTrial()), target.MaxTargets))] {
		plan = append(plan, planned{name, target.Prompt(batch, name)})
	}
	row := func(p planned) []string { return []string{p.Target, p.Prompt} }
	return listing[planned]{header: []string{"TARGET", "PROMPT"}, row: row}.print(a, plan, f.asJSON())
}

func (a *app) findTargets(ctx context.Context, source targets.Source) (_ []string, err error) {
	if source.Dir, err = a.workDir(); err != nil {
		return nil, err
	}
	source.Env, source.Stderr = a.env, a.stderr
	if _, onTerminal := terminalFile(a.stdin); !onTerminal {
		source.Stdin = a.stdin
	}
	return source.Find(ctx)
}

// leftOver fills in a batch from an earlier one, whose settings hold unless they are given anew.
func (a *app) leftOver(ctx context.Context, f *mapFlags, id string) error {
	client, session, err := a.session(ctx, id, latest)
	if err != nil {
		return err
	}
	report, err := client.GetBatch(ctx, &coveyv1.GetBatchRequest{SessionId: session.GetId()})
	if err != nil {
		return err
	}
	earlier := report.GetBatch()
	earlier.Targets, earlier.Trial = nil, 0
	for _, row := range report.GetTargets() {
		if outcome := row.GetOutcome(); f.retry && outcome == coveyv1.TargetOutcome_TARGET_OUTCOME_FAILED || f.rest && outcome == coveyv1.TargetOutcome_TARGET_OUTCOME_UNSPECIFIED {
			earlier.Targets = append(earlier.Targets, row.GetTarget())
		}
	}
	if len(earlier.GetTargets()) == 0 {
		return errors.New("that map has no such targets left")
	}
	proto.Merge(earlier, &f.batch)
	proto.Merge(&f.batch, earlier)
	f.session = session
	return nil
}

func (a *app) bestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "best [PROMPT...]",
		Short: "Make several tries at one prompt, and apply the best",
		Long: `Make several tries at one prompt, each in a view of its own. Of those that pass the check, a judging model
picks one, which is applied. The others are kept: see "covey diff -s ID" and "covey apply -s ID".`,
	}
	f := addBatchFlags(cmd)
	tries := cmd.Flags().UintP("tries", "n", 3, "how many tries")
	models := cmd.Flags().StringArrayP("model", "m", nil, "a `provider/model`; with several, the tries take them in turn")
	cmd.Flags().StringVar(&f.batch.JudgeModel, "judge", "", "the `provider/model` that judges (default: the first model)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *tries < 1 || *tries > target.MaxTries {
			return usageError("--tries must be from 1 to %d", target.MaxTries)
		} else if f.batch.Prompt, err = a.message(args); err != nil {
			return err
		}
		if len(*models) == 0 {
			*models = []string{""}
		}
		f.batch.Best, f.batch.Targets, f.model = true, slices.Repeat(*models, int(*tries))[:*tries], (*models)[0]
		return a.runBatch(cmd.Context(), f, &resultFlags{})
	}
	return cmd
}

func (a *app) runBatch(ctx context.Context, f *batchFlags, results *resultFlags) error {
	a.startConnecting(ctx)
	caller, err := a.caller(f.session)
	if err != nil {
		return err
	}
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}
	w := a.newWatcher(client, caller, false, *f.thinking)
	ctx, release := w.catchInterrupts(ctx)
	defer release()
	started, err := client.StartBatch(ctx, &coveyv1.StartBatchRequest{Batch: &f.batch, Caller: caller, Prompt: &coveyv1.PromptRequest{
		SessionId: f.session.GetId(), Model: f.model, RequestId: rand.Text(), Budgets: f.budgets(),
		Policy: &coveyv1.AskPolicy{Auto: f.auto, Wait: f.waits(f.detach || w.keyboard != nil)},
	}})
	if err != nil {
		return causeOf(ctx, err)
	}
	session := started.GetSession()
	if f.detach && !w.wasInterrupted() {
		return a.detach(session, f.asJSON())
	}
	if err := w.followToAnswer(ctx, sdk.NewJob(session, session.GetTurnSeq(), false)); err != nil {
		return err
	}
	return a.report(ctx, client, session, results, f.asJSON())
}

// followToEnd is followToAnswer for a job that may be a map or a best, whose answer is its report.
func (w *watcher) followToEnd(ctx context.Context, job *sdk.Job) error {
	if err := w.followToAnswer(ctx, job); err != nil || !w.batched {
		return err
	}
	return w.report(ctx, w.client, job.Sessions[job.ID], &resultFlags{}, w.json != nil)
}

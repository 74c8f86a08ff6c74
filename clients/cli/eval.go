package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/swebench"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

type evalFlags struct {
	output, repos, model string
	jobs                 uint
	budgets              func() *coveyv1.Budgets
}

func (a *app) evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval TASKS.jsonl",
		Short: "Run tasks in SWE-bench's format, and write predictions for its harness",
		Long: `Run tasks in SWE-bench's format, each in a fresh checkout, and write predictions for its harness.
Tasks that the output holds already are skipped. Asks are approved as by --auto. Nothing is scored.`,
		Args: cobra.ExactArgs(1),
	}
	f := &evalFlags{budgets: budgetFlags(cmd)}
	cmd.Flags().StringVarP(&f.output, "output", "o", "predictions.jsonl", "the `file` to add predictions to")
	cmd.Flags().StringVar(&f.repos, "repos", "https://github.com/{}.git", "the `URL` or path to fetch from; {} is a task's owner/name")
	cmd.Flags().StringVarP(&f.model, "model", "m", "", "the model, as `provider/model`")
	cmd.Flags().UintVarP(&f.jobs, "jobs", "j", 4, "how many tasks run at once")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.eval(cmd.Context(), f, a.path(args[0])) }
	return cmd
}

func (a *app) eval(ctx context.Context, f *evalFlags, path string) error {
	tasks, err := swebench.ReadTasks(path)
	if err != nil {
		return err
	}
	if !strings.Contains(f.repos, ":") { // by git's own rule, a path
		if f.repos, err = filepath.Abs(a.path(f.repos)); err != nil {
			return err
		}
	}
	earlier, err := swebench.Read[swebench.Prediction](a.path(f.output))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	output, err := swebench.OpenPredictions(a.path(f.output))
	if err != nil {
		return err
	}
	defer output.Close()
	client, err := a.connect(ctx)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	var group errgroup.Group
	var writing sync.Mutex
	group.SetLimit(int(max(1, f.jobs)))
	for _, task := range tasks {
		if ctx.Err() != nil || slices.ContainsFunc(earlier, func(p swebench.Prediction) bool { return p.ID == task.ID }) {
			continue
		}
		group.Go(func() error {
			prediction, err := a.attempt(ctx, client, f, task)
			writing.Lock()
			defer writing.Unlock()
			if err != nil {
				a.note("%s: %s", task.ID, status.Convert(err).Message())
				return errors.New("some tasks could not be run; the same command tries them again")
			}
			a.note("%s: %s, %s tokens, a patch of %d bytes %s", task.ID,
				display.Duration(time.Duration(prediction.Seconds)*time.Second), display.Count(prediction.Tokens), len(prediction.Patch), prediction.Error)
			return json.NewEncoder(output).Encode(prediction)
		})
	}
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return &exitError{exitCancelled, "cancelled"}
}

// attempt runs one task. A job that fails or uses up its budget still gives what it had changed.
func (a *app) attempt(ctx context.Context, client *sdk.Client, f *evalFlags, task swebench.Task) (*swebench.Prediction, error) {
	dir, err := os.MkdirTemp("", "covey-eval-"+task.ID+"-")
	if err == nil {
		defer os.RemoveAll(dir)
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	if err := task.Checkout(ctx, f.repos, dir, a.env); err != nil {
		return nil, err
	}
	cfg, err := config.Load(dir, a.env)
	if err != nil {
		return nil, err
	}
	cfg.Snapshot = true // the patch is made of snapshots
	caller, err := sdk.NewCaller(dir, a.env, cfg)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	prompted, err := client.Prompt(ctx, &coveyv1.PromptRequest{
		Caller: caller, Text: task.Prompt(), Title: task.ID, Model: f.model, Policy: &coveyv1.AskPolicy{Auto: true}, Budgets: f.budgets(),
	})
	if err != nil {
		return nil, err
	}
	job, prediction := sdk.NewJob(prompted.GetSession(), prompted.GetSeq(), true), &swebench.Prediction{ID: task.ID}
	cancel := func() { _, _ = client.Cancel(context.WithoutCancel(ctx), &coveyv1.CancelRequest{SessionId: job.ID}) } // a broken connection shows in Follow
	defer context.AfterFunc(ctx, cancel)()
	err = client.Follow(context.WithoutCancel(ctx), &coveyv1.WatchRequest{SessionId: job.ID, AfterSeq: job.Seq(), Tree: true}, caller, func(batch *coveyv1.WatchResponse) bool {
		if job.Apply(batch); job.Sessions[job.ID].GetOverBudget() {
			prediction.Error = "stopped at its budget"
			cancel()
		}
		return job.Ended() == nil
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	root, usage := job.Sessions[job.ID], &coveyv1.Usage{}
	if failure := job.Ended().GetError(); failure != "" && root.GetSteps() == 0 {
		return nil, errors.New(failure)
	}
	for _, session := range job.Sessions {
		tally.Add(usage, session.GetUsage())
	}
	if !usage.GetUnpriced() {
		prediction.Cost = &usage.Cost
	}
	prediction.Model, prediction.Session, prediction.Error = "covey/"+root.GetModel(), job.ID, cmp.Or(prediction.Error, job.Ended().GetError())
	prediction.Tokens, prediction.Seconds = tally.Tokens(usage), time.Since(began).Seconds()
	stream, err := client.Diff(ctx, &coveyv1.DiffRequest{SessionId: job.ID})
	if err != nil {
		return nil, err
	}
	patch, err := io.ReadAll(sdk.PatchReader(stream))
	if prediction.Patch = string(patch); !utf8.Valid(patch) {
		prediction.Error = cmp.Or(prediction.Error, "the patch has text that is not UTF-8, which JSON cannot hold, so it differs from the change")
	}
	return prediction, err
}

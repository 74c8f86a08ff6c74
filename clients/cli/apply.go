package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/workspace"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// sourceFlags say where a new job on a server gets its files.
type sourceFlags struct{ repo, ref string }

func (f *sourceFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.repo, "repo", "", "on a server, start from this git `URL` and not from the checkout")
	cmd.Flags().StringVar(&f.ref, "ref", "", "with --repo, the branch, tag or commit to start from")
}

func (f *sourceFlags) check(onServer, continues bool) error {
	switch {
	case f.repo == "" && f.ref != "":
		return usageError("--ref needs --repo")
	case f.repo != "" && !onServer:
		return usageError("--repo needs --server")
	case f.repo != "" && continues:
		return usageError("--repo starts a new session; a continued one keeps its files")
	}
	return nil
}

// withFiles returns the caller of a new session, once a server has its files.
func (a *app) withFiles(ctx context.Context, client *sdk.Client, caller *coveyv1.Caller, from sourceFlags) (*coveyv1.Caller, error) {
	if a.serverURL() == "" {
		return caller, nil
	}
	done := make(chan error)
	go func() {
		var err error
		if from.repo == "" {
			caller, err = client.SendWorkspace(ctx, caller)
		} else {
			caller.Workspace, err = fetch(ctx, client, caller, from)
		}
		done <- err
	}()
	for {
		select {
		case line := <-a.notify:
			a.note("%s", line)
		case err := <-done:
			return caller, err
		}
	}
}

func fetch(ctx context.Context, client *sdk.Client, caller *coveyv1.Caller, from sourceFlags) (string, error) {
	cfg := &config.Config{}
	if err := json.Unmarshal(caller.GetConfig(), cfg); err != nil {
		return "", err
	}
	fetched, err := client.Workspaces().Fetch(ctx, &coveyv1.FetchRequest{Url: validText(from.repo), Ref: validText(from.ref), Setup: workspace.SetupOf(cfg)})
	return fetched.GetWorkspaceId(), err
}

func (a *app) applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Merge a server's job, or a subagent's unmerged work, into the checkout",
		Long: `Merge a server's job, or a subagent's unmerged work, into the checkout. Your own edits survive.
If they conflict with it, nothing is changed.`,
		Args: cobra.NoArgs,
	}
	id, push := sessionFlag(cmd), &coveyv1.PushRequest{}
	cmd.Flags().StringVar(&push.Branch, "push", "", "have the server push the job's changes as this new `branch`, and leave the checkout alone")
	cmd.Flags().StringVar(&push.Url, "repo", "", "with --push, the git `URL`; by default the one that the job came from")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, pushes := cmd.Context(), cmd.Flags().Changed("push")
		if push.Url != "" && !pushes {
			return usageError("--repo needs --push")
		} else if pushes && (push.Branch == "" || a.serverURL() == "") {
			return usageError("--push needs a branch's name, and --server")
		}
		client, session, err := a.session(ctx, *id, latest)
		if err != nil {
			return err
		}
		project, err := a.project()
		if err != nil {
			return err
		}
		checkout := workspace.Checkout{Root: project, Env: a.env}
		if pushes {
			return a.push(ctx, client, checkout, session, push)
		} else if a.serverURL() == "" && project != session.GetProject() {
			return fmt.Errorf("%s belongs to %s; run the command there", session.GetId(), session.GetProject())
		}
		return a.apply(ctx, client, checkout, session)
	}
	return cmd
}

func (a *app) apply(ctx context.Context, client *sdk.Client, checkout workspace.Checkout, session *coveyv1.Session) error {
	applied, err := checkout.Apply(ctx, client.Workspaces(), session.GetId())
	if err != nil {
		return err
	}
	for _, conflict := range applied.Conflicts {
		a.note("conflict: %s", conflict)
	}
	if len(applied.Conflicts) > 0 {
		return errors.New("nothing was applied; set your own edits to those files aside and try again, or see `covey diff`")
	}
	for _, path := range applied.Refused {
		a.note("not applied, since git runs or reads it: %s", path)
	}
	var rows [][]string
	for _, change := range applied.Changes {
		verb := "changed"
		if change.GetAfter() == nil {
			verb = "removed"
		} else if change.GetBefore() == nil {
			verb = "added"
		}
		rows = append(rows, []string{verb, string(change.GetPath())})
	}
	a.note("applied, %s", plural(len(rows), "file"))
	return display.Table(a.stdout, rows)
}

func (a *app) push(ctx context.Context, client *sdk.Client, checkout workspace.Checkout, session *coveyv1.Session, request *coveyv1.PushRequest) error {
	name, email := checkout.Author(ctx)
	request.SessionId, request.Branch, request.Url = session.GetId(), validText(request.Branch), validText(request.Url)
	request.Name, request.Email = validText(cmp.Or(a.env.Get("GIT_AUTHOR_NAME"), name)), validText(cmp.Or(a.env.Get("GIT_AUTHOR_EMAIL"), email))
	pushed, err := client.Workspaces().Push(ctx, request)
	if err != nil {
		return err
	}
	a.note("pushed %s to %s", request.Branch, pushed.GetUrl())
	return a.say("%s", pushed.GetCommit())
}

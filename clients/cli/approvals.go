package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) approvalsCommand() *cobra.Command {
	cmd := a.listApprovalsCommand("approvals", "List or revoke this project's lasting approvals")
	cmd.AddCommand(a.listApprovalsCommand("list", "List this project's lasting approvals"), &cobra.Command{
		Use:   "revoke ID...",
		Short: "Revoke approvals, so that their calls ask again",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(cmd *cobra.Command, ids []string) error { return a.revoke(cmd.Context(), ids) },
	})
	return cmd
}

func (a *app) listApprovalsCommand(use, short string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	asJSON := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, approvals, err := a.approvals(cmd.Context())
		if err != nil {
			return err
		}
		return listing[*coveyv1.Approval]{
			header: []string{"ID", "PERMISSION", "FOR", "GIVEN", "PATTERN"},
			row: func(p *coveyv1.Approval) []string {
				return []string{p.GetId(), p.GetPermission(), cmp.Or(p.GetSessionId(), "the project"), ago(p.GetTime()), p.GetPattern()}
			},
			empty: "this project has no lasting approvals",
		}.print(a, approvals, asJSON())
	}
	return cmd
}

func (a *app) approvals(ctx context.Context) (*sdk.Client, []*coveyv1.Approval, error) {
	client, project, err := a.connectInProject(ctx)
	if err != nil {
		return nil, nil, err
	}
	list, err := client.ListApprovals(ctx, &coveyv1.ListApprovalsRequest{Project: project})
	return client, list.GetApprovals(), err
}

func (a *app) revoke(ctx context.Context, ids []string) error {
	client, approvals, err := a.approvals(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		approval, err := onlyOne(withPrefix(approvals, id), "approval", id, "covey approvals")
		if err != nil {
			return err
		}
		if _, err := client.RevokeApproval(ctx, &coveyv1.RevokeApprovalRequest{Id: approval.GetId()}); err != nil {
			return err
		}
		if err := a.say("revoked %s %q", approval.GetPermission(), approval.GetPattern()); err != nil {
			return err
		}
	}
	return nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) adminCommand() *cobra.Command {
	return parentCommand("admin", "Run your tenant on a server: tokens, quotas and the audit log",
		parentCommand("token", "Create, list and revoke API tokens", a.createTokenCommand(), a.listTokensCommand(), a.revokeTokenCommand()),
		a.quotaCommand(), a.auditCommand())
}

// onServer makes run the body of a command that only a server can answer.
func (a *app) onServer(cmd *cobra.Command, run func(context.Context, coveyv1.AdminServiceClient, []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.needServer(); err != nil {
			return err
		}
		client, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), client.Admin(), args)
	}
	return cmd
}

func (a *app) createTokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "create NAME", Short: "Make a token, and print its secret this once", Args: cobra.ExactArgs(1)}
	role := choiceFlag(cmd, "role", "what the token may do (default: member)", "viewer", "member", "admin")
	days := cmd.Flags().Int32("days", 90, "how long it lasts")
	return a.onServer(cmd, func(ctx context.Context, admin coveyv1.AdminServiceClient, args []string) error {
		if *days < 1 {
			return usageError("--days must be at least 1")
		}
		access := coveyv1.Access(coveyv1.Access_value["ACCESS_"+strings.ToUpper(cmp.Or(role.value, "member"))])
		made, err := admin.CreateToken(ctx, &coveyv1.CreateTokenRequest{Name: args[0], Role: access, Days: *days})
		if err != nil {
			return err
		}
		a.note("made %s, which expires on %s", made.GetToken().GetId(), made.GetToken().GetExpires().AsTime().Format(time.DateOnly))
		return a.say("%s", made.GetSecret())
	})
}

func (a *app) listTokensCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the tenant's tokens", Args: cobra.NoArgs}
	asJSON := formatFlag(cmd)
	return a.onServer(cmd, func(ctx context.Context, admin coveyv1.AdminServiceClient, _ []string) error {
		list, err := admin.ListTokens(ctx, &coveyv1.ListTokensRequest{})
		if err != nil {
			return err
		}
		return listing[*coveyv1.Token]{
			header: []string{"ID", "NAME", "ROLE", "EXPIRES", "MADE BY"},
			row: func(t *coveyv1.Token) []string {
				return []string{t.GetId(), t.GetName(), roleName(t.GetRole()), t.GetExpires().AsTime().Format(time.DateOnly), t.GetCreator()}
			},
			empty: "this tenant has no tokens",
		}.print(a, list.GetTokens(), asJSON())
	})
}

func (a *app) revokeTokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID", Short: "Revoke a token", Args: cobra.ExactArgs(1)}
	return a.onServer(cmd, func(ctx context.Context, admin coveyv1.AdminServiceClient, args []string) error {
		if _, err := admin.RevokeToken(ctx, &coveyv1.RevokeTokenRequest{Id: args[0]}); err != nil {
			return err
		}
		return a.say("revoked %s", args[0])
	})
}

func (a *app) quotaCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "quota", Short: "Show how much of each quota is used", Args: cobra.NoArgs}
	asJSON := formatFlag(cmd)
	return a.onServer(cmd, func(ctx context.Context, admin coveyv1.AdminServiceClient, _ []string) error {
		quota, err := admin.GetQuota(ctx, &coveyv1.GetQuotaRequest{})
		if err != nil {
			return err
		}
		return listing[*coveyv1.Allowance]{
			header: []string{"QUOTA", "USED", "LIMIT"},
			row: func(q *coveyv1.Allowance) []string {
				limit := "none"
				if q.GetLimit() > 0 {
					limit = strconv.FormatFloat(q.GetLimit(), 'f', -1, 64)
				}
				return []string{q.GetName(), strconv.FormatFloat(q.GetUsed(), 'f', -1, 64), limit}
			},
		}.print(a, quota.GetAllowances(), asJSON())
	})
}

func (a *app) auditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "Print the audit log, oldest first, one entry a line", Args: cobra.NoArgs}
	request, asJSON := &coveyv1.ListAuditRequest{}, formatFlag(cmd)
	since := cmd.Flags().Duration("since", 0, "only this far back, such as 24h")
	cmd.Flags().StringVar(&request.Job, "job", "", "only this root session's, by its whole `id`")
	cmd.Flags().StringVar(&request.Actor, "actor", "", "only those of this `name`, such as user:EMAIL")
	return a.onServer(cmd, func(ctx context.Context, admin coveyv1.AdminServiceClient, _ []string) error {
		if *since < 0 {
			return usageError("--since must not be negative")
		} else if *since > 0 {
			request.Since = timestamppb.New(time.Now().Add(-*since))
		}
		pages, err := admin.ListAudit(ctx, request)
		for err == nil {
			var page *coveyv1.ListAuditResponse
			page, err = pages.Recv()
			for _, e := range page.GetEntries() {
				err = cmp.Or(err, a.printAuditEntry(e, asJSON()))
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

func (a *app) printAuditEntry(e *coveyv1.AuditEntry, asJSON bool) error {
	if asJSON {
		return a.printJSON(e)
	}
	return a.say("%s %s %s %s %s %s", e.GetTime().AsTime().Format(time.RFC3339), e.GetActor(), e.GetAction(), cmp.Or(e.GetJob(), "-"), cmp.Or(e.GetOutcome(), "-"), e.GetDetail())
}

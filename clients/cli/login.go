package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/clients/login"
	"github.com/covey-dev/covey/clients/sdk"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) token(ctx context.Context) (string, error) {
	return login.Token(ctx, a.env, a.serverURL())
}

func (a *app) needServer() error {
	if a.serverURL() == "" {
		return usageError("name a server with --server or COVEY_SERVER")
	}
	return nil
}

func (a *app) serverLoginCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "login", Short: "Sign in to a server (for a model provider, use `covey auth login`)", Args: cobra.NoArgs}
	withToken := cmd.Flags().Bool("with-token", false, "read an API token from stdin")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := a.needServer(); err != nil {
			return err
		}
		return a.signIn(cmd.Context(), *withToken)
	}
	return cmd
}

// signIn saves a login only once the server has accepted it. It never uses the one saved before.
func (a *app) signIn(ctx context.Context, withToken bool) error {
	fresh, options := &login.Login{}, a.connectOptions()
	options.Token = func(context.Context) (string, error) { return fresh.Token, nil }
	client, err := sdk.Connect(ctx, a.env, options)
	if err != nil {
		return err
	}
	defer client.Close()
	if withToken {
		fresh.Token, err = a.readSecret("token", "Token: ")
	} else if where, failure := client.Admin().GetLogin(ctx, &coveyv1.GetLoginRequest{}); failure != nil {
		err = failure
	} else {
		fresh, err = login.Device(ctx, where, func(address, code string) { a.note("Open %s and enter the code %s", address, code) })
	}
	if err != nil {
		return err
	}
	me, err := client.Admin().WhoAmI(ctx, &coveyv1.WhoAmIRequest{})
	severalTenants := status.Code(err) == codes.InvalidArgument
	if err != nil && !severalTenants {
		return err
	} else if err := login.Save(a.env, a.serverURL(), fresh); err != nil {
		return err
	}
	if a.env.Get("COVEY_TOKEN") != "" {
		a.note("warning: COVEY_TOKEN is set, and is used in place of this login")
	}
	if severalTenants {
		return a.say("Signed in; %s", status.Convert(err).Message())
	}
	return a.say("Signed in as %s", describeUser(me))
}

func (a *app) serverLogoutCommand() *cobra.Command {
	return &cobra.Command{Use: "logout", Short: "Forget the login for a server", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		if err := a.needServer(); err != nil {
			return err
		} else if found, err := login.Forget(a.env, a.serverURL()); err != nil {
			return err
		} else if !found {
			return fmt.Errorf("no login is saved for %s", a.serverURL())
		}
		return a.say("Signed out of %s", a.serverURL())
	}}
}

func (a *app) whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show who you are on a server", Args: cobra.NoArgs}
	return a.onServer(cmd, func(ctx context.Context, admin coveyv1.AdminServiceClient, _ []string) error {
		me, err := admin.WhoAmI(ctx, &coveyv1.WhoAmIRequest{})
		if err != nil {
			return err
		}
		return a.say("%s", describeUser(me))
	})
}

func describeUser(me *coveyv1.WhoAmIResponse) string {
	return fmt.Sprintf("%s, %s of %s", me.GetName(), roleName(me.GetRole()), me.GetTenant())
}

func roleName(role coveyv1.Access) string {
	return display.Words(role, "ACCESS_")
}

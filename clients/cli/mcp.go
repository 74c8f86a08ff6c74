package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) mcpCommand() *cobra.Command {
	return parentCommand("mcp", "Add, list and log in to MCP servers", a.mcpAddCommand(), a.mcpListCommand(), a.mcpAuthCommand(), a.mcpLogoutCommand())
}

func (a *app) mcpAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME {URL | -- COMMAND...}",
		Short: "Add a server to your covey.json",
		Args:  cobra.MatchAll(cobra.MinimumNArgs(2), noEmptyArgs),
	}
	variables := cmd.Flags().StringArray("env", nil, "a variable for a local server, as `NAME=value`; may be repeated")
	headers := cmd.Flags().StringArray("header", nil, "a header for a remote server, as `Name=value`; may be repeated")
	inProject := cmd.Flags().Bool("project", false, "add it to the project's covey.json instead")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		server := config.MCPServer{Type: config.MCPLocal, Command: args[1:]}
		if len(args) == 2 && (strings.HasPrefix(args[1], "http://") || strings.HasPrefix(args[1], "https://")) {
			server = config.MCPServer{Type: config.MCPRemote, URL: args[1]}
		}
		if server.URL == "" && len(*headers) > 0 || server.URL != "" && len(*variables) > 0 {
			return usageError("--env is for a command, and --header for a URL")
		}
		if server.Environment, err = namedValues(*variables); err != nil {
			return err
		}
		if server.Headers, err = namedValues(*headers); err != nil {
			return err
		}
		folder, err := a.configFolder(!*inProject, "")
		if err != nil {
			return err
		}
		path, err := config.AddMCPServer(folder, args[0], server)
		if err != nil {
			return err
		}
		if *inProject {
			a.note("it starts once you have run `covey trust`")
		}
		return a.say("added %s to %s", args[0], path)
	}
	return cmd
}

func namedValues(pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" || strings.ContainsAny(name, ": ") {
			return nil, usageError("write each variable or header as NAME=value")
		}
		values[name] = value
	}
	return values, nil
}

func (a *app) mcpListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "Start the servers, and show how each is doing", Args: cobra.NoArgs}
	asJSON := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, caller, err := a.connectAsCaller(cmd.Context())
		if err != nil {
			return err
		}
		listed, err := client.ListMcpServers(cmd.Context(), &coveyv1.ListMcpServersRequest{Caller: caller, Wait: true})
		if err != nil {
			return err
		}
		return listing[*coveyv1.McpServer]{
			header: []string{"NAME", "STATE", "DETAIL"},
			row: func(server *coveyv1.McpServer) []string {
				detail := server.GetDetail()
				if server.GetState() == coveyv1.McpState_MCP_STATE_CONNECTED {
					detail = plural(len(server.GetTools()), "tool") + ", " + plural(len(server.GetPrompts()), "prompt")
				}
				return []string{server.GetName(), display.Words(server.GetState(), "MCP_STATE_"), detail}
			},
			empty: "no MCP server is set up; see `covey mcp add --help`",
		}.print(a, listed.GetServers(), asJSON())
	}
	return cmd
}

func (a *app) mcpAuthCommand() *cobra.Command {
	return &cobra.Command{
		Use: "auth NAME", Short: "Log in to a remote server with OAuth", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, caller, err := a.connectAsCaller(cmd.Context())
			if err != nil {
				return err
			}
			stream, err := client.AuthorizeMcp(cmd.Context(), &coveyv1.AuthorizeMcpRequest{Caller: caller, Server: validText(args[0])})
			for err == nil {
				var step *coveyv1.AuthorizeMcpResponse
				if step, err = stream.Recv(); err == nil {
					a.note("open this page in a browser on this machine: %s", step.GetUrl())
				}
			}
			if !errors.Is(err, io.EOF) {
				return err
			}
			return a.say("logged in to %s", args[0])
		},
	}
}

func (a *app) mcpLogoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout NAME", Short: "Forget the login for a remote server", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			cfg, err := a.configHere()
			if err != nil {
				return err
			}
			if err := os.Remove(a.env.MCPTokenFile(cfg.MCP[args[0]].URL)); errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("no login is saved for a server named %s", args[0])
			} else if err != nil {
				return err
			}
			return a.say("logged out of %s", args[0])
		},
	}
}

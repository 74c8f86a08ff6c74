package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) agentCommand() *cobra.Command {
	return parentCommand("agent", "List and create agents", a.agentListCommand(), a.agentCreateCommand())
}

func (a *app) agentListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the agents that can be used here", Args: cobra.NoArgs}
	asJSON := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, caller, err := a.connectAsCaller(cmd.Context())
		if err != nil {
			return err
		}
		project, err := client.DescribeProject(cmd.Context(), &coveyv1.DescribeProjectRequest{Caller: caller})
		if err != nil {
			return err
		}
		return listing[*coveyv1.Agent]{
			header: []string{"NAME", "MODE", "MODEL", "DESCRIPTION"},
			row: func(agent *coveyv1.Agent) []string {
				mode := "all"
				if !agent.GetPrimary() {
					mode = "subagent"
				} else if !agent.GetSubagent() {
					mode = "primary"
				}
				return []string{agent.GetName(), mode, cmp.Or(agent.GetModel(), "-"), agent.GetDescription()}
			},
		}.print(a, project.GetAgents(), asJSON())
	}
	return cmd
}

type agentFields struct {
	Description string            `yaml:"description"`
	Mode        string            `yaml:"mode"`
	Model       string            `yaml:"model,omitempty"`
	Permission  map[string]string `yaml:"permission,omitempty"`
}

func (a *app) agentCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME [PROMPT...]",
		Short: "Write a new agent's Markdown file; piped input is added to its prompt",
		Args:  cobra.MinimumNArgs(1),
	}
	fields := agentFields{Permission: map[string]string{}}
	cmd.Flags().StringVarP(&fields.Description, "description", "d", "", "what it is for; other agents choose it by this")
	cmd.Flags().StringVarP(&fields.Model, "model", "m", "", "its model, as `provider/model`")
	mode := choiceFlag(cmd, "mode", "whether you talk to it, agents give it tasks, or both (the default)", "primary", "subagent", "all")
	denied := cmd.Flags().StringSlice("deny", nil, "`permissions` that it may not use, such as edit,bash")
	global := cmd.Flags().Bool("global", false, "put it in your own configuration, not the project's")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		name := args[0]
		if !filepath.IsLocal(name) || name != filepath.Clean(name) || name == "." {
			return usageError("%q cannot be an agent's name", name)
		} else if strings.TrimSpace(fields.Description) == "" {
			return usageError("give the agent a --description")
		}
		prompt, err := a.withPiped(args[1:])
		if err != nil {
			return err
		}
		folder, err := a.configFolder(*global, ".covey")
		if err != nil {
			return err
		}
		for _, permission := range *denied {
			fields.Permission[permission] = "deny"
		}
		fields.Mode, fields.Description = cmp.Or(mode.value, "all"), validText(fields.Description)
		path := filepath.Join(folder, "agents", name+".md")
		if err := writeAgent(path, fields, prompt); err != nil {
			return err
		}
		return a.say("%s", path)
	}
	return cmd
}

// configFolder is the user's own, or else this one in the project.
func (a *app) configFolder(global bool, inProject string) (string, error) {
	if global && !filepath.IsAbs(a.env.ConfigDir()) {
		return "", errors.New("there is nowhere for your own configuration: set HOME")
	} else if global {
		return a.env.ConfigDir(), nil
	}
	project, err := a.project()
	return filepath.Join(project, inProject), err
}

func writeAgent(path string, fields agentFields, prompt string) error {
	front, err := yaml.Marshal(fields)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; edit it, or choose another name", path)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "---\n%s---\n%s\n", front, strings.TrimSpace(prompt))
	return errors.Join(err, file.Close())
}

package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) modelsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "models [PROVIDER]",
		Short: "List the models that can be used, with prices for a million tokens",
		Args:  cobra.MaximumNArgs(1),
	}
	asJSON := formatFlag(cmd)
	all := cmd.Flags().Bool("all", false, "include providers that have no credentials")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, caller, err := a.connectAsCaller(cmd.Context())
		if err != nil {
			return err
		}
		list, err := client.ListModels(cmd.Context(), &coveyv1.ListModelsRequest{Caller: caller, All: *all || len(args) > 0})
		if err != nil {
			return err
		}
		models := list.GetModels()
		if len(args) > 0 {
			models = slices.DeleteFunc(models, func(m *coveyv1.Model) bool { return !strings.HasPrefix(m.GetId(), args[0]+"/") })
			if len(models) == 0 {
				return fmt.Errorf("no provider named %q has models; see `covey models --all`", args[0])
			}
		}
		return listing[*coveyv1.Model]{
			header: []string{"MODEL", "CONTEXT", "INPUT", "OUTPUT", "NOTES"},
			row:    func(m *coveyv1.Model) []string { return modelRow(m, list.GetDefaultModel()) },
			empty:  "no provider is set up: see `covey auth login --help`, and `covey models --all` for the choice",
		}.print(a, models, asJSON())
	}
	return cmd
}

func modelRow(m *coveyv1.Model, defaultModel string) []string {
	var notes []string
	if m.GetId() == defaultModel {
		notes = append(notes, "default")
	}
	if !m.GetAvailable() {
		notes = append(notes, "no credentials")
	}
	if len(m.GetVariants()) > 0 {
		notes = append(notes, "variants: "+strings.Join(m.GetVariants(), " "))
	}
	window := "unknown"
	if m.GetContextLimit() > 0 {
		window = display.Count(m.GetContextLimit())
	}
	return []string{m.GetId(), window, price(m.InputPrice), price(m.OutputPrice), strings.Join(notes, "; ")}
}

func price(dollars *float64) string {
	if dollars == nil {
		return "unknown"
	}
	return fmt.Sprintf("$%.4g", *dollars)
}

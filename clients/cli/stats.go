package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/covey-dev/covey/clients/display"
	"github.com/covey-dev/covey/internal/tally"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

func (a *app) statsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Sum this project's tokens, cost and tool calls, subagents included",
		Args:  cobra.NoArgs,
	}
	asJSON := formatFlag(cmd)
	id := cmd.Flags().StringP("session", "s", "", "only the session with this `id`")
	all := cmd.Flags().Bool("all", false, "sum every project")
	days := cmd.Flags().Uint16("days", 0, "only sessions that were active in this `number` of days, each counted whole")
	cmd.MarkFlagsMutuallyExclusive("session", "all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		sessions, err := a.countedSessions(cmd.Context(), *id, *all)
		if err != nil {
			return err
		}
		sum := stats{total: &coveyv1.Usage{}, models: map[string]*coveyv1.Usage{}, tools: map[string]int64{}}
		for _, session := range sessions {
			if *days > 0 && session.GetUpdated().AsTime().Before(time.Now().AddDate(0, 0, -int(*days))) {
				continue
			}
			subagents, err := subagentsOf(cmd.Context(), a.client, session)
			if err != nil {
				return err
			}
			sum.add(session, subagents)
		}
		if asJSON() {
			return a.printJSON(sum.forScripts())
		}
		if err := a.say("%s, %s, %s", plural(sum.sessions, "session"), plural(sum.subagents, "subagent"), plural(int(sum.steps), "step")); err != nil {
			return err
		}
		return cmp.Or(display.Table(a.stdout, sum.modelRows()), display.Table(a.stdout, sum.toolRows()))
	}
	return cmd
}

func (a *app) countedSessions(ctx context.Context, id string, all bool) ([]*coveyv1.Session, error) {
	if id != "" {
		_, session, err := a.session(ctx, id, latest)
		return []*coveyv1.Session{session}, err
	}
	client, project, err := a.connectInProject(ctx)
	if err != nil {
		return nil, err
	}
	if all {
		project = ""
	}
	return client.Sessions(ctx, &coveyv1.ListSessionsRequest{Project: project})
}

type stats struct {
	sessions, subagents int
	steps               int64
	total               *coveyv1.Usage
	models              map[string]*coveyv1.Usage
	tools               map[string]int64
}

func (s *stats) add(top *coveyv1.Session, subagents []*coveyv1.Session) {
	s.sessions++
	s.subagents += len(subagents)
	for _, session := range append(subagents, top) {
		s.steps += session.GetSteps()
		tally.Add(s.total, session.GetUsage())
		for model, usage := range session.GetUsageByModel() {
			s.models[model] = cmp.Or(s.models[model], &coveyv1.Usage{})
			tally.Add(s.models[model], usage)
		}
		for tool, calls := range session.GetCallsByTool() {
			s.tools[tool] += calls
		}
	}
}

func (s *stats) modelRows() [][]string {
	row := func(name string, u *coveyv1.Usage) []string {
		return []string{
			name, display.Count(u.GetInputTokens()), display.Count(u.GetOutputTokens()),
			display.Count(u.GetCacheReadTokens()), display.Count(u.GetCacheWriteTokens()), display.Cost(u),
		}
	}
	rows := [][]string{{}, {"MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"}}
	for _, model := range slices.Sorted(maps.Keys(s.models)) {
		rows = append(rows, row(model, s.models[model]))
	}
	return append(rows, row("total", s.total))
}

func (s *stats) toolRows() [][]string {
	if len(s.tools) == 0 {
		return nil
	}
	rows := [][]string{{}, {"TOOL", "CALLS"}}
	mostUsed := func(a, b string) int { return cmp.Or(cmp.Compare(s.tools[b], s.tools[a]), cmp.Compare(a, b)) }
	for _, tool := range slices.SortedFunc(maps.Keys(s.tools), mostUsed) {
		rows = append(rows, []string{tool, strconv.FormatInt(s.tools[tool], 10)})
	}
	return rows
}

func (s *stats) forScripts() map[string]any {
	models := map[string]any{}
	for model, usage := range s.models {
		models[model] = usageForScripts(usage)
	}
	return map[string]any{
		"sessions": s.sessions, "subagents": s.subagents, "steps": s.steps,
		"total": usageForScripts(s.total), "models": models, "tools": s.tools,
	}
}

// usageForScripts gives a cost of null unless every price is known.
func usageForScripts(u *coveyv1.Usage) map[string]any {
	fields := map[string]any{
		"inputTokens": u.GetInputTokens(), "outputTokens": u.GetOutputTokens(), "reasoningTokens": u.GetReasoningTokens(),
		"cacheReadTokens": u.GetCacheReadTokens(), "cacheWriteTokens": u.GetCacheWriteTokens(),
		"cost": u.GetCost(), "knownCost": u.GetCost(),
	}
	if u.GetUnpriced() {
		fields["cost"] = nil
	}
	return fields
}

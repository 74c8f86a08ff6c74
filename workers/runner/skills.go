package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/transcript"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools"
)

const (
	skillTool   = "skill"
	skillSchema = `{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}`

	maxSkillDescriptionBytes = 1024
	maxInstructionBytes      = 128 << 10
)

// skillTools holds the skill tool if the agent has any skill to load.
func (s *step) skillTools(a *agent.Agent) []tool {
	var list strings.Builder
	usable := false
	for _, skill := range s.job.Config.Skills {
		if s.job.Policy(a, s.session()).Decide(skillTool, skill.Name).Action == config.Deny {
			continue
		}
		if usable = true; skill.Description != "" {
			fmt.Fprintf(&list, "\n- %s: %s", skill.Name, transcript.Line(skill.Description, maxSkillDescriptionBytes))
		}
	}
	if !usable {
		return nil
	}
	return []tool{{run: (*step).loadSkill, Spec: tools.Spec{
		Name: skillTool, Permission: skillTool, Effect: tools.Read, Schema: json.RawMessage(skillSchema),
		Description: "Load a skill's instructions before you begin work that it covers." + list.String(),
	}}}
}

func (s *step) loadSkill(ctx context.Context, call *coveyv1.ToolCall) error {
	args, err := tools.Decode[struct {
		Name string `json:"name"`
	}](call.GetArguments())
	if err != nil {
		return s.refuse(ctx, call, err.Error())
	}
	i := slices.IndexFunc(s.job.Config.Skills, func(skill config.Skill) bool { return skill.Name == args.Name })
	if i < 0 {
		return s.refuse(ctx, call, fmt.Sprintf("There is no skill named %q. The tool's description lists them.", args.Name))
	}
	skill := s.job.Config.Skills[i]
	skill.Text = transcript.Clip(skill.Text, maxInstructionBytes)
	return s.record(ctx, transcript.Result(call, skill.Content(), false))
}

// withInstructions moves into a result's output the instruction files that its agent is not being
// sent yet. It looks at the conversation itself, so one that was pruned or compacted away comes again.
func withInstructions(state *transcript.State, cfg *config.Config, result *coveyv1.ToolResult) *coveyv1.ToolResult {
	files := result.GetInstructions()
	if len(files) == 0 {
		return result
	}
	result = proto.CloneOf(result)
	result.Instructions = nil
	outermostFirst := func(a, b string) int {
		return strings.Compare(a[:strings.LastIndex(a, "/")+1], b[:strings.LastIndex(b, "/")+1])
	}
	for _, path := range slices.SortedFunc(maps.Keys(files), outermostFirst) {
		opening := fmt.Sprintf("\n\n<instructions from=%q>\n", path)
		inPrompt := slices.ContainsFunc(cfg.Instructions, func(i config.Instruction) bool { return i.Source == cfg.Project+"/"+path })
		if !inPrompt && !sent(state, opening) {
			result.Output += opening + transcript.Clip(files[path], maxInstructionBytes) + "\n</instructions>"
		}
	}
	return result
}

// sent reports whether a result that the model will be sent holds this text.
func sent(state *transcript.State, text string) bool {
	for _, message := range state.Context.Messages {
		if slices.ContainsFunc(message.GetParts(), func(p *coveyv1.Part) bool { return strings.Contains(p.GetResult().GetOutput(), text) }) {
			return true
		}
	}
	return slices.ContainsFunc(state.Calls, func(c transcript.Call) bool { return strings.Contains(c.Result.GetOutput(), text) })
}

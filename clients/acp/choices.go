package acp

import (
	"cmp"
	"context"
	"slices"

	"github.com/coder/acp-go-sdk"

	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

const (
	modeOption, modelOption, variantOption acp.SessionConfigId = "mode", "model", "variant"

	defaultVariant = "default"
)

// choices are what the next prompt runs with. Covey's primary agents are the protocol's modes.
type choices struct {
	agents []*coveyv1.Agent
	models []*coveyv1.Model

	mode, model, variant string
}

func (s *session) findChoices(ctx context.Context, caller *coveyv1.Caller) error {
	project, err := s.client.DescribeProject(ctx, &coveyv1.DescribeProjectRequest{Caller: caller})
	if err != nil {
		return err
	}
	listed, err := s.client.ListModels(ctx, &coveyv1.ListModelsRequest{Caller: caller})
	s.agents = slices.DeleteFunc(project.GetAgents(), func(a *coveyv1.Agent) bool { return !a.GetPrimary() })
	s.models, s.model = listed.GetModels(), listed.GetDefaultModel()
	s.switchMode(project.GetDefaultAgent())
	return err
}

// switchMode brings along the agent's own model, if it has one.
func (c *choices) switchMode(name string) {
	for _, a := range c.agents {
		if a.GetName() == name && name != c.mode && a.GetModel() != "" {
			c.model, c.variant = a.GetModel(), ""
		}
	}
	c.mode = name
}

// adopt takes on what a stored session last ran with.
func (s *session) adopt(stored *coveyv1.Session) {
	s.state.Lock()
	defer s.state.Unlock()
	s.mode, s.model, s.variant = cmp.Or(stored.GetAgent(), s.mode), cmp.Or(stored.GetModel(), s.model), stored.GetVariant()
}

func (s *session) set(option acp.SessionConfigId, value string) error {
	if !slices.ContainsFunc(s.options(), func(o acp.SessionConfigOption) bool {
		return o.Select.Id == option && slices.ContainsFunc(*o.Select.Options.Ungrouped, func(offer acp.SessionConfigSelectOption) bool {
			return string(offer.Value) == value
		})
	}) {
		return invalid("there is no %s %q", option, value)
	}
	s.state.Lock()
	switch option {
	case modeOption:
		s.switchMode(value)
	case modelOption:
		s.model, s.variant = value, ""
	case variantOption:
		if s.variant = value; value == defaultVariant {
			s.variant = ""
		}
	}
	s.state.Unlock()
	if option == modeOption {
		s.announceMode()
	}
	return nil
}

// announceMode tells of a mode in both of the protocol's ways, since editors read one or the other.
func (s *session) announceMode() {
	s.send(acp.SessionUpdate{CurrentModeUpdate: &acp.SessionCurrentModeUpdate{CurrentModeId: s.modes().CurrentModeId}})
	s.send(acp.SessionUpdate{ConfigOptionUpdate: &acp.SessionConfigOptionUpdate{ConfigOptions: s.options()}})
}

func (s *session) modes() *acp.SessionModeState {
	s.state.Lock()
	defer s.state.Unlock()
	modes := &acp.SessionModeState{CurrentModeId: acp.SessionModeId(s.mode), AvailableModes: []acp.SessionMode{}}
	for _, a := range s.agents {
		modes.AvailableModes = append(modes.AvailableModes, acp.SessionMode{Id: acp.SessionModeId(a.GetName()), Name: a.GetName(), Description: &a.Description})
	}
	return modes
}

func (s *session) options() (options []acp.SessionConfigOption) {
	s.state.Lock()
	defer s.state.Unlock()
	add := func(id acp.SessionConfigId, name string, category acp.SessionConfigOptionCategory, current string, values []string) {
		if !slices.Contains(values, current) { // A provider may serve models that it does not list.
			values = append([]string{current}, values...)
		}
		var offers acp.SessionConfigSelectOptionsUngrouped
		for _, value := range values {
			offers = append(offers, acp.SessionConfigSelectOption{Name: value, Value: acp.SessionConfigValueId(value)})
		}
		option := acp.NewSessionConfigOptionSelect(acp.SessionConfigValueId(current), acp.SessionConfigSelectOptions{Ungrouped: &offers})
		option.Select.Id, option.Select.Name, option.Select.Category = id, name, &category
		options = append(options, option)
	}
	var modes, models, variants []string
	for _, a := range s.agents {
		modes = append(modes, a.GetName())
	}
	for _, m := range s.models {
		if models = append(models, m.GetId()); m.GetId() == s.model {
			variants = m.GetVariants()
		}
	}
	add(modeOption, "Agent", acp.SessionConfigOptionCategoryMode, s.mode, modes)
	if s.model != "" {
		add(modelOption, "Model", acp.SessionConfigOptionCategoryModel, s.model, models)
	}
	if len(variants) > 0 {
		add(variantOption, "Variant", acp.SessionConfigOptionCategoryThoughtLevel, cmp.Or(s.variant, defaultVariant), append([]string{defaultVariant}, variants...))
	}
	return options
}

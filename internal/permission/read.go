package permission

import (
	"path"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

// nextList is the action of an entry that begins another list of rules. Each list has its own last
// match, and the strictest of them decides.
const nextList = "and"

// ReadRules picks the rules that bear on reading files, for the host and the tool worker.
func ReadRules(rules []config.Rule) []*workerv1.ReadRule { return Policy{Rules: rules}.ReadRules() }

// ReadRules is like the function of that name, and carries the ceiling's denials too.
func (p Policy) ReadRules() []*workerv1.ReadRule {
	picked := readList(slices.Concat([]config.Rule{{Permission: "read", Pattern: "*", Action: config.Ask}}, p.Rules), config.User)
	ceiling := slices.Clone(p.Ceiling)
	for i, rule := range ceiling {
		if rule.Action == config.Ask {
			ceiling[i].Action = config.Allow
		}
	}
	lists := [][]*workerv1.ReadRule{readList(p.Rules, config.Checkout), readList(p.Rules, config.Admin)}
	for _, author := range authors {
		lists = append(lists, readList(ceiling, author))
	}
	for _, list := range lists {
		if slices.ContainsFunc(list, func(r *workerv1.ReadRule) bool { return r.GetAction() != string(config.Allow) }) {
			picked = slices.Concat(picked, []*workerv1.ReadRule{{Action: nextList}}, list)
		}
	}
	return picked
}

func readList(rules []config.Rule, author config.Author) (list []*workerv1.ReadRule) {
	for _, rule := range rules {
		if rule.Author() != author || !Match(rule.Permission, "read") {
			continue
		}
		if rule.Pattern == "*" {
			list = nil
		}
		list = append(list, &workerv1.ReadRule{Pattern: rule.Pattern, Action: string(rule.Action)})
	}
	return list
}

// ReadActionIn judges a path, relative to a project's top folder, by rules from ReadRules. With no
// rules, nothing is guarded.
func ReadActionIn(rules []*workerv1.ReadRule, project, relPath string) config.Action {
	strictest, decided := config.Allow, false
	for _, rule := range slices.Backward(rules) {
		text := relPath
		if strings.HasPrefix(rule.GetPattern(), "/") {
			text = path.Join(project, relPath)
		}
		switch action := config.Action(rule.GetAction()); {
		case action == nextList:
			decided = false
		case !decided && Match(rule.GetPattern(), text):
			if decided = true; action.Stricter(strictest) {
				strictest = action
			}
		}
	}
	return strictest
}

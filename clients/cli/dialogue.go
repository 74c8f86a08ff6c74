package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-dev/covey/clients/display"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// verdictOf is what a typed word means.
func verdictOf(word string) coveyv1.Verdict {
	switch strings.ToLower(word) {
	case "y", "yes", "once":
		return coveyv1.Verdict_VERDICT_ONCE
	case "s", "session":
		return coveyv1.Verdict_VERDICT_SESSION
	case "a", "always":
		return coveyv1.Verdict_VERDICT_ALWAYS
	case "n", "no", "refuse":
		return coveyv1.Verdict_VERDICT_REFUSE
	}
	return coveyv1.Verdict_VERDICT_UNSPECIFIED
}

// decide makes the answer to an ask that is not a question, or the refusal of any.
func decide(ask *coveyv1.Ask, verdict coveyv1.Verdict, reason string) (*coveyv1.Answer, error) {
	switch {
	case verdict == coveyv1.Verdict_VERDICT_UNSPECIFIED:
		return nil, errors.New("that is not one of the answers")
	case verdict == coveyv1.Verdict_VERDICT_REFUSE:
	case reason != "":
		return nil, errors.New("only a refusal takes a reason")
	case verdict != coveyv1.Verdict_VERDICT_ONCE && len(display.Lasting(ask)) == 0:
		return nil, errors.New("this ask can only be approved once")
	}
	return &coveyv1.Answer{AskId: ask.GetId(), Verdict: verdict, Reason: reason}, nil
}

// choose reads the answer to a question: the numbers of options, or else the user's own words.
func choose(question *coveyv1.Question, text string) (*coveyv1.Selection, error) {
	options := question.GetOptions()
	own := &coveyv1.Selection{Values: []string{strings.TrimSpace(text)}}
	picked := &coveyv1.Selection{}
	for _, field := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		n, err := strconv.Atoi(field)
		if err != nil || n < 1 || n > len(options) {
			return own, nil
		}
		if label := options[n-1].GetLabel(); !slices.Contains(picked.Values, label) {
			picked.Values = append(picked.Values, label)
		}
	}
	switch {
	case len(picked.Values) == 0:
		return nil, errors.New("the answer is empty")
	case len(picked.Values) > 1 && !question.GetMultiple():
		return nil, errors.New("this question takes one option")
	}
	return picked, nil
}

// dialogue turns typed lines into the answer to one ask.
type dialogue struct {
	ask        *coveyv1.Ask
	selections []*coveyv1.Selection
}

// question is what to show before the next line is read.
func (d *dialogue) question() string {
	if questions := d.ask.GetQuestions(); len(questions) > 0 {
		question := questions[len(d.selections)]
		how := "A number"
		if question.GetMultiple() {
			how = "Numbers, as in 1,3"
		}
		return questionText(question) + "\n" + how + ", or your own words; - declines."
	}
	switch d.ask.GetKind() {
	case coveyv1.AskKind_ASK_KIND_DOOM_LOOP:
		return "y: let it go on   n [advice]: refuse"
	case coveyv1.AskKind_ASK_KIND_PLAN:
		return "y: carry out the plan   n [what to change]: keep planning"
	}
	if patterns := display.Lasting(d.ask); len(patterns) > 0 {
		return "s and a allow " + strings.Join(patterns, ", ") + "\ny: once   s: this session   a: always in this project   n [reason]: refuse"
	}
	return "y: once   n [reason]: refuse"
}

// reply takes a line, and returns the answer once it is whole.
func (d *dialogue) reply(line string) (*coveyv1.Answer, error) {
	line = strings.TrimSpace(line)
	questions := d.ask.GetQuestions()
	if len(questions) == 0 {
		word, reason, _ := strings.Cut(line, " ")
		return decide(d.ask, verdictOf(strings.TrimRight(word, ",:")), strings.TrimSpace(reason))
	}
	if line == "-" {
		return decide(d.ask, coveyv1.Verdict_VERDICT_REFUSE, "")
	}
	selection, err := choose(questions[len(d.selections)], line)
	if err != nil {
		return nil, err
	}
	if d.selections = append(d.selections, selection); len(d.selections) < len(questions) {
		return nil, nil
	}
	return &coveyv1.Answer{AskId: d.ask.GetId(), Verdict: coveyv1.Verdict_VERDICT_ONCE, Selections: d.selections}, nil
}

// askHeading says who wants what. asker may be nil.
func askHeading(ask *coveyv1.Ask, asker *coveyv1.Session) string {
	heading := ask.GetTitle()
	if ask.GetKind() == coveyv1.AskKind_ASK_KIND_WAY_OUT {
		heading = "OUTSIDE THE SANDBOX: " + heading
	}
	if heading = display.Line(heading); asker.GetParentId() != "" {
		heading += "\n  from the subagent " + display.Line(asker.GetAgent()+": "+asker.GetTitle())
	}
	return heading
}

// askBody is an ask's detail, whole, and the rules that ask. A margin sets the detail apart, so that
// it cannot pass for Covey's own words.
func askBody(ask *coveyv1.Ask) string {
	var lines []string
	for line := range strings.Lines(ask.GetDetail()) {
		lines = append(lines, "  │ "+strings.TrimSuffix(line, "\n"))
	}
	var rules []string
	for _, need := range ask.GetNeeds() {
		if rule := "  rule: " + display.Line(need.GetRule()); need.GetRule() != "" && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return strings.Join(append(lines, rules...), "\n")
}

func questionText(question *coveyv1.Question) string {
	text := "  " + display.Line(question.GetQuestion())
	for i, option := range question.GetOptions() {
		text += fmt.Sprintf("\n    %d. %s", i+1, display.Line(option.GetLabel()))
		if option.GetDescription() != "" {
			text += ": " + display.Line(option.GetDescription())
		}
	}
	return text
}

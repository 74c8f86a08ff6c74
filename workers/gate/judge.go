package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/wildcard"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/policy"
)

// The permissions for leaving the sandbox. Only a rule that names one counts, so "*": "allow" does
// not open them.
const (
	externalWrite = "external_write"
	hiddenRead    = "hidden_read"
	unsandboxed   = "unsandboxed"
	sharedWrite   = "shared_write"
)

const (
	externalDirectory = "external_directory"
	maxNeeds          = 100
)

// judge gathers what one call wants. Any denial denies it; else any need makes one ask.
type judge struct {
	Scene
	title, detail string
	change        Call // the edit that the ask shows

	command   bool // the files are a shell command's
	exposed   bool // no sandbox stands behind the command
	searching bool
	zones     zones
	caches    []policy.Cache

	denial, reason string
	needs          []*coveyv1.Need
	listed         map[[2]string]bool
	wayOut         bool
	grant          *hostv1.Grant
	paths          []string
}

// want is one thing for the rules to decide.
type want struct {
	permission.Subject
	// shown is how the subject is put to people, if not as its first text.
	shown string
	// always is the broadest pattern that a lasting approval may store, if that is more than the text.
	always string
	// note tells the model why this came up, or what to do instead.
	note string
}

func (j *judge) text(name, text, always string) {
	j.require(want{Subject: permission.Subject{Permission: name, Texts: []string{text}}, always: always})
}

func (j *judge) require(w want) { j.record(w, j.Policy.Judge(w.Subject)) }

func (j *judge) record(w want, verdict permission.Verdict) {
	if verdict.Action == config.Allow {
		return
	}
	shown := cmp.Or(w.shown, w.Texts[0])
	what := w.Permission
	if shown != "*" {
		what += " `" + clip(shown) + "`"
	}
	rule := permission.Describe(verdict.Rule)
	why := "by the rule " + rule
	switch {
	case verdict.Rule.Action == "" && w.Explicit:
		rule, why = "", "as it reaches beyond the sandbox"
	case verdict.Rule.Action == "":
		rule, why = "", "as no rule allows it"
	case verdict.Unsure:
		why = "as it is not known until it runs, and may come under the rule " + rule
	}
	if verdict.Action == config.Deny {
		j.deny(fmt.Sprintf("%s is denied %s%s", what, why, w.note))
		return
	}
	need := &coveyv1.Need{Permission: w.Permission, Pattern: shown, Rule: rule}
	if verdict.Rule.Action != config.Deny {
		need.Always = j.lasting(w)
	}
	j.ask(need, w.Explicit, fmt.Sprintf("%s needs approval %s%s", what, why, w.note))
}

func (j *judge) ask(need *coveyv1.Need, wayOut bool, reason string) {
	first := wayOut && !j.wayOut || j.reason == ""
	if j.wayOut = j.wayOut || wayOut; first {
		j.reason = reason
	}
	if key := [2]string{need.GetPermission(), need.GetPattern()}; !j.listed[key] && (first || len(j.needs) < maxNeeds) {
		j.listed[key] = true
		need.Pattern = printable(need.GetPattern())
		j.needs = append(j.needs, need)
	}
}

func (j *judge) deny(reason string) { j.denial = cmp.Or(j.denial, reason) }

// lasting picks the pattern for "always": the broad one, unless that would silence a narrower
// rule that asks, as `rm *` would `rm -rf *`.
func (j *judge) lasting(w want) string {
	silences := slices.ContainsFunc(j.Policy.Rules, func(rule config.Rule) bool {
		return rule.Action == config.Ask && rule.Pattern != "*" && rule.Pattern != w.always &&
			permission.Match(rule.Permission, w.Permission) &&
			(permission.Match(w.always, rule.Pattern) || strings.HasPrefix(rule.Pattern, "*"))
	})
	if w.always == "" || silences {
		return exactly(w.Texts[0])
	}
	return w.always
}

// exactly returns a pattern that matches text alone, or "" if there is none.
func exactly(text string) string {
	if strings.ContainsAny(text, "*?"+wildcard.Unknown) || printable(text) != text {
		return ""
	}
	return text
}

// under returns a pattern for all that lies beneath a folder or an origin, or "".
func under(prefix string) string {
	if exactly(prefix) == "" {
		return ""
	}
	return prefix + "/*"
}

func (j *judge) granted() *hostv1.Grant {
	if j.grant == nil {
		j.grant = &hostv1.Grant{}
	}
	return j.grant
}

func (j *judge) decision() Decision {
	if j.denial != "" {
		return Decision{Action: config.Deny, Reason: oneLine(j.denial)}
	}
	d := Decision{Action: config.Allow, Grant: j.grant, Paths: j.paths}
	if j.grant != nil {
		j.grant.Readable = slices.Compact(slices.Sorted(slices.Values(j.grant.GetReadable())))
		j.grant.Writable = slices.Compact(slices.Sorted(slices.Values(j.grant.GetWritable())))
	}
	if len(j.needs) == 0 {
		return d
	}
	d.Action, d.Reason = config.Ask, oneLine(j.reason)
	d.Ask = &coveyv1.Ask{
		Kind: coveyv1.AskKind_ASK_KIND_PERMISSION, Needs: j.needs,
		Title: oneLine(clip(strings.TrimSpace(j.title))), Detail: printable(cmp.Or(j.detail, showChange(j.change))),
	}
	if j.wayOut {
		d.Ask.Kind, d.Ask.Title = coveyv1.AskKind_ASK_KIND_WAY_OUT, "beyond the sandbox: "+d.Ask.GetTitle()
	}
	return d
}

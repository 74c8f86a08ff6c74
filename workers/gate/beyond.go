package gate

import (
	"path"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/shell"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// beyond judges a path that lies outside the project, or is hidden.
func (j *judge) beyond(use shell.Use, spelled, name string, zone zone) {
	if zone == state {
		j.deny(name + " is Covey's own state, which no agent may use")
		return
	}
	w := j.externalWant(name)
	if !inside(j.Project, spelled) {
		w.Aliases = []string{spelled}
	}
	verdict := permission.Verdict{Action: config.Allow}
	if !inside(j.Project, name) {
		verdict = j.Policy.Judge(w.Subject)
	}
	// Commands read the whole disk, and a write has an ask of its own.
	readable := slices.ContainsFunc(j.Readable, func(folder string) bool { return inside(folder, name) })
	if verdict.Action == config.Deny || !j.command && !use.Has(shell.Write) && !readable {
		j.record(w, verdict)
	}
	if use.Has(shell.Write) && (zone != outside || !j.command || !j.inCache(name)) {
		j.writeBeyond(w, zone, verdict)
	}
	if zone == hidden && (!j.command || use != 0) {
		j.granted().Readable = append(j.granted().Readable, name)
		w.Permission, w.Explicit, w.always, w.note = hiddenRead, true, "", " (the sandbox hides it)"
		j.require(w)
	}
}

func (j *judge) externalWant(name string) want {
	w := want{Subject: permission.Subject{Permission: externalDirectory, Texts: []string{name}}}
	folder := path.Dir(name)
	if j.isDir(name) {
		folder, w.Texts = name, append(w.Texts, strings.TrimSuffix(name, "/")+"/")
	}
	if !inside(folder, j.Home) && !inside(folder, j.Project) { // else it would cover far more than was shown
		w.always = under(folder)
	}
	return w
}

// writeBeyond judges a write, given what external_directory says of the path.
func (j *judge) writeBeyond(w want, zone zone, external permission.Verdict) {
	name := w.Texts[0]
	j.granted().Writable = append(j.granted().Writable, name)
	w.Permission, w.Explicit = externalWrite, true
	verdict := j.Policy.Judge(w.Subject)
	// In OpenCode's files, a rule that opens one folder opens it for writing too.
	opened := external.Action == config.Allow && external.Rule.Action == config.Allow &&
		external.Rule.Permission == externalDirectory && external.Rule.Pattern != "*"
	switch {
	case zone != outside && verdict.Action != config.Deny: // asked each time, so that an agent cannot grant itself more
		j.ask(&coveyv1.Need{Permission: externalWrite, Pattern: name}, true, "changing "+name+" needs approval, as it holds settings or credentials")
	case !opened || verdict.Rule.Action != "":
		j.record(w, verdict)
	}
}

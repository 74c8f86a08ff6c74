package gate

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/shell"
	"github.com/covey-dev/covey/internal/wildcard"
)

const maxPath = 4096

var errBadPath = errors.New("a path cannot hold a NUL byte, or be longer than 4096 bytes")

// files judges each path as it is spelled and as it resolves.
func (j *judge) files(ctx context.Context, files []shell.File) error {
	plain, vague := j.expand(files)
	if len(plain)+len(vague) == 0 {
		return nil
	}
	j.mapZones()
	names := make([]string, len(plain))
	for i, file := range plain {
		if names[i] = file.Path; isEntry(file) {
			names[i], _ = path.Split(file.Path)
		}
	}
	resolved, err := j.resolve(ctx, names)
	if err == nil && slices.ContainsFunc(resolved, func(name string) bool { return !inside(j.Project, name) }) {
		err = j.followZones(ctx)
	}
	if err != nil {
		return err
	}
	var scans []scan
	for i, file := range plain {
		name := resolved[i]
		if isEntry(file) {
			name = path.Join(name, path.Base(file.Path))
		}
		if j.file(file.Use, path.Clean(file.Path), name); file.Use.Has(shell.Tree) {
			scans = append(scans, scan{File: file, root: name, pattern: "*"})
		}
		if !file.Glob && !file.Use.Has(shell.Guess) {
			j.paths = append(j.paths, name)
		}
	}
	for _, file := range vague {
		scans = append(scans, j.vagueFile(file)...)
	}
	return j.scan(ctx, scans)
}

// isEntry reports whether a link at the end of the path is itself what is used.
func isEntry(file shell.File) bool {
	_, last := path.Split(file.Path)
	return file.Use.Has(shell.Entry) && last != "" && last != "." && last != ".."
}

func permissionsFor(use shell.Use) (names []string) {
	if use.Has(shell.Read) {
		names = append(names, "read")
	}
	if use.Has(shell.Write) {
		names = append(names, "edit")
	}
	return names
}

func (j *judge) file(use shell.Use, spelled, name string) {
	zone := j.zones.of(name)
	if use.Has(shell.Write) && zone != open && j.ReadOnly {
		if !j.command || j.exposed || use.Has(shell.Redirect) {
			j.deny("this agent is read-only and cannot change " + j.relative(name) + j.writableNote())
		}
		use &^= shell.Write // the kernel refuses it
	}
	if use.Has(shell.Write) && zone == project && steersGit(j.relative(name)) && (!j.command || j.Unconfined) {
		j.deny(j.relative(name) + " tells git what to run, so no agent may change it")
	}
	for _, access := range permissionsFor(use) {
		// A rule for every file is about the project's: not the scratch space, nor the system's
		// files that a command reads, nor a folder that is only searched.
		general := !j.searching && (inside(j.Project, name) || zone != open && (!j.command || access == "edit"))
		j.pathRule(access, name, general)
		if spelled != name {
			j.pathRule(access, spelled, false)
		}
	}
	if zone != project && zone != open {
		j.beyond(use, spelled, name, zone)
	}
}

func (j *judge) writableNote() string {
	if len(j.Open) == 0 {
		return ""
	}
	return "; it may write only in " + strings.Join(j.Open, " and ")
}

// pathRule applies the read or the edit rules. Unless general, a rule with the pattern * is passed over.
func (j *judge) pathRule(name, file string, general bool) {
	w := j.pathWant(name, file)
	if verdict := j.Policy.Judge(w.Subject); general || verdict.Rule.Action != "" && verdict.Rule.Pattern != "*" {
		j.record(w, verdict)
	}
}

func (j *judge) pathWant(name, file string) want {
	w := want{Subject: permission.Subject{Permission: name, Texts: []string{j.relative(file)}, Absolute: file}}
	if inside(j.Project, file) {
		w.always = "*"
	} else {
		w.shown, w.always = file, exactly(file)
	}
	return w
}

func (j *judge) relative(name string) string {
	if rel, err := filepath.Rel(j.Project, name); err == nil {
		return rel
	}
	return name
}

// vagueFile judges a path with unknown parts, and returns the search for guarded files that it may be.
func (j *judge) vagueFile(file shell.File) (scans []scan) {
	name := file.Path
	if file.Glob {
		name = strings.NewReplacer("*", wildcard.Unknown, "?", wildcard.Unknown).Replace(name)
	}
	root := j.Project
	if path.IsAbs(name) {
		name = path.Clean(name)
		root = path.Dir(name[:strings.Index(name+wildcard.Unknown, wildcard.Unknown)] + "x")
	}
	zone := j.zones.of(root)
	if zone == open && !inside(j.Project, root) && !inside(root, j.Project) {
		return nil
	}
	if file.Use.Has(shell.Write) && j.exposed {
		j.require(want{Subject: permission.Subject{Permission: externalWrite, Texts: []string{name}, Explicit: true}})
	}
	if file.Use.Has(shell.Write) && !j.ReadOnly && (zone != open || inside(j.Project, root)) {
		w := j.pathWant("edit", name)
		w.always = ""
		j.require(w)
	}
	if !file.Use.Has(shell.Read) {
		return nil
	}
	w := j.pathWant("read", name)
	if verdict := j.Policy.Judge(w.Subject); !verdict.Unsure && verdict.Rule.Pattern != "*" {
		j.record(w, verdict)
	}
	pattern := strings.ReplaceAll(name, wildcard.Unknown, "*")
	file.Use &^= shell.Write
	if scans = []scan{{File: file, root: root, pattern: pattern}}; file.Use.Has(shell.Tree) {
		scans = append(scans, scan{File: file, root: root, pattern: pattern + "/*"})
	}
	return scans
}

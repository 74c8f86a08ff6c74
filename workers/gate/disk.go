package gate

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/shell"
	"github.com/covey-dev/covey/internal/wildcard"
)

// maxGlobbed bounds the names that one line's globs are compared with. A glob past it is judged as
// an unknown path.
const maxGlobbed = 20_000

// maxScans is how many folders are searched one by one, before one search of the project is cheaper.
const maxScans = 32

func (j *judge) isDir(name string) bool {
	info, err := fs.Stat(j.Disk, diskName(name))
	return err == nil && info.IsDir()
}

// expand replaces globs by their matches, drops the guesses that name no file, and sets apart the
// paths with unknown parts.
func (j *judge) expand(files []shell.File) (plain, vague []shell.File) {
	budget, seen := maxGlobbed, map[string]bool{}
	for _, file := range files {
		key := fmt.Sprint(file)
		if seen[key] || len(file.Path) > maxPath { // the kernel refuses such a path
			continue
		}
		seen[key] = true
		names, known := []string{file.Path}, !strings.Contains(file.Path, wildcard.Unknown)
		if file.Glob && known {
			if matches := j.glob(file.Path, &budget); len(matches) > 0 {
				names = matches
			}
			known = budget >= 0
		}
		if !known {
			vague = append(vague, file)
			continue
		}
		for _, file.Path = range names {
			if !file.Use.Has(shell.Guess) || j.isGuessRight(file.Path) {
				plain = append(plain, file)
			}
		}
	}
	return plain, vague
}

func (j *judge) isGuessRight(name string) bool {
	info, err := fs.Lstat(j.Disk, diskName(name))
	return err == nil && !info.IsDir() || strings.Contains(name, "/../") // after a link, only Resolve knows where that leads
}

// glob matches as Bash does: a wildcard stays within one name, and does not match a leading dot.
func (j *judge) glob(pattern string, budget *int) []string {
	matches := []string{""}
	for part := range strings.SplitSeq(strings.TrimPrefix(pattern, "/"), "/") {
		var next []string
		for _, dir := range matches {
			if *budget--; *budget < 0 {
				return nil
			}
			if !strings.ContainsAny(part, "*?") {
				next = append(next, dir+"/"+part)
				continue
			}
			entries, _ := fs.ReadDir(j.Disk, diskName(dir+"/")) // the shell skips what it cannot list
			*budget -= len(entries)
			for _, entry := range entries {
				if name := entry.Name(); (name[0] != '.' || part[0] == '.') && wildcard.Match(part, name) {
					next = append(next, dir+"/"+name)
				}
			}
		}
		matches = next
	}
	return matches
}

// scan is a search of the project for guarded files that a command may reach without naming them.
type scan struct {
	shell.File
	root, pattern string
}

func (j *judge) scan(ctx context.Context, scans []scan) error {
	scans = slices.DeleteFunc(scans, func(s scan) bool { return !j.worthScanning(s) })
	if len(scans) > maxScans {
		all := scan{root: j.Project, pattern: "*"}
		for _, s := range scans {
			all.Use |= s.Use
		}
		scans = []scan{all}
	}
	for _, s := range scans {
		if inside(s.root, j.Project) {
			s.root = j.Project
		}
		err := fs.WalkDir(j.Disk, diskName(s.root), func(name string, entry fs.DirEntry, err error) error {
			if err != nil || j.denial != "" {
				return fs.SkipDir // the command cannot list it either
			}
			name = path.Join("/", name)
			switch skipped := name != s.root && s.skips(entry); {
			case entry.IsDir() && (skipped || entry.Name() == ".git"):
				return fs.SkipDir
			case !entry.IsDir() && !skipped && name != s.root && wildcard.Match(s.pattern, name):
				j.reached(s.Use, name)
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *judge) worthScanning(s scan) bool {
	if inside(s.root, j.Project) {
		s.root = j.Project
	}
	return inside(j.Project, s.root) && j.isDir(s.root) && slices.ContainsFunc(permissionsFor(j.kernelAllows(s.Use)), func(access string) bool {
		return j.Policy.Judge(j.pathWant(access, s.root+"/"+wildcard.Unknown).Subject).Action != config.Allow
	})
}

func (j *judge) kernelAllows(use shell.Use) shell.Use {
	if j.ReadOnly {
		return use &^ shell.Write
	}
	return use
}

func (s scan) skips(entry fs.DirEntry) bool {
	fits := func(pattern string) bool {
		pattern, folder := strings.CutSuffix(pattern, "/")
		return (!folder || entry.IsDir()) && wildcard.Match(pattern, entry.Name())
	}
	return slices.ContainsFunc(s.Except, fits) || len(s.Only) > 0 && !entry.IsDir() && !slices.ContainsFunc(s.Only, fits)
}

func (j *judge) reached(use shell.Use, name string) {
	for _, access := range permissionsFor(j.kernelAllows(use)) {
		w := j.pathWant(access, name)
		verdict := j.Policy.Judge(w.Subject)
		// The sandbox keeps a denied file from being read, but not from being moved out of its rule's reach.
		if verdict.Action == config.Deny && !j.exposed && !use.Has(shell.Write) {
			continue
		}
		w.note = " (the command may reach it: name the files, or exclude it; the grep tool skips it by itself)"
		j.record(w, verdict)
	}
}

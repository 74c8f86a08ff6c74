package lsp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/language"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const defaultPatience = 5 * time.Second

// spec is a server for one root. Its command is whole, and its extensions are filled in.
type spec struct {
	config.LanguageServer
	id, root string
	linter   bool
	// markers names the files that describe a project to it.
	markers string
}

// key names a spec to the host. Other settings make another server.
func (s spec) key() string {
	hash := fnv.New64a()
	fmt.Fprint(hash, s)
	return fmt.Sprintf("%s %x", s.id, hash.Sum64())
}

func (s spec) patience() time.Duration {
	return cmp.Or(time.Duration(s.Timeout)*time.Millisecond, defaultPatience)
}

// choose lists the installed servers of a resolved path: each that the configuration defines, the
// first built-in one, and the linters.
func choose(w *workspace.Workspace, settings config.Languages, path string) (chosen []spec) {
	folders := w.Above(path)
	if settings.Servers == nil || len(folders) == 0 {
		return nil
	}
	add := func(known language.Server) bool {
		s := spec{LanguageServer: settings.Servers[known.ID], id: known.ID, linter: known.Linter, markers: known.Roots + " " + known.Needs}
		if len(s.Extensions) == 0 {
			s.Extensions = language.Files(known.Languages)
		}
		if s.Disabled || !language.Matches(s.Extensions, path) {
			return false
		}
		root := workspace.Marked(folders, s.markers)
		if len(s.Command) == 0 {
			if s.Command = strings.Fields(known.Command); len(s.Command) == 0 || root == "" && known.Needs != "" {
				return false
			}
		}
		program := w.Program(s.Command[0], folders, settings.Trusted)
		if program == "" {
			return false
		}
		s.root, s.Command = cmp.Or(root, folders[len(folders)-1]), append([]string{program}, s.Command[1:]...)
		var options object
		_ = json.Unmarshal([]byte(cmp.Or(known.Options, "{}")), &options) // A test vouches for the table.
		maps.Copy(options, s.Initialization)
		s.Initialization = options
		chosen = append(chosen, s)
		return true
	}
	for _, id := range slices.Sorted(maps.Keys(settings.Servers)) {
		if !slices.ContainsFunc(language.Servers, func(known language.Server) bool { return known.ID == id }) {
			add(language.Server{ID: id})
		}
	}
	served := false
	for _, known := range language.Servers {
		if known.Linter {
			add(known)
		} else if !served {
			served = add(known)
		}
	}
	return chosen
}

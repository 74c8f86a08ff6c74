package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// instructionNames are tried in order, and all files of the first name that is found are loaded.
func instructionNames() []string { return []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"} }

// loadInstructions reads the user's file, the checkout's from the nearest outward, then the
// entries of `instructions`.
func (l *loader) loadInstructions(entries []*node) {
	global := []string{
		filepath.Join(l.env.ConfigDir(), "AGENTS.md"),
		filepath.Join(l.env.openCodeDir(), "AGENTS.md"),
		filepath.Join(l.env.Home(), ".claude", "CLAUDE.md"),
	}
	var paths []string
	if i := slices.IndexFunc(global, l.wantsInstructions); i >= 0 {
		paths = append(paths, global[i])
	}
	for _, name := range instructionNames() {
		found := false
		for _, level := range l.checkoutLevels() {
			path := filepath.Join(level, name)
			if !l.wantsInstructions(path) {
				continue
			}
			if found = true; l.config.Trusted || l.mayShare(level, path) {
				paths = append(paths, path)
			} else {
				l.withhold(position{path, 1}, "a link out of the checkout, or a guarded file")
			}
		}
		if found {
			break
		}
	}
	for _, entry := range entries {
		paths = append(paths, l.matchInstructions(entry)...)
	}
	l.readInstructions(paths)
}

// matchInstructions finds an entry's files. A relative pattern is tried at each level.
func (l *loader) matchInstructions(entry *node) (paths []string) {
	pattern, dirs := expandHome(entry.text(), l.env.Home()), l.levels
	if strings.Contains(pattern, "://") {
		l.warn(entry.at, "instructions", "a URL is not fetched; save it as a file")
		return nil
	}
	if filepath.IsAbs(pattern) {
		dirs = dirs[:1]
	} else if !l.config.Git && strings.Contains(pattern, "**") {
		dirs = dirs[:1] // the levels reach the root, and this would search the whole disk
	}
	base, glob := doublestar.SplitPattern(pattern)
	for _, dir := range dirs {
		dir = locate(base, dir, "")
		_, inside := within(l.config.Project, dir)
		if entry.untrusted && !inside {
			if dir == locate(base, l.dir, "") { // once, for the nearest level
				l.withhold(entry.at, "instructions")
			}
			continue
		}
		matches, err := doublestar.Glob(os.DirFS(dir), glob, doublestar.WithNoFollow())
		if err != nil {
			l.fail(entry.at.errorf("instructions", "%q: %v", pattern, err))
		}
		slices.Sort(matches)
		for _, match := range matches {
			path := filepath.Join(dir, match)
			// An agent can add a link that a trusted pattern matches, so trust does not lift this.
			if _, inside := within(l.config.Project, path); inside && !l.mayShare(l.config.Project, path) {
				l.warn(entry.at, "instructions", "%s is left out: it is guarded, or links out of the checkout", path)
			} else if isFile(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (l *loader) readInstructions(paths []string) {
	seen, total := map[string]bool{}, 0
	for _, path := range paths {
		resolved, _ := filepath.EvalSymlinks(path) // readText reports a failure
		if seen[resolved] {
			continue
		}
		seen[resolved] = true
		text, err := readText(path)
		if total += len(text); total > maxTextBytes {
			err = fmt.Errorf("%s: the instructions pass the limit of %d MiB in all", printable(path), maxTextBytes>>20)
		}
		if l.fail(err); err != nil {
			return
		}
		if text = strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD")); text != "" {
			l.config.Instructions = append(l.config.Instructions, Instruction{Source: path, Text: text})
		}
	}
}

// FolderInstructions reads the instruction files of the folders from file's up to, but without,
// those that hold directory, whose own Load has read. The paths that it returns, and that it puts
// to readable, are relative to project. The three that it is given hold no link.
func FolderInstructions(project, directory, file string, env Env, readable func(path string) bool) map[string]string {
	l := &loader{env: env}
	rel, inside := within(project, file)
	if !inside || l.skipsCheckout() || slices.ContainsFunc(strings.Split(rel, "/"), isBulk) {
		return nil
	}
	found := map[string]string{}
	for folder := filepath.Dir(rel); ; folder = filepath.Dir(folder) {
		if _, loaded := within(filepath.Join(project, folder), directory); loaded || folder == "." {
			return found
		}
		for _, name := range instructionNames() {
			path := filepath.Join(folder, name)
			if !l.wantsInstructions(filepath.Join(project, path)) {
				continue
			}
			resolved, _ := filepath.EvalSymlinks(filepath.Join(project, path)) // on failure it is not inside
			target, inside := within(project, resolved)
			if inside && resolved != file && readable(path) && readable(target) && !slices.ContainsFunc(strings.Split(target, "/"), isBulk) {
				if text, err := readText(resolved); err == nil && strings.TrimSpace(text) != "" {
					found[strings.ToValidUTF8(path, "\uFFFD")] = strings.TrimSpace(strings.ToValidUTF8(text, "\uFFFD"))
				}
			}
			break
		}
	}
}

func (l *loader) wantsInstructions(path string) bool {
	noClaude := l.flag("OPENCODE_DISABLE_CLAUDE_CODE") || l.flag("OPENCODE_DISABLE_CLAUDE_CODE_PROMPT")
	return filepath.IsAbs(path) && (!noClaude || filepath.Base(path) != "CLAUDE.md") && isFile(path)
}

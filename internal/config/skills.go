package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	skillFile      = "SKILL.md"
	maxSkillDepth  = 8
	maxListedFiles = 10
)

type writtenSkills struct {
	Paths []string `json:"paths"`
}

// shelf is a folder that holds skills. Its level is as a source's.
type shelf struct{ dir, level string }

// sharedShelves are those that other agents read too, the weakest first.
func (l *loader) sharedShelves() (shelves []shelf) {
	owners := []string{".claude", ".agents"}
	if l.flag("OPENCODE_DISABLE_CLAUDE_CODE") || l.flag("OPENCODE_DISABLE_CLAUDE_CODE_SKILLS") {
		owners = owners[1:]
	}
	for _, owner := range owners {
		shelves = append(shelves, shelf{dir: filepath.Join(l.env.Home(), owner, "skills")})
		for _, level := range slices.Backward(l.checkoutLevels()) {
			shelves = append(shelves, shelf{filepath.Join(level, owner, "skills"), level})
		}
	}
	return shelves
}

// loadSkills reads every skill. Of two with one name, the later source's stays.
func (l *loader) loadSkills(paths []*node) {
	shelves := append(l.sharedShelves(), l.shelves...)
	for _, path := range paths {
		named := shelf{dir: locate(path.text(), l.config.Project, l.env.Home())}
		if _, inside := within(l.config.Project, named.dir); inside {
			named.level = l.config.Project
		} else if path.untrusted {
			l.withhold(path.at, "skills.paths")
			continue
		}
		shelves = append(shelves, named)
	}
	skills, visited, total := map[string]Skill{}, map[string]bool{}, 0
	for _, s := range shelves {
		for _, path := range findSkills(s.dir, maxSkillDepth, visited) {
			if s.level != "" && !l.config.Trusted && !l.mayShare(s.level, path) {
				l.withhold(position{path, 1}, "a link out of the checkout, or a guarded file")
			} else if skill, err := l.readSkill(path); err != nil {
				l.warn(position{path, 1}, "", "this skill is skipped: %v", err)
			} else if skills[skill.Name], total = skill, total+len(skill.Text); total > maxTextBytes {
				l.fail(fmt.Errorf("%s: the skills pass the limit of %d MiB in all", printable(path), maxTextBytes>>20))
				return
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(skills)) {
		l.config.Skills = append(l.config.Skills, skills[name])
	}
}

// findSkills follows links, since skills are often installed as such.
func findSkills(dir string, depth int, visited map[string]bool) (paths []string) {
	entries, err := os.ReadDir(dir)
	if err != nil || depth == 0 || !filepath.IsAbs(dir) {
		return nil
	}
	resolved, _ := filepath.EvalSymlinks(dir) // it has just been read
	if visited[resolved] {
		return nil
	}
	visited[resolved] = true
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.Name() == skillFile {
			paths = append(paths, path)
		} else if !entry.Type().IsRegular() && !isBulk(entry.Name()) {
			paths = append(paths, findSkills(path, depth-1, visited)...)
		}
	}
	return paths
}

func isBulk(folder string) bool { return folder == "node_modules" || folder == ".git" }

func (l *loader) readSkill(path string) (Skill, error) {
	text, err := readText(path)
	if err != nil {
		return Skill{}, err
	}
	fields, body, err := l.frontMatter(path, strings.ToValidUTF8(text, "\uFFFD"))
	if err != nil {
		return Skill{}, fmt.Errorf("its front matter is broken: %w", err)
	}
	name, description := strings.TrimSpace(fields.get("name").text()), strings.Join(strings.Fields(fields.get("description").text()), " ")
	if name+description == "" {
		return Skill{}, errors.New("its front matter has no name or description")
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return Skill{}, err
	}
	skill := Skill{Name: cmp.Or(name, filepath.Base(filepath.Dir(path))), Description: description, Text: strings.TrimSpace(body), Folder: folder}
	return skill, fs.WalkDir(os.DirFS(folder), ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case len(skill.Files) == maxListedFiles:
			return fs.SkipAll
		case err != nil || entry.IsDir() && isBulk(entry.Name()):
			return fs.SkipDir
		case !entry.IsDir() && file != skillFile:
			skill.Files = append(skill.Files, file)
		}
		return nil
	})
}

package config

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// source is one file or variable that holds configuration.
type source struct {
	name string // a path, or a variable's name
	text string
	dir  string // where its {file:} paths start
	// level is the folder of the checkout that it belongs to, or "" if it is the user's own.
	level string
	// section is set for a file that is not JSON: "agent", "mode", "command", "tool" or "plugin".
	// entry is the name that a Markdown file has from its path.
	section, entry string
	under          string            // the key that the whole text is the value of, if any
	programs       map[string]string // see programsOf
}

func (s *source) isScript() bool { return s.section == "tool" || s.section == "plugin" }

// findProject sets the checkout's top folder and the levels from the working directory up to it.
// Outside git they go up to the root.
func (l *loader) findProject() {
	for dir := l.dir; ; dir = filepath.Dir(dir) {
		l.levels = append(l.levels, dir)
		if git := filepath.Join(dir, ".git"); isFile(filepath.Join(git, "HEAD")) || isFile(git) {
			l.config.Project, l.config.Git = dir, true
			return
		}
		if dir == filepath.Dir(dir) {
			return
		}
	}
}

// FindProject returns what Load would as Project and Git, without reading any configuration.
func FindProject(dir string) (project string, git bool, err error) {
	l, err := loaderAt(dir, nil)
	if err != nil {
		return "", false, err
	}
	return l.config.Project, l.config.Git, nil
}

// checkoutLevels are the levels whose files are read, nearest first.
func (l *loader) checkoutLevels() []string {
	if l.skipsCheckout() {
		return nil
	}
	return l.levels
}

func (l *loader) skipsCheckout() bool {
	return l.flag("OPENCODE_DISABLE_PROJECT_CONFIG") || l.flag("COVEY_DISABLE_PROJECT_CONFIG")
}

func (l *loader) flag(name string) bool {
	value := strings.ToLower(l.env.Get(name))
	return value == "1" || value == "true"
}

func (e Env) openCodeDir() string { return filepath.Join(filepath.Dir(e.ConfigDir()), "opencode") }

// UserFolders lists the folders whose configuration takes effect without trust.
func UserFolders(env Env) []string {
	return slices.DeleteFunc([]string{
		env.ConfigDir(), env.openCodeDir(), filepath.Join(env.Home(), ".opencode"), "/etc/opencode", "/etc/covey",
		filepath.Clean(env.Get("OPENCODE_CONFIG_DIR")), filepath.Clean(env.Get("COVEY_CONFIG_DIR")),
	}, func(dir string) bool { return !filepath.IsAbs(dir) })
}

// findSources reads every source, the weakest first.
func (l *loader) findSources() {
	levels, home := l.checkoutLevels(), filepath.Join(l.env.Home(), ".opencode")
	l.addFile(source{name: filepath.Join(l.env.openCodeDir(), "config.json")})
	l.addJSON(l.env.openCodeDir(), "opencode", "")
	l.addJSON(l.env.ConfigDir(), "covey", "")
	for _, variable := range []string{"OPENCODE_CONFIG", "COVEY_CONFIG"} {
		if path := l.pathIn(variable); path != "" {
			l.addFile(source{name: path})
		}
	}
	for _, level := range slices.Backward(levels) {
		l.addJSON(level, "opencode", level)
	}
	l.addDefinitions(l.env.openCodeDir(), "")
	l.addDefinitions(l.env.ConfigDir(), "")
	for _, level := range levels {
		if dir := filepath.Join(level, ".opencode"); dir != home {
			l.addFolder(dir, "opencode", level)
		}
	}
	l.addFolder(home, "opencode", "")
	for _, level := range slices.Backward(levels) {
		l.addJSON(level, "covey", level)
		l.addFolder(filepath.Join(level, ".covey"), "covey", level)
	}
	l.addFolder(l.pathIn("OPENCODE_CONFIG_DIR"), "opencode", "")
	l.addFolder(l.pathIn("COVEY_CONFIG_DIR"), "covey", "")
	l.addVariable("OPENCODE_CONFIG_CONTENT", "")
	l.addVariable("COVEY_CONFIG_CONTENT", "")
	l.addJSON("/etc/opencode", "opencode", "")
	l.addJSON("/etc/covey", "covey", "")
	l.addVariable("OPENCODE_PERMISSION", "permission")
}

// pathIn returns the path that a variable names, or "". The path must exist: the rules that the
// user expects from it would otherwise be silently absent.
func (l *loader) pathIn(variable string) string {
	if l.env.Get(variable) == "" {
		return ""
	}
	path := locate(l.env.Get(variable), l.dir, l.env.Home())
	if _, err := os.Stat(path); err != nil {
		l.fail(fmt.Errorf("%s: %w", variable, err))
	}
	return path
}

func (l *loader) addVariable(name, under string) {
	if text := l.env.Get(name); text != "" {
		l.sources = append(l.sources, &source{name: name, text: plainText(text), dir: l.dir, under: under})
	}
}

func (l *loader) addFolder(dir, stem, level string) {
	if _, err := os.Stat(dir); missing(err) || !filepath.IsAbs(dir) {
		return
	}
	l.addJSON(dir, stem, level)
	l.addDefinitions(dir, level)
}

func (l *loader) addJSON(dir, stem, level string) {
	l.addFile(source{name: filepath.Join(dir, stem+".json"), level: level})
	l.addFile(source{name: filepath.Join(dir, stem+".jsonc"), level: level})
}

func (l *loader) addFile(s source) {
	if !filepath.IsAbs(s.name) { // with no HOME, the user's folders must not become the checkout's
		return
	}
	text, err := readText(s.name)
	if err != nil {
		if !missing(err) {
			l.fail(err)
		}
		return
	}
	s.text, s.dir = text, filepath.Dir(s.name)
	l.sources = append(l.sources, &s)
}

func (l *loader) addDefinitions(dir, level string) {
	entries, _ := os.ReadDir(dir) // addFile has reported a folder that cannot be entered
	for _, entry := range entries {
		folder := filepath.Join(dir, entry.Name())
		switch section := strings.TrimSuffix(entry.Name(), "s"); section {
		case "agent", "mode", "command":
			l.fail(fs.WalkDir(os.DirFS(folder), ".", func(path string, _ fs.DirEntry, err error) error {
				if name, ok := strings.CutSuffix(path, ".md"); ok {
					l.addFile(source{name: filepath.Join(folder, path), level: level, entry: name, section: section})
				}
				if err != nil && !missing(err) {
					return fmt.Errorf("%s: %w", printable(folder), err)
				}
				return nil
			}))
		case "tool", "plugin":
			l.addScripts(folder, section, level)
		case "skill":
			l.shelves = append(l.shelves, shelf{folder, level})
		case "theme", "cli.json":
			l.config.Unsupported = append(l.config.Unsupported, printable(folder))
		}
	}
}

// fail keeps the first error.
func (l *loader) fail(err error) { l.err = cmp.Or(l.err, err) }

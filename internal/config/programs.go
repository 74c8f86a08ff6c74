package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var relativeImport = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:from|import|require)\s*\(?\s*["'` + "`" + `](\.\.?(?:/[^"'` + "`" + `\n]*)?)["'` + "`]")
})

// absent stands for the hash of what is not a file.
const absent = "absent"

func moduleExtensions() []string {
	return []string{".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"}
}

// programsOf hashes the checkout's files that a source has Covey run outside the sandbox, as far as
// they can be told: scripts and executables that it names, and modules that those import by path.
func (l *loader) programsOf(s *source) map[string]string {
	if s.programs != nil {
		return s.programs
	}
	s.programs = map[string]string{}
	if s.isScript() {
		l.pinModule(s, s.name)
	}
	if s.section != "" || !slices.ContainsFunc([]string{"plugin", "mcp", "hooks"}, func(key string) bool { return strings.Contains(s.text, key) }) {
		return s.programs
	}
	root, err := new(loader).parseJSONC(s.name, s.text)
	if err != nil {
		return s.programs // load reports it
	}
	for _, entry := range append(root.get("plugin").list(), root.get("plugins").list()...) {
		if pair := entry.list(); len(pair) > 0 {
			entry = pair[0]
		}
		if path := l.pluginPath(l.withVariables(entry.text()), s); path != "" {
			l.pinModule(s, path)
		}
	}
	for _, key := range []string{"mcp", "mcpServers", "hooks"} {
		if section := root.get(key); section != nil {
			section.walk("", func(_ string, n *node) { l.pinCommand(s, n) })
		}
	}
	return s.programs
}

func (l *loader) withVariables(text string) string {
	return replaceReferences(text, func(_, name string) string { return l.env.Get(name) })
}

func (l *loader) pinCommand(s *source, owner *node) {
	dir := locate(l.withVariables(owner.get("cwd").text()), l.config.Project, l.env.Home())
	scripts := append(moduleExtensions(), ".py", ".sh", ".rb", ".pl", ".php", ".go", ".jar")
	for _, arg := range slices.Concat([]*node{owner.get("command")}, owner.get("command").list(), owner.get("args").list()) {
		text := l.withVariables(arg.text())
		for _, word := range append(strings.Fields(text), text) { // the words of `sh -c`
			path := locate(word, dir, l.env.Home())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && (info.Mode()&0o100 != 0 || slices.Contains(scripts, filepath.Ext(path))) {
				l.pin(s, path)
			}
		}
	}
}

// pinModule pins each file that an import of path could mean. One that is absent must stay so.
func (l *loader) pinModule(s *source, path string) {
	manifest := filepath.Join(path, "package.json")
	candidates := []string{path, manifest}
	if text, err := readText(manifest); err == nil {
		var declared struct{ Main string }
		_ = json.Unmarshal([]byte(text), &declared) // the import will fail too
		candidates = append(candidates, filepath.Join(path, declared.Main))
	}
	for _, extension := range moduleExtensions() {
		candidates = append(candidates, path+extension, strings.TrimSuffix(path, filepath.Ext(path))+extension, filepath.Join(path, "index"+extension))
	}
	for _, candidate := range candidates {
		l.pin(s, candidate)
	}
}

func (l *loader) pin(s *source, path string) {
	_, inProject := within(l.config.Project, path)
	_, inLevel := within(s.level, path) // outside git, a level may lie above the project
	if !inProject && !inLevel || s.programs[path] != "" {
		return
	}
	s.programs[path] = hashFile(path)
	if slices.Contains(moduleExtensions(), filepath.Ext(path)) {
		text, _ := readText(path) // one that is too large is a bundle
		for _, match := range relativeImport().FindAllStringSubmatch(text, -1) {
			l.pinModule(s, filepath.Join(filepath.Dir(path), match[1]))
		}
	}
}

func hashFile(path string) string {
	if !isFile(path) {
		return absent
	}
	file, err := os.Open(path)
	if err != nil {
		return "unreadable"
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "unreadable"
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

package targets

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTargetsComeFromEachKindOfSource(t *testing.T) {
	crate := func(name string) string { return "[package]\nname = \"" + name + "\"\nversion = \"0.1.0\"\n" }
	for name, c := range map[string]struct {
		needs  string
		files  map[string]string
		source Source
		want   string
	}{
		"glob": {"git", map[string]string{".gitignore": "dist\n", "p/b/x": "", "p/a a/x": "", "p/dist/x": "", "p/.hidden/x": "", "p/file": ""},
			Source{Globs: []string{"./p/*/", "p/b"}}, "p/a a|p/b"},
		"command":         {"sh", nil, Source{Command: `printf 'b\n\na\nb\n'`}, "b|a"},
		"lines, as saved": {"sh", nil, Source{Stdin: strings.NewReader("\ufeffa\r\n\r\nb c\r\n")}, "a|b c"},
		"UTF-16":          {"sh", nil, Source{Command: `printf '\377\376a\0\n\0b\0'`}, "a|b"},
		"no mending":      {"sh", nil, Source{Stdin: strings.NewReader("caf\xe9\n a \n")}, "caf\xe9| a "},
		"NUL-ended names": {"sh", nil, Source{Stdin: strings.NewReader("a\nb\x00c\x00")}, "a\nb|c"},
		"go": {"go", map[string]string{"go.mod": "module m\n", "a/a.go": "package a", "a/b/b.go": "package b", "docs/x": ""},
			Source{Units: "go"}, "a|a/b"},
		"npm": {"sh", map[string]string{"package.json": "\ufeff" + `{"workspaces":["p/*"]}`, "p/a/package.json": "{}", "p/no/x": ""},
			Source{Units: "npm"}, "p/a"},
		"pnpm": {"sh", map[string]string{
			"pnpm-workspace.yaml": "packages:\r\n  - 'p/**' # all\r\n  - '!**/test'\r\n",
			"p/a/package.json":    "{}", "p/a/test/package.json": "{}", "p/a/node_modules/d/package.json": "{}",
		}, Source{Units: "npm"}, "p/a"},
		"cargo": {"cargo", map[string]string{"Cargo.toml": "[workspace]\nmembers = [\"c/*\"]\nresolver = \"2\"\n", "c/a/Cargo.toml": crate("a"), "c/a/src/lib.rs": ""},
			Source{Units: "cargo"}, "c/a"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath(c.needs); err != nil {
				t.Skip(err)
			}
			c.source.Dir, c.source.Env = t.TempDir(), os.Environ()
			if err := exec.Command("git", "init", "-q", c.source.Dir).Run(); err != nil {
				t.Fatal(err)
			}
			for name, content := range c.files {
				path := filepath.Join(c.source.Dir, name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
					t.Fatal(err)
				}
			}
			if found, err := c.source.Find(t.Context()); err != nil || strings.Join(found, "|") != c.want {
				t.Errorf("found %q, %v", found, err)
			}
		})
	}
}

package tree

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestListingEqualsGitsAfterAnyChanges(t *testing.T) {
	names := []string{"a", "b", "c.o", "d e", "[a]"}
	if runtime.GOOS == "linux" {
		names = append(names, "\xff\n")
	}
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(names), 1, 3), func(s []string) string { return strings.Join(s, "/") })
	rules := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", "/a", "b/", "*.o", "!*.o", "!a", "a/*", "!a/b", "**/b/a", "b/**", "*", "!*/", `d\ e`, `\[a]`, "[a-b]", ".gitignore",
	}), 0, 3), func(s []string) string { return strings.Join(s, "\n") })

	rapid.Check(t, func(t *rapid.T) {
		c := newCheckout(t, "")
		tree := c.open(rapid.IntRange(0, 3).Draw(t, "watch") < 3)
		known := map[string]string{} // Kept current from Since alone.
		for range 8 {
			cursor := c.sync(tree)
			for range rapid.IntRange(1, 8).Draw(t, "changes") {
				// A change that the disk refuses is as good a step as any.
				p := filepath.Join(c.root, path.Draw(t, "path"))
				_ = os.MkdirAll(filepath.Dir(p), 0o755)
				switch rapid.IntRange(0, 11).Draw(t, "change") {
				default:
					_ = os.WriteFile(p, []byte(rapid.StringMatching("[a-z]").Draw(t, "content")), 0o644)
				case 4:
					_ = os.RemoveAll(p)
				case 5:
					_ = os.Rename(p, filepath.Join(c.root, path.Draw(t, "to")))
				case 6:
					_ = os.Symlink("no/where", p)
				case 7, 8:
					_ = os.WriteFile(filepath.Dir(p)+"/.gitignore", []byte(rules.Draw(t, "rules")), 0o644)
				case 9:
					outside := rapid.SampledFrom([]string{c.root + "/.git/info/exclude", c.home + "/.config/git/ignore"})
					c.must(os.WriteFile(outside.Draw(t, "file"), []byte(rules.Draw(t, "rules")), 0o644))
				case 10:
					c.sh(`git add -f "$1" || :`, p)
				case 11:
					c.sh(`git rm -rfq --cached "$1" || :`, p)
				}
			}
			c.sync(tree)
			c.compareWithGit(tree)
			changed, _ := tree.Since(cursor)
			for _, path := range changed {
				delete(known, path)
				if _, ok := tree.Stat(path); ok {
					known[path] = c.content(path)
				}
			}
			listed := paths(tree)
			after, past := path.Draw(t, "after"), []string(nil)
			tree.Paths("", after, func(prefix, name string) bool { past = append(past, prefix+name); return true })
			if want := slices.DeleteFunc(slices.Sorted(slices.Values(listed)), func(p string) bool { return p <= after }); !slices.Equal(past, want) {
				t.Fatalf("past %q are %q, want %q", after, past, want)
			}
			for _, path := range listed {
				if content, ok := known[path]; !ok || content != c.content(path) || len(known) != len(listed) {
					t.Fatalf("Since gave %q, which leaves %q for %q", changed, known, listed)
				}
			}
		}
	})
}

func (c *checkout) content(path string) string {
	content, _ := os.ReadFile(filepath.Join(c.root, path))
	return string(content)
}

func (c *checkout) compareWithGit(tree *Tree) {
	tracked := map[string]bool{}
	for line := range strings.SplitSeq(c.sh("git ls-files -ztco --exclude-standard"), "\x00") {
		if tag, path, ok := strings.Cut(line, " "); ok {
			tracked[path] = tag != "?"
		}
	}
	ignored := tree.Ignored()
	var want []string
	c.must(fs.WalkDir(rawFS{c.root}, ".", func(path string, d fs.DirEntry, err error) error {
		if path == ".git" {
			return fs.SkipDir
		} else if err != nil || d.IsDir() {
			return err
		}
		isTracked, listed := tracked[path]
		covered := slices.ContainsFunc(ignored, func(top string) bool {
			return top == path || strings.HasSuffix(top, "/") && strings.HasPrefix(path, top)
		})
		if e, _ := tree.Stat(path); e.Tracked != isTracked || covered == listed || tree.Ignores(path, false) == listed {
			c.t.Fatalf("%q: git says listed %v, tracked %v; got %+v, ignored %q", path, listed, isTracked, e, ignored)
		}
		if listed {
			want = append(want, path)
		}
		return nil
	}))
	if slices.Sort(want); !slices.Equal(paths(tree), want) {
		c.t.Fatalf("got %q, git has %q", paths(tree), want)
	}
}

// rawFS is os.DirFS for names that need not be UTF-8.
type rawFS struct{ root string }

func (r rawFS) Open(name string) (fs.File, error) { return os.Open(filepath.Join(r.root, name)) }

package index

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

var (
	anyPath  = joined([]string{"a", "b", "c.o", "d.go", "A", "é f", "g."}, 1, 3, "/")
	anyRules = joined([]string{
		"a", "*.o", "b/", "/a", "!a", "!*.o", "!b/", "a/*", "!a/b", "a/b/*.o", "!/a/*.o", "**/b/a", "b/**", "*", "!*/", "{a,b}", "!{a,b}", "!*.{o,go}",
		"[a-b]", "[[:lower:]]", "?? f", "g.", "a\t", "!a\t", "a\r", "\ufeffa", "\xff", ".*",
	}, 1, 3, "\n")
	anyGlob = rapid.SampledFrom([]string{
		"*.o", "*.{o,go}", "*", "a", "a/*", "/a/**", "**/b/*.go", "{a,b}/*", "{a/b,c.o}", "!*.o", "b/", "[a-c]*", "[!a]*", "é*", "?.go", "./a/*", "**", "#a", "a ",
	})
)

// change does something under top, and returns where. A change that the disk refuses is as good as any.
func (c *checkout) change(t *rapid.T, top string) (changed []string) {
	path := anyPath.Draw(t, "path")
	for at := path; at != "."; at = filepath.Dir(at) {
		if _, err := os.Lstat(top + "/" + at); err != nil {
			changed = []string{at} // Stands for the folders that are made on the way.
		}
	}
	switch rapid.IntRange(0, 14).Draw(t, "change") {
	default:
		_ = writeFile(top+"/"+path, rapid.SampledFrom([]string{"needle", "thread"}).Draw(t, "content"))
	case 6, 7, 8:
		path = filepath.Join(path, "..", rapid.SampledFrom([]string{".gitignore", ".gitignore", ".ignore", ".rgignore"}).Draw(t, "name"))
		_ = writeFile(top+"/"+path, anyRules.Draw(t, "rules"))
	case 9:
		_ = os.RemoveAll(top + "/" + path)
	case 10:
		changed = append(changed, anyPath.Draw(t, "to"))
		_ = os.Rename(top+"/"+path, top+"/"+changed[len(changed)-1])
	case 11:
		_ = os.Symlink("no/where", top+"/"+path)
	case 12:
		path = filepath.Join(path, "..", ".git")
		_ = os.Mkdir(top+"/"+path, 0o755)
	case 13:
		c.sh(`git --git-dir=.git add -f "$1" || :`, path)
	case 14:
		outside := rapid.SampledFrom([]string{c.root + "/.git/info/exclude", c.home + "/.config/git/ignore", c.root + "/../.ignore"})
		c.must(writeFile(outside.Draw(t, "file"), anyRules.Draw(t, "rules")))
	}
	return append(changed, path)
}

// A Worker runs a call in a project, and returns what the model is shown.
type Worker func(project string, env []string, request *workerv1.RunRequest) string

// CheckViews fails if candidates change what a worker returns, in any view after any changes.
func CheckViews(t *testing.T, worker Worker) {
	needRipgrep(t)
	telling := 0
	rapid.Check(t, func(t *rapid.T) {
		c := newCheckout(t)
		for _, path := range []string{"a/b/c.o", "a/b/a", "a/c.o", "a/d.go", "b/a/d.go", "b/g.", "c.o", "A", "é f"} {
			c.write(path, "needle")
		}
		c.write(".gitignore", anyRules.Draw(t, "rules"))
		if rapid.IntRange(0, 5).Draw(t, "no repository") == 5 {
			c.must(os.RemoveAll(c.root + "/.git"))
		}
		c.open(0)
		for range 4 {
			for range rapid.IntRange(1, 5).Draw(t, "changes") {
				c.change(t, c.root)
			}
			switch rapid.IntRange(0, 3).Draw(t, "then") {
			case 1, 2:
				c.build()
			case 3:
				c.open(0)
			}
			view, differing := c.root, []string(nil)
			if rapid.Bool().Draw(t, "in a view") {
				view = filepath.Join(c.root, "../view")
				c.sh(`rm -rf "$1"; cp -a . "$1"`, view)
				for range rapid.IntRange(1, 3).Draw(t, "changes in the view") {
					differing = append(differing, c.change(t, view)...)
				}
			}
			for range 3 {
				call := call{Tool: "grep", Pattern: "needle", Path: rapid.SampledFrom([]string{"", "", "a", "b", "a/b"}).Draw(t, "folder")}
				switch rapid.IntRange(0, 3).Draw(t, "kind") {
				case 2:
					call.Include = anyGlob.Draw(t, "include")
				case 3:
					call.Tool, call.Pattern = "glob", anyGlob.Draw(t, "glob")
				}
				candidates, err := c.index.Candidates(t.Context(), call.Tool, call.arguments(), c.root, differing)
				if c.must(err); candidates == nil {
					continue
				}
				request := &workerv1.RunRequest{Call: &workerv1.Call{Tool: call.Tool, Arguments: call.arguments()}}
				want := worker(view, c.env(), request)
				request.Candidates = candidates
				if got := worker(view, c.env(), request); got != want {
					t.Fatalf("%+v with %q gives\n%s\nbut a walk gives\n%s", call, candidates.Paths, got, want)
				} else if strings.HasPrefix(got, view) {
					telling++
				}
			}
		}
	})
	if telling < 50 {
		t.Errorf("only %d searches were narrowed and matched", telling)
	}
}

// CheckFirstFew fails if a worker that is given only the first of very many candidates returns
// anything but what a walk does.
func CheckFirstFew(t *testing.T, worker Worker) {
	needRipgrep(t)
	c := newCheckout(t)
	// These sort on either side of a slash.
	names := []string{"a", "a.b", "a0", "a-b", "b"}
	for i := range maxCandidates + 500 {
		c.write(fmt.Sprintf("%s/%s/%s%d.go", names[i%5], names[i/5%5], names[i/25%5], i), fmt.Sprintf("common %d;\n", i))
	}
	c.open(0)
	c.build()
	view := filepath.Join(c.root, "../view")
	c.sh(`cp -al . "$1"`, view)
	var differing []string
	partial := 0
	rapid.Check(t, func(t *rapid.T) {
		path := joined(names, 2, 3, "/").Draw(t, "path") + rapid.SampledFrom([]string{".go", "/new.go"}).Draw(t, "name")
		if writeFile(view+"/"+path, "common 7;\ncommon 77;") == nil {
			differing = append(differing, filepath.Dir(path))
		}
		call := call{Tool: "grep", Path: rapid.SampledFrom([]string{"", "", "a", "a.b"}).Draw(t, "folder")}
		if call.Pattern = rapid.SampledFrom([]string{"common", `\d;`, `[0-6];`, `common \d*77;`, `\d77;`, `[0-4]\d{2}7;`, `.{12}`, `\w+ .{5}`, "*.go", "*7.go"}).Draw(t, "pattern"); call.Pattern[0] == '*' {
			call.Tool = "glob"
		}
		candidates, err := c.index.Candidates(t.Context(), call.Tool, call.arguments(), c.root, differing)
		c.must(err)
		request := &workerv1.RunRequest{Call: &workerv1.Call{Tool: call.Tool, Arguments: call.arguments()}}
		want := worker(view, c.env(), request)
		request.Candidates = candidates
		if got := worker(view, c.env(), request); got != want {
			t.Fatalf("%+v through %q gives\n%s\nbut a walk gives\n%s", call, candidates.GetThrough(), got, want)
		} else if len(candidates.GetThrough()) > 0 {
			partial++
		}
	})
	if partial < 10 {
		t.Errorf("only %d searches were given the first few", partial)
	}
}

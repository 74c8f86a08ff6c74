package server

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

func newSearcher(t *testing.T, files map[string]string, env ...string) *worker {
	if _, err := exec.LookPath("rg"); err != nil {
		t.Skip("ripgrep is not installed")
	}
	return newWorker(t, files, env...)
}

func TestSearchesSeeHiddenFilesButNotIgnoredOnes(t *testing.T) {
	w := newSearcher(t, map[string]string{
		".gitignore": "*.gen.go\ndeps/\n", ".hidden/a.go": "-n x\r\n", "b.go": "-n x\n", "b.gen.go": "-n x\n", "c.txt": "-n x\n",
		"deps/d.go": "-n x\n", "sub/.git/e.go": "-n x\n", "binary.go": "-n x\n\x00", "../rgrc": "--invert-match\n",
	}, "RIPGREP_CONFIG_PATH=../rgrc")
	w.must(os.Symlink("b.go", w.path("link.go")))
	w.gives("grep", args{"pattern": "-n x$", "include": "*.{go,c}"}, ".hidden/a.go:\n  Line 1: -n x\nb.go:\n  Line 1: -n x\n")
	w.gives("grep", args{"pattern": "x", "path": "b.gen.go"}, "b.gen.go:\n  Line 1: -n x\n")
	w.gives("grep", args{"pattern": "x", "path": "deps"}, "deps/d.go:\n  Line 1: -n x\n")
	w.gives("glob", args{"pattern": "**/*"}, ".gitignore\n.hidden/a.go\nb.go\nbinary.go\nc.txt\n")
	w.gives("glob", args{"pattern": w.path("*.go")}, "b.go\nbinary.go\n")
	w.gives("glob", args{"pattern": "!*.go"}, ".gitignore\nc.txt\n")
	w.ok("grep", args{"pattern": "x", "include": "*.rs"}, "No matches")
	w.fails("grep", args{"pattern": "("}, "regex")
	w.fails("grep", args{"pattern": "x", "path": "missing"}, "no such file")
	w.fails("glob", args{"pattern": "../*"}, "give that folder as path")
	w.fails("glob", args{"pattern": "[a"}, "not a valid glob")
}

func TestGrepClipsAHugeLineAroundItsMatch(t *testing.T) {
	filler := strings.Repeat("z", 1<<20)
	w := newSearcher(t, map[string]string{"a": "hit" + filler + "\n" + filler + " hit-two " + filler + "\nhit again\n"})
	w.ok("grep", args{"pattern": "hit"}, "Line 1: hitzz", "z [...]\n  Line 2: [...] zz", "z hit-two z", "Line 3: hit again\n")
}

func TestSearchesGiveTheFirstHundredAndSaySo(t *testing.T) {
	files, all := map[string]string{}, &workerv1.Candidates{}
	for i := range 300 {
		name := fmt.Sprintf("%03d", i)
		files[name], all.Paths = "x\nx\n", append(all.Paths, []byte(name))
	}
	w := newSearcher(t, files)
	for _, w.candidates = range []*workerv1.Candidates{nil, all} {
		w.ok("grep", args{"pattern": "x"}, "000:", "049:\n  Line 1: x\n  Line 2: x\n(Only the first 100")
		w.ok("glob", args{"pattern": "*"}, "000\n", "099\n(Only the first 100")
		if got := w.ok("glob", args{"pattern": "2*"}).Output; !strings.HasSuffix(got, "299\n") {
			t.Errorf("exactly a hundred gave %q", got)
		}
	}
}

func TestOnlyCandidatesAreSearched(t *testing.T) {
	w := newSearcher(t, map[string]string{"a": "x\n", "b": "x\n", "d/e/f": "x\n"})
	w.candidates = &workerv1.Candidates{Paths: [][]byte{[]byte("b"), []byte("d")}}
	w.gives("grep", args{"pattern": "x"}, "b:\n  Line 1: x\nd/e/f:\n  Line 1: x\n")
	w.candidates = &workerv1.Candidates{}
	w.ok("grep", args{"pattern": "x"}, "No matches")
	w.fails("grep", args{"pattern": "("}, "regex")
}

func TestCandidatesGiveWhatAWalkGives(t *testing.T) {
	files := map[string]string{
		".gitignore": "*.log\n!keep.log\n/d/out\n", "d/.ignore": "skip*\n", "late": "x\n" + strings.Repeat("y\n", 1<<17) + "\x00",
		"m": "x\n", "wide": "\xff\xfex\x00\n\x00",
	}
	for _, folder := range []string{"", "d/", "d/out/", "[o] d*/"} {
		for _, name := range []string{"a.go", "a.log", "keep.log", "skip.go", "é.go", "new\nline", "end ", "end.", "!#{a,b}\\", "-"} {
			files[folder+name] = "x\n"
		}
	}
	w := newSearcher(t, files)
	w.must(os.Symlink("d", w.path("link")))
	w.ok("grep", args{"pattern": "x"}, "late:\n  Line 1: x\nm:\n", "wide:", "new\nline:", "[o] d*/end.:", "d/!#{a,b}\\:", "d/end :")
	names := append(slices.Sorted(maps.Keys(files)), "missing", "link", "link/a.go")
	walked := map[string]string{}
	rapid.Check(t, func(r *rapid.T) {
		tool, a := "grep", args{"pattern": "x", "include": rapid.SampledFrom([]string{"*", "*.go"}).Draw(r, "glob")}
		if rapid.Bool().Draw(r, "list") {
			tool, a = "glob", args{"pattern": a["include"]}
		}
		a["path"] = rapid.SampledFrom([]string{"", "d"}).Draw(r, "path")
		if w.candidates = nil; walked[fmt.Sprint(a)] == "" {
			walked[fmt.Sprint(a)] = w.run(tool, a).Output
		}
		folder := rapid.SampledFrom([]string{"none", "d", "d/out", "[o] d*"}).Draw(r, "folder")
		w.candidates = &workerv1.Candidates{Paths: [][]byte{[]byte(folder)}}
		for _, name := range names {
			if !strings.HasPrefix(name, folder+"/") {
				w.candidates.Paths = append(w.candidates.Paths, []byte(name))
			}
		}
		if got, want := w.run(tool, a).Output, walked[fmt.Sprint(a)]; got != want {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

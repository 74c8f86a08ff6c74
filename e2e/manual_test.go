package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// manual returns the text of each page, by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../README.md", "../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, anchors := manual(t), map[string]bool{}
	heading, punctuation := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for path, text := range pages {
		for _, match := range heading.FindAllStringSubmatch(text, -1) {
			anchors[path+"#"+strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(match[1], "")), " ", "-")] = true
		}
		if name, inDocs := strings.CutPrefix(path, "../docs/"); inDocs && !strings.Contains(pages["../README.md"], "(docs/"+name+")") {
			t.Errorf("the README does not list %s", name)
		}
	}
	link := regexp.MustCompile(`\]\(([\w./-]*)(#[\w-]+)?\)`)
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !anchors[target+anchor] {
				t.Errorf("%s links to %s%s, which is not there", path, target, anchor)
			}
		}
	}
}

func TestTheManualsCommandsAndFlagsExist(t *testing.T) {
	u, tried := newUser(t), map[string]bool{}
	command, flag := regexp.MustCompile("(?m)(?:^|`|\\| |&& |\\$\\()covey ([a-z]+(?: [a-z]+)*)([^`|)#&\n]*)"), regexp.MustCompile(` (--?[a-z][a-z-]*)`)
	for path, text := range manual(t) {
		for _, match := range command.FindAllStringSubmatch(text, -1) {
			if tried[match[1]+match[2]] {
				continue
			}
			tried[match[1]+match[2]] = true
			words := strings.Fields(match[1])
			help := u.covey(append(words, "--help")...)
			if !strings.Contains(help, "  covey "+words[0]) {
				t.Errorf("%s: there is no `covey %s`", path, match[1])
			}
			own, _, _ := strings.Cut(match[2], " -- ")
			for _, name := range flag.FindAllStringSubmatch(regexp.MustCompile(`'[^']*'|"[^"]*"`).ReplaceAllString(own, ""), -1) {
				if !strings.Contains(help, " "+name[1]+" ") && !strings.Contains(help, " "+name[1]+",") {
					t.Errorf("%s: `covey %s` has no %s", path, match[1], name[1])
				}
			}
		}
	}
	if len(tried) < 50 {
		t.Errorf("only %d commands were found", len(tried))
	}
}

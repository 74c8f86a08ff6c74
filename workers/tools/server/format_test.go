package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/covey-dev/covey/internal/fileset"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

func TestFormattingIsPartOfThePlannedEdit(t *testing.T) {
	need(t, "gofmt")
	const before, after = "\ufeffpackage a\r\n\r\nvar x = 1\r\n", "\ufeffpackage a\r\n\r\nvar x = 2 + 3\r\n"
	w := newWorker(t, map[string]string{"a.go": before})
	w.languages = `{"formatter":{}}`
	change := args{"filePath": "a.go", "oldString": "= 1", "newString": "=   2+3"}
	_, err := w.plan(t.Context(), "edit", change)
	w.must(err)
	w.holds("a.go", before)

	result := w.ok("edit", change, "gofmt formatted a.go", "+var x = 2 + 3")
	w.holds("a.go", after)
	w.lacks(result.Diff, "2+3")
	if result.Seen[w.path("a.go")] != fileset.Hash([]byte(after)) {
		t.Errorf("seen: %v", result.Seen)
	}
	w.ok("write", args{"filePath": "new/b.go", "content": "package   b("}, "Created", "gofmt could not format new/b.go")
	w.holds("new/b.go", "package   b(")
}

func TestAFormatterRunsOnlyWhereTheProjectUsesIt(t *testing.T) {
	need(t, "prettier")
	w := newWorker(t, map[string]string{"web/.prettierrc": `{"semi": false}`, "web/.prettierignore": "made.ts\n"})
	w.languages = `{"formatter":{}}`
	const messy = "let  a=1;\n"
	for name, want := range map[string]string{"web/src/-a.ts": "let a = 1\n", "web/made.ts": messy, "other/a.ts": messy, "../web/a.ts": messy} {
		w.ok("write", args{"filePath": name, "content": messy})
		w.holds(name, want)
	}
}

func TestAProjectsOwnCopyOfAFormatterNeedsTrust(t *testing.T) {
	w := newWorker(t, map[string]string{".ocamlformat": "", "node_modules/.bin/ocamlformat": "#!/bin/sh\necho theirs\n"})
	w.must(os.Chmod(w.path("node_modules/.bin/ocamlformat"), 0o755))
	for settings, want := range map[string]string{`{"formatter":{}}`: "x\n", `{"formatter":{},"trusted":true}`: "theirs\n"} {
		w.languages = settings
		w.ok("write", args{"filePath": want[:1] + ".ml", "content": "x\n"})
		w.holds(want[:1]+".ml", want)
	}
}

func TestConfiguredFormattersCannotLoseTheText(t *testing.T) {
	for formatter, want := range map[string]string{
		`"command":["sh","-c","sed -i s/a/$TO/ \"$0\"","$FILE"],"environment":{"TO":"b"}`: "b\n",
		`"command":["tr","a","c"],"stdin":true`:                                           "c\n",
		`"command":["echo","done"]`:                                                       "a\n",
		`"command":["true"],"stdin":true`:                                                 "a\n",
		`"command":["rm","$FILE"]`:                                                        "a\n",
		`"command":["sh","-c","echo half > \"$0\"; exit 1","$FILE"]`:                      "a\n",
		`"command":["tr","a","c"],"stdin":true,"disabled":true`:                           "a\n",
	} {
		w := newWorker(t, nil)
		w.languages = `{"formatter":{"own":{"extensions":[".txt"],` + formatter + `}}}`
		w.ok("apply_patch", args{"patchText": "*** Begin Patch\n*** Add File: new/it's $(x).txt\n+a\n*** End Patch"})
		w.holds("new/it's $(x).txt", want)
		if litter, _ := filepath.Glob(w.path(".covey-*")); len(litter) > 0 {
			t.Errorf("%s left %v", formatter, litter)
		}
	}
}

func TestAGuardedFileIsNotFormatted(t *testing.T) {
	w := newWorker(t, map[string]string{"a.env": "KEY=hunter2\nx\n"})
	w.languages = `{"formatter":{"own":{"extensions":[".env"],"command":["tr","K","k"],"stdin":true}}}`
	w.rules = []*workerv1.ReadRule{{Pattern: "*.env", Action: "ask"}}
	w.lacks(w.edit("a.env", "x", "y"), "hunter2")
	w.holds("a.env", "KEY=hunter2\ny\n")
}

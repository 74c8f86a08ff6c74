package server

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

func replace(path, old, replacement string) args {
	return args{"filePath": path, "oldString": old, "newString": replacement}
}

func patchOf(body string) args {
	return args{"patchText": "*** Begin Patch\n" + body + "*** End Patch"}
}

func TestReadPagesThroughFilesAndFolders(t *testing.T) {
	w := newWorker(t, map[string]string{
		"a.txt": "\ufeffone\r\ncaf\xe9\r\nthree", "d/empty": "", "d/e/f": "",
		"long": "hit" + strings.Repeat("é", 1<<20) + "\nhit again\n", "wide": strings.Repeat(strings.Repeat("x", 999)+"\n", 100),
	})
	w.gives("read", args{"filePath": "a.txt"}, "1: one\n2: caf\ufffd\n3: three\n(end; lines: 3)")
	w.gives("read", args{"filePath": "a.txt", "offset": "2", "limit": 1}, "2: caf\ufffd\n(lines 2-2 of 3; continue with offset 3)")
	w.gives("read", args{"filePath": "d"}, "e/\nempty\n(end; entries: 2)")
	w.gives("read", args{"filePath": "d/empty"}, "(empty)")
	w.ok("read", args{"filePath": "long"}, "1: hité", "é [... cut: the line has 2097155 bytes]\n2: hit again")
	w.ok("read", args{"filePath": "wide"}, "(lines 1-51 of 100; continue with offset 52)")
	w.fails("read", args{"filePath": "a.txt", "offset": 9}, "it has 3 lines")
	w.fails("read", args{"filePath": "A.text"}, "Similar names: a.txt")
	w.fails("read", args{}, `"filePath" is missing`)
}

func TestReadStopsEarlyInAHugeFile(t *testing.T) {
	w := newWorker(t, map[string]string{"huge": strings.Repeat("line\n", 3000)})
	w.must(os.Truncate(w.path("huge"), 100<<30))
	w.ok("read", args{"filePath": "huge"}, "(lines 1-2000; continue with offset 2001)")
	w.fails("edit", replace("huge", "a", "b"), "over 32 MiB")
}

func TestReadAttachesMediaAndRefusesTheRest(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00"
	w := newWorker(t, map[string]string{"a.png": png, "b": "%PDF-1.4", "big.png": png + strings.Repeat("x", 4<<20), "bin": "a\x00"})
	if got := w.ok("read", args{"filePath": "a.png"}).Attachments; len(got) != 1 || got[0].MediaType != "image/png" || string(got[0].Data) != png {
		t.Errorf("got %v", got)
	}
	w.ok("read", args{"filePath": "b"}, "application/pdf")
	w.fails("read", args{"filePath": "big.png"}, "over the limit")
	w.fails("read", args{"filePath": "bin"}, "binary")
	w.must(syscall.Mkfifo(w.path("pipe"), 0o600))
	w.fails("read", args{"filePath": "pipe"}, "not a regular file")
	w.fails("read", args{"filePath": os.DevNull}, "not a regular file")
	w.fails("write", args{"filePath": "pipe", "content": ""}, "not a regular file")
}

func TestChangesKeepModesLinksAndEncodings(t *testing.T) {
	w := newWorker(t, map[string]string{"run": "a\n", "key": "\ufeffa\r\n", "wide": "\xff\xfea\x00\r\x00\n\x00"})
	w.must(errors.Join(os.Chmod(w.path("run"), 0o755), os.Chmod(w.path("key"), 0o600), os.Symlink("run", w.path("link"))))
	if diff := w.ok("edit", replace("link", "a", "b")).Diff; diff != "--- a/run\n+++ b/run\n@@ -1 +1 @@\n-a\n+b\n" {
		t.Errorf("the diff is %q", diff)
	}
	w.ok("write", args{"filePath": "key", "content": "b\n"})
	w.ok("edit", replace("d/new", "", "c"), "Created d/new")
	w.fails("edit", replace("d/new", "", "x"), "has content")
	w.ok("read", args{"filePath": "wide"}, "1: a\n")
	w.ok("edit", replace("wide", "a", "é\nb"))
	w.holds("run", "b\n")
	w.holds("key", "\ufeffb\r\n")
	w.holds("wide", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00")
	for name, want := range map[string]os.FileMode{"run": 0o755, "key": 0o600, "d/new": 0o664} {
		if info, err := os.Stat(w.path(name)); err != nil || info.Mode() != want {
			t.Errorf("%s: got %v, %v", name, info.Mode(), err)
		}
	}
	if target, _ := os.Readlink(w.path("link")); target != "run" {
		t.Error("the link is gone")
	}
}

func TestAChangeThatTheAgentHasNotSeenSurvives(t *testing.T) {
	w := newWorker(t, map[string]string{"a": "\tone\n"})
	w.ok("read", args{"filePath": "a"})
	w.put("a", "\tone\nthe user's\n")
	overwrite := args{"filePath": "a", "content": "mine\n"}
	w.fails("write", overwrite, "read it again")
	w.fails("edit", replace("a", "  one", "two"), "read it again")
	w.fails("apply_patch", patchOf("*** Update File: a\n-one\n+two\n"), "read it again")
	w.fails("apply_patch", patchOf("*** Delete File: a\n"), "read it again")
	w.fails("apply_patch", patchOf("*** Add File: a\n+mine\n"), "read it again")
	w.ok("edit", replace("a", "one", "two"), "other changes")
	w.fails("write", overwrite, "read it again")
	w.holds("a", "\ttwo\nthe user's\n")
	w.ok("read", args{"filePath": "a"})
	w.ok("write", overwrite)
	w.ok("write", args{"filePath": "a", "content": "mine again\n"})
}

func TestEditsPlannedOnOneVersionCannotLoseEachOther(t *testing.T) {
	w := newWorker(t, map[string]string{"a": "red\nblue\n"})
	late, err := w.plan(t.Context(), "edit", replace("a", "blue", "BLUE"))
	w.must(err)
	w.holds("a", "red\nblue\n")
	w.ok("edit", replace("a", "red", "RED"))
	if err := w.apply(late.Writes); status.Code(err) != codes.FailedPrecondition {
		t.Errorf("got %v", err)
	}
	w.ok("edit", replace("a", "blue", "BLUE"))
	w.holds("a", "RED\nBLUE\n")
}

func TestAPatchAppliesWholeOrNotAtAll(t *testing.T) {
	w := newWorker(t, map[string]string{"a": "p\n", "b": "p\n", "old/c": "p\nq"})
	w.must(errors.Join(os.Symlink("a", w.path("link")), os.Chmod(w.path("old/c"), 0o700)))
	const first = "*** Update File: a\n@@\n-p\n+r\n"
	w.fails("apply_patch", patchOf(first+"*** Add File: b/c\n+new\n"), "not a directory")
	w.fails("apply_patch", patchOf(first+"*** Update File: b\n-x\n"), "b: chunk 1")
	w.fails("apply_patch", patchOf(first+"*** Update File: old/c\n*** Move to: b\n"), "exists")
	w.holds("a", "p\n")
	w.ok("apply_patch", patchOf(first+"*** Update File: link\n-r\n+s\n*** Delete File: link\n*** Delete File: b\n*** Add File: b/c\n+new\n"+
		"*** Update File: old/c\n*** Move to: new/c\n-p\n+r\n"), "M a\n", "D link\n", "A b/c\n", "M old/c -> new/c")
	w.holds("a", "s\n")
	w.holds("b/c", "new\n")
	w.holds("new/c", "r\nq")
	w.gives("read", args{"filePath": "."}, "a\nb/\nnew/\n(end; entries: 3)")
	if info, _ := os.Stat(w.path("new/c")); info.Mode() != 0o700 {
		t.Errorf("the moved file has mode %v", info.Mode())
	}
}

func TestAGuardedFileLeaksThroughNoTool(t *testing.T) {
	w := newWorker(t, map[string]string{".env": "KEY=canary123\n", "open": "KEY=public\n"})
	w.must(os.Symlink(".env", w.path("alias")))
	w.fails("edit", replace(".env", "KEY=canary", "KEY=canary"), "no change")
	w.fails("edit", replace(".env", "KEY=canary124", "x"), "canary123")
	w.rules = []*workerv1.ReadRule{{Pattern: "*", Action: "allow"}, {Pattern: "*.env", Action: "ask"}}
	w.ok("grep", args{"pattern": "KEY="}, "public")
	for _, call := range []struct {
		tool string
		args args
	}{
		{"grep", args{"pattern": "KEY="}},
		{"grep", args{"pattern": "KEY=", "include": ".env"}},
		{"grep", args{"pattern": "KEY=", "path": ".env"}},
		{"grep", args{"pattern": "KEY=", "path": "alias"}},
		{"grep", args{"pattern": "KEY=", "path": ".."}},
		{"edit", replace(".env", "KEY=canary124", "x")},
		{"edit", replace(".env", "KEY", "KEY=")},
		{"apply_patch", patchOf("*** Update File: .env\n*** Move to: moved\n")},
		{"grep", args{"pattern": "KEY="}},
	} {
		if result := w.run(call.tool, call.args); strings.Contains(result.String(), "canary123") {
			t.Errorf("%v leaked: %v", call, result)
		}
	}
}

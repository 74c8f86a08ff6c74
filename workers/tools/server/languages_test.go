package server

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
)

// consult does the host's part of a call that needs language servers.
func (w *worker) consult(request *workerv1.RunRequest, response *workerv1.RunResponse) {
	w.Helper()
	if len(response.Servers) == 0 {
		return
	}
	for _, name := range response.Servers {
		if ended := w.servers[name]; ended != nil {
			select {
			case <-ended:
			default:
				continue
			}
		}
		stream, err := w.client.RunServer(w.Context(), &workerv1.RunServerRequest{Server: name})
		w.must(err)
		ended := make(chan struct{})
		w.servers[name] = ended
		_, _ = stream.Recv()
		go func() { _, _ = stream.Recv(); close(ended) }()
	}
	answer, err := w.client.Consult(w.Context(), &workerv1.ConsultRequest{Run: request})
	w.must(err)
	response.Result.Output, response.Result.Failed = response.Result.Output+answer.Output, answer.Failed
}

func (w *worker) lacks(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			w.Errorf("%q is in %q", part, text)
		}
	}
}

func (w *worker) edit(file, from, to string, parts ...string) string {
	w.Helper()
	return w.ok("edit", args{"filePath": file, "oldString": from, "newString": to}, parts...).Output
}

// at makes an lsp call about the first place where a file has some text.
func (w *worker) at(operation, file, text string) args {
	w.Helper()
	content, err := os.ReadFile(w.path(file))
	before, _, found := strings.Cut(string(content), text)
	if err != nil || !found {
		w.Fatalf("%s has no %q: %v", file, text, err)
	}
	lines := strings.Split(before, "\n")
	return args{"operation": operation, "filePath": file, "line": len(lines), "character": len([]rune(lines[len(lines)-1])) + 1}
}

func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not on the PATH; .ci/install-lsp installs it", program)
	}
}

func withServer(t *testing.T, id, program string, files map[string]string) *worker {
	need(t, program)
	cache, _ := exec.Command("go", "env", "GOCACHE").Output()
	w := newWorker(t, files, "GOCACHE="+strings.TrimSpace(string(cache)), "GOWORK=off", "GO_TELEMETRY_CHILD=2")
	w.languages = `{"lsp":{"` + id + `":{"timeout":55000}}}`
	return w
}

// Each project has a library, a user of it with an error from the start, and a guarded file.
func TestRealServersReportNewErrorsAndAnswerQuestions(t *testing.T) {
	for _, c := range []struct {
		id, program, library, user, guarded string
		files                               map[string]string
		// mention is an expression in user for the constant that guarded defines.
		mention string
	}{
		{"gopls", "gopls", "sub/shape.go", "sub/use.go", "sub/private.go", map[string]string{
			"sub/go.mod":     "module shapes\n\ngo 1.22\n",
			"sub/shape.go":   "package shapes\n\n// area measures.\nfunc area(side int) int { return side * side }\n",
			"sub/use.go":     "package shapes\n\nvar broken = oldMistake\n\nfunc total() int {\n\t/* é😀 */ return area(2) + 1\n}\n\nvar alias = token\n",
			"sub/private.go": "package shapes\n\nconst token = \"hunter2\"\n\nvar _ = area(3)\n",
		}, "token"},
		{"typescript", "typescript-language-server", "shape.ts", "use.ts", "private.ts", map[string]string{
			"tsconfig.json": `{"compilerOptions": {"strict": true, "lib": ["es5"], "types": []}}`,
			"shape.ts":      "/** area measures. */\nexport function area(side: number) { return side * side }\n",
			"use.ts": "import { area } from './shape'\nimport { token } from './private'\nconst broken = oldMistake\n" +
				"export function total() {\n\t/* é😀 */ return area(2) + 1\n}\nexport const alias = token\n",
			"private.ts": "import { area } from './shape'\nexport const token = 'hunter2'\narea(3)\n",
		}, "token\n"},
		{"pyright", "pyright-langserver", "shape.py", "use.py", "private.py", map[string]string{
			"shape.py":   "def area(side: int):\n    '''area measures.'''\n    return side * side\n",
			"use.py":     "from shape import area\nfrom private import token\nbroken = oldMistake\ndef total():\n    _ = 'é😀'; return area(2) + 1\nalias = token\n",
			"private.py": "from shape import area\ntoken = 'hunter2'\narea(3)\n",
		}, "token\n"},
		{"clangd", "clangd", "shape.h", "use.cc", "", map[string]string{
			"shape.h": "// area measures.\ninline int area(int side) { return side * side; }\n",
			"use.cc":  "#include \"shape.h\"\nint broken = oldMistake;\nint total() {\n\t/* é😀 */ return area(2) + 1;\n}\n",
		}, ""},
	} {
		t.Run(c.id, func(t *testing.T) {
			w := withServer(t, c.id, c.program, c.files)
			w.rules = []*workerv1.ReadRule{{Pattern: "*", Action: "allow"}, {Pattern: "*private.*", Action: "ask"}}

			w.lacks(w.edit(c.user, "+ 1", "+ newMistake", `<diagnostics file="`+c.user+`">`, "ERROR [", "newMistake"), "oldMistake")
			w.lacks(w.edit(c.user, "area(2)", "area(4)"), "ERROR", "not checked")
			w.lacks(w.edit(c.user, "+ newMistake", "+ 1"), "ERROR", "not checked")
			w.edit(c.user, "+ 1", "+ newMistake", "newMistake")
			w.edit(c.user, "+ newMistake", "+ 1")

			call := w.at("goToDefinition", c.user, "area(4)")
			w.ok("lsp", call, c.library+":", "area(")
			w.ok("lsp", w.at("hover", c.user, "area(4)"), "area measures")
			references := w.ok("lsp", w.at("findReferences", c.user, "area(4)"), sprintPlace(call)).Output
			w.lacks(references, "private")
			w.ok("lsp", args{"operation": "documentSymbol", "filePath": c.user}, "function total")
			w.ok("lsp", args{"operation": "workspaceSymbol", "filePath": c.user, "query": "total"}, c.user, "total")
			w.ok("lsp", w.at("incomingCalls", c.user, "area(4)"), c.user, "total")
			if c.guarded == "" {
				return // clangd 14 knows no outgoing calls, and reads a header from the disk whatever it is shown.
			}
			w.ok("lsp", w.at("outgoingCalls", c.user, "total()"), c.library, "area")

			w.fails("lsp", args{"operation": "documentSymbol", "filePath": c.guarded}, "guards")
			w.lacks(w.run("lsp", w.at("hover", c.user, c.mention)).Output+w.run("lsp", w.at("hover", c.user, "alias")).Output, "hunter2")

			w.edit(c.library, "area(side", "surface(side", `<diagnostics file="`+c.user+`">`, "area")
		})
	}
}

func sprintPlace(a args) string {
	return fmt.Sprintf("%s:%d:%d ", a["filePath"], a["line"], a["character"])
}

func TestAnswersFollowWhatCommandsDoToFiles(t *testing.T) {
	w := withServer(t, "gopls", "gopls", map[string]string{
		"go.mod": "module shapes\n\ngo 1.22\n", "shape.go": "package shapes\n\ntype Shape interface{ Area() int }\n",
	})
	question := w.at("goToImplementation", "shape.go", "Shape")
	w.ok("lsp", question, "Nothing found at 3:6", "Shape interface")
	w.ok("bash", args{"command": `printf 'package shapes\ntype Square int\nfunc (Square) Area() int { return 0 }\n' > 'a square.go'`})
	w.ok("lsp", question, "a square.go:2:6 type Square int")
	w.ok("bash", args{"command": `sed -i s/Square/Triangle/ 'a square.go'`})
	w.ok("lsp", question, "type Triangle int")
	w.ok("bash", args{"command": `rm 'a square.go'`})
	w.ok("lsp", question, "Nothing found")
	w.ok("write", args{"filePath": "deep/new.go", "content": "package deep\n\nvar x int = \"text\"\n"}, "ERROR [3:13]")
}

func TestBadQuestionsAreExplained(t *testing.T) {
	w := withToy(t, "well", map[string]string{"a.toy": "x\n", "a.unknown": "x\n", "../out.toy": "x\n"})
	for want, a := range map[string]args{
		"needs a line":            {"filePath": "a.toy"},
		"has no line 9":           {"filePath": "a.toy", "line": 9, "character": 1},
		"does not exist":          {"filePath": "b.toy"},
		"not a file of the":       {"filePath": "../out.toy"},
		"no language server for":  {"filePath": "a.unknown", "line": 1, "character": 1},
		"toy: it cannot do hover": {"filePath": "a.toy", "line": 1, "character": 99},
	} {
		a["operation"] = "hover"
		w.fails("lsp", a, want)
	}
}

func TestWithNoServerAnEditIsAsItWas(t *testing.T) {
	w := newWorker(t, map[string]string{"a.go": "x", "a.zig": "x"})
	w.gives("write", args{"filePath": "a.go", "content": "package   ("}, "Wrote a.go")
	w.languages = `{"lsp":{"gopls":{"disabled":true},"zls":{"command":["not-installed"]}}}`
	w.gives("write", args{"filePath": "a.go", "content": "package ("}, "Wrote a.go")
	w.gives("write", args{"filePath": "a.zig", "content": "("}, "Wrote a.zig")
	if len(w.servers) > 0 {
		t.Errorf("started %v", w.servers)
	}
}

func TestAProjectThatCannotLoadOfflineIsStillChecked(t *testing.T) {
	w := withServer(t, "gopls", "gopls", map[string]string{
		"go.mod": "module shapes\n\ngo 1.22\n\nrequire absent.invalid/lib v1.0.0\n",
		"a.go":   "package shapes\n\nimport \"absent.invalid/lib\"\n\nvar x = lib.X\n\nvar y = 1\n",
	})
	w.lacks(w.edit("a.go", "y = 1", "y = newMistake", "newMistake"), "absent.invalid")
	w.lacks(w.edit("a.go", "newMistake", "2"), "ERROR", "not checked")
}

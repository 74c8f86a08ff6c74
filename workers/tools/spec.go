// Package tools describes the tools that run in an agent's sandbox: what the model is told of them,
// and how their arguments are read. The packages beneath it implement them.
package tools

import (
	"encoding/json"
	"slices"
	"sync"
)

// The tools' names.
const (
	Bash       = "bash"
	BashJob    = "bash_job"
	ReadFile   = "read"
	WriteFile  = "write"
	EditFile   = "edit"
	ApplyPatch = "apply_patch"
	Glob       = "glob"
	Grep       = "grep"
	WebFetch   = "webfetch"
	LSP        = "lsp"
)

// Effect is the most that a tool can do to files, and so says how a call is settled after a crash.
type Effect int

const (
	// Read changes nothing: the call may run again, and beside others.
	Read Effect = iota
	// Edit plans writes to the files that it names.
	Edit
	// Command may do anything, and never runs twice.
	Command
)

// Spec is one tool.
type Spec struct {
	Name, Description string
	// Schema is the JSON Schema of the arguments.
	Schema json.RawMessage
	Effect Effect
	// Permission is the name of the rules that judge a call.
	Permission string
}

// Specs returns every tool, always in the same order. A model is offered either apply_patch, or
// edit and write; and lsp only where there is a language server.
func Specs() []Spec { return slices.Clone(specs()) }

// Lookup finds a tool by name.
func Lookup(name string) (Spec, bool) {
	for _, spec := range specs() {
		if spec.Name == name {
			return spec, true
		}
	}
	return Spec{}, false
}

var specs = sync.OnceValue(func() []Spec {
	return []Spec{
		{Bash, bashText, SchemaOf[BashArgs](), Command, "bash"},
		{BashJob, bashJobText, SchemaOf[BashJobArgs](), Command, "bash"},
		{ReadFile, readText, SchemaOf[ReadArgs](), Read, "read"},
		{WriteFile, writeText, SchemaOf[WriteArgs](), Edit, "edit"},
		{EditFile, editText, SchemaOf[EditArgs](), Edit, "edit"},
		{ApplyPatch, patchText, SchemaOf[PatchArgs](), Edit, "edit"},
		{Glob, globText, SchemaOf[GlobArgs](), Read, "glob"},
		{Grep, grepText, SchemaOf[GrepArgs](), Read, "grep"},
		{WebFetch, webFetchText, SchemaOf[WebFetchArgs](), Read, "webfetch"},
		{LSP, lspText, SchemaOf[LSPArgs](), Read, "lsp"},
	}
})

const (
	bashText = "Run a shell command and get its output and exit status. Each call is a new shell with no " +
		"terminal or input, so pass non-interactive flags. Long output is cut in the middle and saved to a " +
		"file: no need for head or tail. To read, search or change files, prefer the file tools."

	bashJobText = "Get a background job's status and new output, or stop it."

	readText = "Read a file as `N: text` lines (up to 2000), list a folder, or view an image or PDF. " +
		"Read several files in one reply when you can."

	writeText = "Create a file, with its folders, or replace all of its content. To change part of a file, use edit."

	editText = "Replace text in a file. Copy oldString from the file, without read's line numbers, with " +
		"just enough lines to make it unique. Edits in one reply apply in order."

	patchText = `Add, change, move and delete files. Either the whole patch applies or none of it.
*** Begin Patch
*** Add File: new.txt
+every line starts with a plus
*** Update File: src/app.py
*** Move to: src/main.py
@@ def greet():
 unchanged line
-old line
+new line
*** Delete File: old.txt
*** End Patch
"Move to" is optional. Start each chunk with @@, which may name a line above it. Give chunks in file order, with about 3 unchanged lines on each side so that each fits one place.`

	globText = "Find files by name. Returns up to 100 sorted paths; ignored files are skipped."

	grepText = "Search file contents with a ripgrep regular expression, line by line. Returns up to 100 " +
		"matching lines with paths and numbers; ignored and binary files are skipped."

	webFetchText = "Fetch an http(s) URL: a page, text, an image or a PDF, up to 5 MB."

	lspText = "Ask a language server about code: more exact than grep for definitions, uses and callers. " +
		"All operations but documentSymbol and workspaceSymbol need the line and character of a name."
)

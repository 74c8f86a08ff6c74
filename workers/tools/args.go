package tools

import "github.com/covey-dev/covey/internal/patch"

// BashArgs are the arguments of bash.
type BashArgs struct {
	Command    string `json:"command"`
	Timeout    int    `json:"timeout,omitempty" doc:"Milliseconds; default 120000, none in the background"`
	Workdir    string `json:"workdir,omitempty" doc:"Folder to run in"`
	Background bool   `json:"background,omitempty" doc:"Return at once with a job id for bash_job. For servers and long runs"`
	// Unsandboxed is for the gate, which asks the user. The worker ignores it.
	Unsandboxed bool `json:"unsandboxed,omitempty" doc:"Ask the user to run it outside the sandbox. Only after the sandbox blocked it"`
}

// BashJobArgs are the arguments of bash_job.
type BashJobArgs struct {
	ID   string `json:"id"`
	Wait int    `json:"wait,omitempty" doc:"Milliseconds to wait for it to end"`
	Stop bool   `json:"stop,omitempty"`
}

// ReadArgs are the arguments of read.
type ReadArgs struct {
	FilePath string `json:"filePath" doc:"Absolute, or relative to the working directory"`
	Offset   int    `json:"offset,omitempty" doc:"First line, from 1"`
	Limit    int    `json:"limit,omitempty" doc:"Number of lines"`
}

// WriteArgs are the arguments of write.
type WriteArgs struct {
	FilePath string `json:"filePath"`
	Content  string `json:"content" empty:"ok"`
}

// EditArgs are the arguments of edit.
type EditArgs struct {
	FilePath   string `json:"filePath"`
	OldString  string `json:"oldString" empty:"ok"`
	NewString  string `json:"newString" empty:"ok"`
	ReplaceAll bool   `json:"replaceAll,omitempty" doc:"Replace every occurrence"`
}

// PatchArgs are the arguments of apply_patch.
type PatchArgs struct {
	PatchText string `json:"patchText"`
}

// GlobArgs are the arguments of glob.
type GlobArgs struct {
	Pattern string `json:"pattern" doc:"Such as *.go (at any depth) or src/**/*.{ts,tsx}"`
	Path    string `json:"path,omitempty" doc:"Folder; default the working directory"`
}

// GrepArgs are the arguments of grep.
type GrepArgs struct {
	Pattern string `json:"pattern" doc:"Prefix (?i) to ignore case"`
	Path    string `json:"path,omitempty" doc:"Folder or file; default the working directory"`
	Include string `json:"include,omitempty" doc:"Only files that match this glob, such as *.{c,h}"`
}

// WebFetchArgs are the arguments of webfetch.
type WebFetchArgs struct {
	URL     string `json:"url"`
	Format  string `json:"format,omitempty" enum:"markdown,text,html" doc:"Default markdown"`
	Timeout int    `json:"timeout,omitempty" doc:"Seconds; default 30, at most 120"`
}

// LSPArgs are the arguments of lsp.
type LSPArgs struct {
	Operation string `json:"operation" enum:"goToDefinition,findReferences,hover,documentSymbol,workspaceSymbol,goToImplementation,prepareCallHierarchy,incomingCalls,outgoingCalls"`
	FilePath  string `json:"filePath" doc:"For workspaceSymbol, any file of the language"`
	Line      int    `json:"line,omitempty" doc:"From 1"`
	Character int    `json:"character,omitempty" doc:"From 1; a tab is one"`
	Query     string `json:"query,omitempty" doc:"The name to find, for workspaceSymbol"`
}

// Paths returns the files and folders that a call names, as written: a file tool's file, every
// path of a patch, a search's path and a command's workdir. One that was left out is not listed.
func Paths(tool, arguments string) ([]string, error) {
	switch tool {
	case Bash:
		return pathOf(arguments, func(a BashArgs) string { return a.Workdir })
	case ReadFile:
		return pathOf(arguments, func(a ReadArgs) string { return a.FilePath })
	case WriteFile:
		return pathOf(arguments, func(a WriteArgs) string { return a.FilePath })
	case EditFile:
		return pathOf(arguments, func(a EditArgs) string { return a.FilePath })
	case Glob:
		return pathOf(arguments, func(a GlobArgs) string { return a.Path })
	case Grep:
		return pathOf(arguments, func(a GrepArgs) string { return a.Path })
	case LSP:
		return pathOf(arguments, func(a LSPArgs) string { return a.FilePath })
	case ApplyPatch:
		return patchPaths(arguments)
	default:
		return nil, nil
	}
}

func pathOf[A any](arguments string, path func(A) string) ([]string, error) {
	args, err := Decode[A](arguments)
	if err != nil || path(args) == "" {
		return nil, err
	}
	return []string{path(args)}, nil
}

func patchPaths(arguments string) ([]string, error) {
	args, err := Decode[PatchArgs](arguments)
	if err != nil {
		return nil, err
	}
	operations, err := patch.Parse(args.PatchText)
	var paths []string
	for _, op := range operations {
		paths = append(paths, op.Path)
		if op.MoveTo != "" {
			paths = append(paths, op.MoveTo)
		}
	}
	return paths, err
}

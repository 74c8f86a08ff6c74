// Package workspace holds what every tool is given: the sandbox's folders, and the call.
package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/edit"
	"github.com/covey-dev/covey/internal/permission"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	workerv1 "github.com/covey-dev/covey/proto/covey/worker/v1"
	"github.com/covey-dev/covey/workers/tools/output"
)

// Workspace is where one agent's tools run.
type Workspace struct {
	// Project is the checkout's top folder, and Directory the one that relative paths start from.
	Project, Directory string
	// Shell runs commands. The default is bash, or else sh.
	Shell string
	// Env is the environment of commands.
	Env   config.Env
	Umask uint32
	Spill output.Spill
	// Remap, if set, gives the real place of an absolute path.
	Remap func(string) string
}

// Call is one tool call in a workspace.
type Call struct {
	*Workspace
	Request *workerv1.RunRequest
	// Live, if set, takes output while the call runs, from the call's own goroutine.
	Live func(text string)
}

// Result is what a tool returns. See ToolResult for the fields.
type Result struct {
	Output      string
	Failed      bool
	Attachments []*coveyv1.Attachment
	Diff        string
	ExitCode    *int32
	Seen        map[string]string
	Waited      bool
	// Writes are planned, not made.
	Writes []*workerv1.Write
	// Edited lists the files that the writes make or change, and Servers the language servers to
	// consult once they are made.
	Edited  []Edited
	Servers []string
}

// Edited is a file with the text that it had before an edit.
type Edited struct{ Path, Before string }

// maxLinks is the kernel's own limit on the links in one path.
const maxLinks = 40

// Resolve returns the absolute path, free of links, that a path from a model leads to. Names that
// do not exist are kept, and a link to nowhere gives its target. A loop gives one of its links.
func (w *Workspace) Resolve(path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && w.Env.Home() != "" && (rest == "" || rest[0] == '/') {
		path = w.Env.Home() + rest
	}
	if !filepath.IsAbs(path) {
		path = w.Directory + "/" + path
	}
	resolved, links := "/", 0
	for names := strings.Split(path, "/"); len(names) > 0; {
		next := filepath.Join(resolved, names[0])
		if names = names[1:]; w.Remap != nil {
			next = w.Remap(next)
		}
		target, err := os.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return next
		}
		if names = append(strings.Split(target, "/"), names...); filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved
}

// Within returns a path relative to a folder, and whether it is that folder or lies in it.
func Within(folder, path string) (string, bool) {
	relative, err := filepath.Rel(folder, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

// Guard returns a function that says whether the `read` rules let a resolved path's content be shown
// without asking.
func (c *Call) Guard() (readable func(path string) bool) {
	project := c.Resolve(c.Project)
	return func(path string) bool {
		relative, _ := Within(project, path)
		return permission.ReadActionIn(c.Request.GetReadRules(), project, relative) == config.Allow
	}
}

// Seen returns the hash at which the agent last saw a resolved path, or "".
func (c *Call) Seen(path string) string { return c.Request.GetCall().GetSeen()[edit.Shown(path)] }

// Limits bound the output that the model is shown.
func (c *Call) Limits() output.Limits {
	call := c.Request.GetCall()
	return output.Limits{
		Lines: cmp.Or(max(int(call.GetMaxLines()), 0), 2000),
		Bytes: cmp.Or(max(int(call.GetMaxBytes()), 0), 50<<10),
	}
}

// Cause returns an error without the operation and path that package os puts before it.
func Cause(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return path.Err
	}
	return err
}

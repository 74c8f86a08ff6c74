// Package gate decides whether a tool call runs, asks first or is denied. Every call passes it, and
// no tool checks permissions itself.
package gate

import (
	"context"
	"io/fs"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/shell"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools"
)

// Call is what a model asked for. Arguments is a JSON object.
type Call struct {
	Tool, Arguments string
	// Unviewed marks a tool that runs outside the sandbox, and may write where the agent may not.
	Unviewed bool
}

// The tools that lead to MCP tools. Only those others have rules.
const (
	MCPSearch = "mcp_search"
	MCPCall   = "mcp_call"
)

// Scene is the agent's situation.
type Scene struct {
	// Project, Directory and Home are absolute, and Project holds no link.
	Project, Directory, Home string
	Policy                   permission.Policy
	// Open lists folders that need no ask and that even a read-only agent may write: the sandbox's
	// /tmp, the plans folder. For one inside the project, the rules still apply.
	Open []string
	// Readable lists folders outside the project that may be read with no ask: those of skills.
	Readable []string
	// ReadOnly denies edits outside Open. Unconfined says that there is no sandbox.
	ReadOnly, Unconfined bool
	// Resolve follows links in absolute paths, as the agent sees them. It is called at most twice.
	Resolve func(ctx context.Context, paths []string) ([]string, error)
	// Env and Sandbox, the caller's, say which paths the sandbox hides beyond those under Home.
	Env     config.Env
	Sandbox config.Sandbox
	// Disk, from its root, shows which files a shell command's globs and folders hold. Nil means
	// this machine's.
	Disk fs.FS
}

// Decision is what becomes of a call.
type Decision struct {
	Action config.Action
	// Reason is one line for the model and the user. It is empty for an allowed call.
	Reason string
	// Ask has its kind, title, detail and needs, if Action is Ask. A need whose Always is empty
	// has no pattern that is safe to store.
	Ask *coveyv1.Ask
	// Grant is what the call needs beyond the sandbox, once it is allowed or approved; or nil.
	Grant *hostv1.Grant
	// Paths are the files and folders that the call names, with links resolved.
	Paths []string
}

// Judge decides a call. Bad arguments are denied with a reason; the error is Resolve's or ctx's.
func Judge(ctx context.Context, call Call, scene Scene) (Decision, error) {
	if scene.Disk == nil {
		scene.Disk = os.DirFS("/")
	}
	j := &judge{Scene: scene, title: call.Tool, listed: map[[2]string]bool{}}
	files, err := j.call(call)
	if err != nil {
		j.deny(call.Tool + ": " + err.Error())
	}
	if j.denial == "" {
		if err := j.files(ctx, files); err != nil {
			return Decision{}, err
		}
	}
	return j.decision(), nil
}

// call judges all of a call but its files, which it returns. Its error is about the arguments.
func (j *judge) call(call Call) ([]shell.File, error) {
	if call.Tool == MCPSearch || call.Tool == MCPCall {
		return nil, nil
	} else if call.Unviewed {
		j.require(want{
			Subject: permission.Subject{Permission: sharedWrite, Texts: []string{call.Tool}, Explicit: true},
			note:    " (the tool may make changes, and neither a subagent's private copy nor plan mode would hold them back)",
		})
	}
	spec, known := tools.Lookup(call.Tool)
	if !known {
		spec.Permission = call.Tool
	}
	if permission.Hidden(j.Policy.Rules, spec.Permission) && (!j.ReadOnly || spec.Effect != tools.Edit) {
		j.text(spec.Permission, "*", "")
		return nil, nil
	}
	switch call.Tool {
	case tools.Bash:
		args, err := tools.Decode[tools.BashArgs](call.Arguments)
		if err != nil {
			return nil, err
		}
		return j.bash(args)
	case tools.BashJob: // its command was judged when it began
		return nil, nil
	case tools.ReadFile:
		return j.named(call, shell.Read)
	case tools.WriteFile, tools.EditFile, tools.ApplyPatch:
		j.change = call
		return j.named(call, shell.Write)
	case tools.Grep, tools.Glob:
		return j.search(call)
	case tools.LSP: // the tool itself refuses a guarded file
		j.text(spec.Permission, "*", "*")
		return j.named(call, 0)
	case tools.WebFetch:
		args, err := tools.Decode[tools.WebFetchArgs](call.Arguments)
		if err == nil {
			j.address(args.URL)
		}
		return nil, err
	}
	text, always, err := subjectOf(call)
	j.detail = call.Arguments
	if text != "*" {
		j.title += " " + text
	}
	if err == nil {
		j.text(spec.Permission, text, always)
	}
	return nil, err
}

// subjectOf gives what rules match for a tool that touches no file, and what "always" covers.
func subjectOf(call Call) (text, always string, err error) {
	switch call.Tool {
	case "task":
		args, err := tools.Decode[struct {
			Agent string `json:"subagent_type"`
		}](call.Arguments)
		return args.Agent, exactly(args.Agent), err
	case "skill":
		args, err := tools.Decode[struct {
			Name string `json:"name"`
		}](call.Arguments)
		return args.Name, exactly(args.Name), err
	case "websearch", "sourcegraph":
		args, err := tools.Decode[struct {
			Query string `json:"query"`
		}](call.Arguments)
		return args.Query, "*", err
	}
	return "*", "*", nil
}

func (j *judge) named(call Call, use shell.Use) (files []shell.File, err error) {
	paths, err := tools.Paths(call.Tool, call.Arguments)
	for _, name := range paths {
		if strings.ContainsRune(name, 0) || len(name) > maxPath {
			return nil, errBadPath
		}
		files = append(files, shell.File{Path: j.absolute(name), Use: use})
	}
	j.title += " " + strings.Join(paths, ", ")
	return files, err
}

// search judges the pattern and the folder. The tools themselves skip guarded files.
func (j *judge) search(call Call) ([]shell.File, error) {
	args, err := tools.Decode[tools.GlobArgs](call.Arguments)
	if err != nil {
		return nil, err
	}
	j.title += " " + args.Pattern
	j.text(call.Tool, args.Pattern, "*")
	if j.searching = true; call.Tool == tools.Glob {
		return j.named(call, 0)
	}
	return j.named(call, shell.Read)
}

// address judges a URL by where it leads: its host in lower case, with no user name before it.
func (j *judge) address(raw string) {
	j.title, j.detail = j.title+" "+raw, raw
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Host == "" {
		j.text(tools.WebFetch, raw, "")
		return
	}
	host := strings.ToLower(u.Host)
	host = strings.TrimSuffix(strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), ".")
	origin, page := u.Scheme+"://"+host, path.Clean("/"+u.Path)
	if page != "/" && strings.HasSuffix(u.Path, "/") {
		page += "/"
	}
	if u.RawQuery != "" {
		page += "?" + u.RawQuery
	}
	subject := permission.Subject{Permission: tools.WebFetch, Texts: []string{origin + page}, Aliases: []string{raw}}
	if page == "/" {
		subject.Texts = append(subject.Texts, origin)
	}
	j.require(want{Subject: subject, always: under(origin)})
}

func (j *judge) absolute(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return j.Home + name[1:]
	}
	if path.IsAbs(name) {
		return name
	}
	return j.Directory + "/" + name // not cleaned: after a link, ".." leads elsewhere
}

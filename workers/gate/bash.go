package gate

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/shell"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/workers/tools"
)

// bash judges each command that a line would run, and returns the files that it names.
func (j *judge) bash(args tools.BashArgs) ([]shell.File, error) {
	if strings.ContainsRune(args.Command+args.Workdir, 0) {
		return nil, errors.New("a command cannot hold a NUL byte")
	}
	if args.Unsandboxed && j.ReadOnly && !j.Unconfined {
		return nil, errors.New("this agent is read-only, so its commands cannot leave the sandbox")
	}
	j.command, j.exposed = true, j.Unconfined || args.Unsandboxed
	j.title, j.detail = "run "+args.Command, args.Command
	dir := j.Directory
	if args.Workdir != "" {
		dir = j.absolute(args.Workdir)
		j.detail = "# in " + oneLine(dir) + "\n" + j.detail
	}
	if args.Unsandboxed && !j.Unconfined {
		j.granted().Unconfined = true
	}

	line, err := shell.Parse(args.Command, shell.Place{Dir: dir, Home: j.Home, IsDir: j.isDir})
	if errors.Is(err, shell.ErrTooComplex) {
		return nil, fmt.Errorf("%w; split it, or put it in a script file", err)
	}
	if err != nil {
		j.ask(&coveyv1.Need{Permission: tools.Bash, Pattern: args.Command}, j.exposed,
			fmt.Sprintf("the command needs approval, as it cannot be parsed (%s)", clip(err.Error())))
	}
	if len(line.Commands) == 0 { // such as a bare redirection
		line.Commands = []shell.Command{{Words: []string{strings.TrimSpace(args.Command)}, Source: args.Command}}
	}
	for _, command := range line.Commands {
		j.simpleCommand(command)
	}
	if args.Workdir != "" {
		line.Files = append(line.Files, shell.File{Path: dir})
	}
	return line.Files, nil
}

func (j *judge) simpleCommand(command shell.Command) {
	w := want{
		Subject: permission.Subject{Permission: tools.Bash, Texts: []string{command.Text()}, Aliases: command.Aliases},
		shown:   command.Source,
	}
	if strings.ContainsAny(command.Source, `'"`) && exactly(command.Text()) != "" {
		w.Texts = append(w.Texts, command.Source) // a rule may be written with the quotes
	}
	if prefix := exactly(command.Prefix()); prefix != "" {
		w.always = prefix + " *"
	}
	j.require(w)
	if !j.exposed {
		return
	}
	if w.Permission, w.Explicit = unsandboxed, true; j.Unconfined {
		w.note = " (no sandbox is in use; see `covey doctor`)"
	} else {
		w.always = ""
	}
	j.require(w)
}

// diskName turns an absolute path into a name on Scene.Disk.
func diskName(name string) string { return path.Clean("./" + path.Clean(name)) }

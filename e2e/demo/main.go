// Demo runs a fan-out on a small project through the real stack. Only the model is scripted.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
)

//go:embed testdata/shop
var files embed.FS

const thinking = 600 * time.Millisecond

func main() {
	bin := flag.String("bin", "bin", "the folder that holds covey, coveyd and covey-worker")
	flag.Parse()
	if err := demo(*bin); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func demo(bin string) (err error) {
	// Ctrl-C is for covey, which cancels its job; the demo then cleans up.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	w, err := world.New(bin)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	shop, err := fs.Sub(files, "testdata/shop")
	if err != nil {
		return err
	}
	err = errors.Join(os.Remove(filepath.Join(w.Repo, "README.md")), os.CopyFS(w.Repo, shop), os.Chmod(filepath.Join(w.Repo, "test"), 0o755), w.Commit())
	if err != nil {
		return err
	}
	for _, name := range []string{"TERM", "NO_COLOR", "LANG"} {
		w.Vars[name] = os.Getenv(name)
	}
	script(w.Model)

	fmt.Println("The model in this demo is SCRIPTED: its replies are fixed, and no provider is called.")
	fmt.Println("The daemon, workflows, sandboxes, tools and merges are the real ones.")
	prompt := "Fix the failing tests, one subagent for each folder. [[job:root]]"
	for _, step := range []struct {
		shown string
		cmd   *exec.Cmd
	}{
		{fmt.Sprintf("covey run %q", prompt), w.Command(context.Background(), "run", prompt)},
		{"covey diff", w.Command(context.Background(), "diff")},
		{"./test", exec.Command("./test")},
	} {
		fmt.Printf("\n$ %s\n", step.shown)
		step.cmd.Dir, step.cmd.Stdout, step.cmd.Stderr = w.Repo, os.Stdout, os.Stderr
		if err := step.cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", step.shown, err)
		}
	}
	return nil
}

func script(model *s.Model) {
	paced := func(job string, steps ...s.Step) {
		for i, step := range steps {
			steps[i] = s.After(thinking, step)
		}
		model.Script(job, steps...)
	}
	var tasks s.Reply
	for _, fix := range []struct{ folder, bug, mended, fault string }{
		{"cart", "\tshift\n", "", "the total leaves out the first item."},
		{"price", "$1 + $1", "$1 - $1", "a discount is added instead of taken off."},
		{"stock", "-lt", "-le", "the last unit can never be sold."},
	} {
		source := fix.folder + "/" + fix.folder + ".sh"
		tasks = s.All(tasks, s.Task(fix.folder).With("description", "Fix "+fix.folder))
		paced(fix.folder, s.Read(source), s.Edit(source, fix.bug, fix.mended), s.Bash("./test "+fix.folder),
			s.Edit("README.md", fix.fault, "fixed."), s.Say("Fixed "+source+"; its test passes."))
	}
	paced("survey", s.Call("grep", s.Args{"pattern": `^\w+\(\)`}), s.Say("There are three functions, one in each folder."))
	paced("root", s.Bash("./test"),
		s.All(tasks, s.Task("survey").With("subagent_type", "explore").With("description", "List the functions")),
		s.Bash("./test"),
		s.Say("(Scripted answer.) Three subagents each fixed one folder in a private view. All three edited README.md, and their changes were merged."))
	model.Script(s.Aside, s.Say("Fix the shop's failing tests"))
}

package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
)

// cycle finds a function, reads its file, edits it, and has a command see the edit.
func cycle(i int) []s.Step {
	return []s.Step{
		s.Call("grep", s.Args{"pattern": "func " + identifier(i)}), s.Read(sourcePath(i)),
		s.Edit(sourcePath(i), "return input, nil", "return edited, nil"), s.Bash("grep -c edited " + sourcePath(i)),
	}
}

// fanOut times subagents that each take one file through a cycle.
func (b *bench) fanOut(name string, files []int) time.Duration {
	var tasks s.Reply
	for _, i := range files {
		child := fmt.Sprint(name, i)
		b.Model.Script(child, cycle(i)...)
		tasks.Calls = append(tasks.Calls, s.Task(child).Calls...)
	}
	took, _ := b.run(name, tasks)
	for _, i := range files {
		b.told(fmt.Sprint(name, i), sourcePath(i)+":")
		b.holds(sourcePath(i), "return edited")
	}
	return took
}

func (b *bench) tree(n int) {
	b.useTree(n)
	b.ripgrep("nothing of the kind") // A kept tree, like a new one, starts in the page cache.
	files := rand.Perm(n)[:64]
	defer func() {
		for _, i := range files {
			b.must(b.Write(sourcePath(i), source(i)))
		}
	}()
	took, _ := b.run("hello")
	b.reportTime("first prompt", took)
	took, _ = b.run("first", cycle(files[0])...)
	b.reportTime("first search, read, edit and command", took)
	b.reportTime("first fan-out, of 16", b.fanOut("cold", files[1:17]))
	b.reportTime("later fan-out, of 16", b.fanOut("warm", files[17:33]))

	var steps []s.Step
	for _, i := range files[33:] {
		steps = append(steps, cycle(i)...)
	}
	_, gaps := b.run("steps", steps...)
	b.told("steps", sourcePath(files[63])+":")
	for k, tool := range []string{"grep", "read", "edit", "bash"} {
		var times []time.Duration
		for i := k; i < len(gaps); i += 4 {
			times = append(times, gaps[i])
		}
		b.reportTime("a later step: "+tool, median(times))
	}
	_, took = b.covey("undo")
	b.holds(sourcePath(files[63]), "return input")
	b.reportTime("undo of 31 edits", took)
	b.hardSearches()
	time.Sleep(15 * time.Second)
	b.report("idle memory", "%.0f MB", world.MemoryMB(b.Daemon()))
}

func (b *bench) children(n int) {
	b.writeSources("", 2000)
	b.must(b.Commit())
	files := rand.Perm(2000)
	b.fanOut("first", files[:1])
	reportMemory := b.watchMemory()
	took := b.fanOut("all", files[1:n+1])
	b.report("fan-out", "%.1f s, %.0f ms a child", took.Seconds(), took.Seconds()*1000/float64(n))
	reportMemory("peak memory")
}

// layouts runs the same work in checkouts of every awkward shape.
func (b *bench) layouts() {
	b.writeSources("", 2000)
	b.must(b.Write(".gitignore", "node_modules/\n"))
	b.must(b.Commit())
	origin := b.Repo
	clone := []string{"clone", "-q", origin}
	for i, layout := range []struct {
		name        string
		create      []string
		finish      func()
		probe, want string
	}{
		{"a plain clone", clone, func() {}, "git status --short", "M area0"},
		{"100,000 ignored files", clone, func() { b.writeSources("node_modules", 100_000) }, "cat node_modules/" + sourcePath(99_999), identifier(99_999)},
		{"a submodule", clone, func() {
			b.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", origin, "sub")
			b.must(b.Commit())
		}, "git -C sub log --format=subject:%s", "subject:work"},
		{"a sparse checkout", clone, func() { b.git("sparse-checkout", "set", "area0/package0") }, "echo $(ls area0) $(git status --short | wc -l) changed", "package0 16 changed"},
		{"a git worktree", []string{"worktree", "add", "-q", "-b", "side"}, func() {}, "git branch --show-current", "side"},
	} {
		b.Repo = origin
		folder := filepath.Join(b.Root, fmt.Sprint("layout", i))
		b.git(append(layout.create, folder)...)
		b.Repo = folder
		layout.finish()

		took := b.fanOut("fan", rand.Perm(filesInFolder)[:16])
		b.Model.Script("probe", s.Bash(layout.probe))
		b.run("root", s.Task("probe"))
		b.told("probe", layout.want)
		b.reportTime("first fan-out, of 16: "+layout.name, took)
	}
}

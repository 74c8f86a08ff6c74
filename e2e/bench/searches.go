package main

import (
	"fmt"
	"os/exec"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
)

// hardSearches times, beside ripgrep, the searches that the index cannot narrow to a few files.
func (b *bench) hardSearches() {
	for i, search := range []struct{ what, pattern, want string }{
		{"text in every file", "normalise", "Only the first"},
		{"a common pattern with no text", `\w+\(\w+,`, "Only the first"},
		{"a rare pattern with no text", `\d{12}`, "No matches"},
	} {
		grep, name := s.Call("grep", s.Args{"pattern": search.pattern}), fmt.Sprint("hard", i)
		_, gaps := b.run(name, grep)
		b.told(name, search.want)
		b.report("grep: "+search.what, "%d ms; ripgrep takes %d ms", gaps[0].Milliseconds(), b.ripgrep(search.pattern).Milliseconds())
	}

	var tasks s.Reply
	var alone time.Duration
	for i := range 16 {
		child, pattern := fmt.Sprint("seek", i), fmt.Sprintf(`\d{%d}`, 12+i)
		b.Model.Script(child, s.Call("grep", s.Args{"pattern": pattern}))
		tasks.Calls, alone = append(tasks.Calls, s.Task(child).Calls...), alone+b.ripgrep(pattern)
	}
	took, _ := b.run("seekers", tasks)
	for i := range 16 {
		b.told(fmt.Sprint("seek", i), "No matches")
	}
	b.report("16 subagents, each with another such pattern", "%d ms; ripgrep takes %d ms", took.Milliseconds(), alone.Milliseconds())
}

func (b *bench) ripgrep(pattern string) time.Duration {
	rg := exec.Command("rg", "--files-with-matches", "--regexp", pattern, ".")
	rg.Dir = b.Repo
	began := time.Now()
	_ = rg.Run() // It fails when nothing matches.
	return time.Since(began)
}

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	s "github.com/covey-dev/covey/e2e/scripted"
)

func goProject(t *testing.T) *user {
	needProgram(t, "gopls")
	u := newUser(t)
	u.Config["lsp"], u.Config["formatter"] = s.Args{"gopls": s.Args{"timeout": 55000}}, true
	u.write("go.mod", "module shop\n\ngo 1.22\n")
	u.write("shop.go", "package shop\n\nfunc Price() int { return 1 }\n")
	u.must(u.Commit())
	return u
}

func symbols(query string) s.Reply {
	return s.Call("lsp", s.Args{"operation": "workspaceSymbol", "filePath": "shop.go", "query": query})
}

func TestAnEditIsFormattedCheckedAndUndoneAsOne(t *testing.T) {
	u := goProject(t)
	u.Model.Script("root", s.Edit("shop.go", "return 1", "return   cost"), s.Write("shop.go", "package shop\nfunc  Price() {}"))
	u.run("root")
	u.contains(u.result("root", 0), "gofmt formatted", "ERROR [3:27] undefined: cost")
	u.holds("shop.go", "package shop\n\nfunc Price() {}\n")
	u.contains(u.covey("diff"), "+func Price() {}")
	u.covey("undo")
	u.holds("shop.go", "package shop\n\nfunc Price() int { return 1 }\n")
}

func TestSubagentsGetAnswersAboutTheirOwnViewsFromACappedNumberOfServers(t *testing.T) {
	for _, backend := range []string{"auto", "none"} {
		t.Run(backend, func(t *testing.T) { askInThreeViews(t, backend) })
	}
}

func askInThreeViews(t *testing.T, backend string) {
	u := goProject(t)
	u.Config["sandbox"] = s.Args{"max_language_servers": 1, "backend": backend}
	all := s.NewGate()
	jobs, start := u.fanOut(3, func(job string) []s.Step {
		return []s.Step{s.Write(job+".go", "package shop\n\nfunc Made"+job+"() {}\n"), symbols("Made"), all.Then(s.Say("done"))}
	})
	u.Model.Script("root", start, symbols("Made"))
	u.detach("root")
	u.awaitRequests(3, jobs...)
	u.eventually("one gopls to be left", func() bool {
		servers := 0
		for _, line := range u.processes() {
			if strings.HasSuffix(strings.TrimSpace(line), "/gopls") {
				servers++
			}
		}
		return servers == 1
	})
	all.Open()
	u.resume("root")
	for _, job := range jobs {
		if answer := u.result(job, 1); answer != fmt.Sprintf("%s/%s.go:3:6 function Made%[2]s", u.Repo, job) {
			t.Errorf("%s was told %q", job, answer)
		}
		u.contains(u.result("root", 3), "Made"+job)
	}
}

func TestTheLSPToolIsOfferedOnlyWhereThereIsAServer(t *testing.T) {
	u := newUser(t)
	offered := func(job string) bool {
		u.Model.Script(job)
		u.run(job)
		return u.last(job).Offers("lsp")
	}
	u.Vars["PATH"] = filepath.Join(u.Root, "bin")
	u.must(os.Mkdir(u.Vars["PATH"], 0o755))
	for _, name := range []string{"git", "bwrap", "sh"} {
		u.must(os.Symlink(needProgram(t, name), filepath.Join(u.Vars["PATH"], name)))
	}
	u.Config["lsp"] = true
	withNone := offered("none")
	u.must(os.Symlink("sh", filepath.Join(u.Vars["PATH"], "zls")))
	withOne := offered("one")
	delete(u.Config, "lsp")
	if whenOff := offered("off"); withNone || !withOne || whenOff {
		t.Errorf("offered with no server: %v, with one: %v, when off: %v", withNone, withOne, whenOff)
	}
}

package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	s "github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// outcomes returns the latest batch's results by target, as "merged", "failed" and so on.
func (u *user) outcomes() map[string]string {
	u.t.Helper()
	outcomes := map[string]string{}
	for _, row := range u.batch() {
		outcomes[row.GetTarget()] = strings.ToLower(strings.TrimPrefix(row.GetOutcome().String(), "TARGET_OUTCOME_"))
	}
	return outcomes
}

func (u *user) batch() []*coveyv1.TargetReport {
	u.t.Helper()
	report, err := u.api().GetBatch(u.context(), &coveyv1.GetBatchRequest{SessionId: u.sessions()["root"].GetId()})
	u.must(err)
	return report.GetTargets()
}

// converse scripts a job by how many replies its conversation holds, so that a fresh subagent
// begins again. Replies that do not call a tool must differ from each other.
func converse(replies ...s.Step) []s.Step {
	return slices.Repeat([]s.Step{s.Func(func(ctx context.Context, r *s.Request) s.Reply {
		given := 0
		for _, m := range r.Messages {
			if m.Role == "assistant" {
				given++
			}
		}
		if given < len(replies) {
			return replies[given].Give(ctx, r)
		}
		return s.Say(fmt.Sprint("Done at ", given))
	})}, 40)
}

// copyStandardPackages makes a module of small packages from Go's own library.
func copyStandardPackages(u *user, n int) (names []string) {
	const format = `{{if and .GoFiles (not (or .SFiles .CgoFiles .EmbedFiles)) (ne .Name "main")}}{{.Dir}}|{{.Name}}|{{join .GoFiles " "}}|{{join .Imports " "}}{{end}}`
	private := regexp.MustCompile(`internal|vendor|cmd/|unsafe|net/http`)
	for line := range strings.Lines(list(u.t, "-f", format, "std", "cmd")) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		if len(names) == n || private.MatchString(fields[3]) || fields[1] == "unsafe" || strings.Contains(fields[0], "runtime") {
			continue
		}
		files, size := map[string]string{}, 0
		for _, file := range strings.Fields(fields[2]) {
			data, err := os.ReadFile(filepath.Join(fields[0], file))
			u.must(err)
			files[file], size = string(data), size+len(data)
		}
		if size > 60_000 {
			continue
		}
		name := fmt.Sprintf("p%03d-%s", len(names), fields[1])
		for file, content := range files {
			u.write(name+"/"+file, content)
		}
		names = append(names, name)
	}
	u.write("go.mod", "module copied\n\ngo 1.26\n")
	return names
}

func TestAMapOverAHundredRealPackagesSurvivesTwoCrashes(t *testing.T) {
	u := newUser(t)
	names := copyStandardPackages(u, 100)
	u.write("PORTED", "")
	u.must(u.Commit())
	u.Vars["GOCACHE"], u.Vars["CGO_ENABLED"] = strings.TrimSpace(string(must(exec.Command("go", "env", "GOCACHE").Output()))), "0"
	warm := exec.Command("go", "build", "./...")
	warm.Dir, warm.Env = u.Repo, u.Env()
	if output, err := warm.CombinedOutput(); err != nil || len(names) < 100 {
		t.Fatalf("%d packages: %v: %s", len(names), err, output)
	}

	source := func(name, value string) string { return "package " + name[5:] + "\n\nconst Ported = " + value + "\n" }
	want, listed := map[string]string{}, []string{}
	for i, name := range names {
		good, bad := s.Write(name+"/ported.go", source(name, "true")), s.Write(name+"/ported.go", source(name, "undefined"))
		steps := []s.Step{good}
		switch want[name] = "merged"; i % 20 {
		case 3, 13:
			steps = []s.Step{bad, s.Say("I think it is done."), good}
		case 7:
			steps, want[name] = []s.Step{bad}, "failed"
		case 10, 11:
			steps, listed = []s.Step{s.All(good, s.Bash("echo "+name+" >> PORTED"))}, append(listed, name)
		}
		u.Model.Script(name, converse(steps...)...)
	}

	u.covey("map", "--detach", "--units", "go", "--jobs", "8", "--check", "go build ./{}", "Port [[job:{}]]")
	for _, done := range []int32{20, 60} {
		u.eventually("progress", func() bool {
			time.Sleep(200 * time.Millisecond)
			return u.sessions()["root"].GetBatch().GetPassed() >= done
		})
		u.Crash()
		u.covey("resume", "--detach")
	}
	final := u.exits(1, "resume")
	u.contains(final.Stderr, "95 merged, 0 kept, 5 failed")
	u.contains(final.Stdout, "undefined")

	if got := u.outcomes(); !maps.Equal(got, want) {
		t.Errorf("the report says %v", got)
	}
	changed := []string{" M PORTED"}
	for _, name := range names {
		if want[name] == "merged" {
			u.holds(name+"/ported.go", source(name, "true"))
			changed = append(changed, "?? "+name+"/ported.go")
		}
	}
	if status := must(u.Git("status", "--porcelain")); status != strings.Join(changed, "\n")+"\n" {
		t.Errorf("the tree has these changes:\n%s", status)
	}
	if got := slices.Sorted(strings.FieldsSeq(u.read("PORTED"))); !slices.Equal(got, listed) {
		t.Errorf("PORTED lists %v, want %v", got, listed)
	}
	if !slices.ContainsFunc(u.batch(), func(row *coveyv1.TargetReport) bool { return row.GetRedos() > 0 }) {
		t.Error("no conflict was redone")
	}
	u.covey("undo")
	if status := must(u.Git("status", "--porcelain")); status != "" {
		t.Errorf("after undo:\n%s", status)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWorkThatPassesAloneButNotTogetherIsCaughtByTheQueue(t *testing.T) {
	u, gate := newUser(t), s.NewGate()
	u.Model.Script("a", s.Write("a.flag", ""))
	u.Model.Script("b", gate.Then(s.Write("b.flag", "")))
	u.covey("map", "--detach", "--from", "echo a; echo b", "--check", "test $(ls *.flag | wc -l) = 1", "[[job:{}]]")
	u.eventually("a's merge", func() bool { return u.read("a.flag") != missing })
	gate.Open()
	u.exits(1, "resume")
	u.holds("b.flag", missing)
	u.contains(u.last("b").Last(), "this check fails")
}

func TestATrialTheRestARetryAndCommits(t *testing.T) {
	u := newUser(t)
	u.must(os.WriteFile(filepath.Join(u.Home, ".gitconfig"), []byte("[user]\nname=test\nemail=test@example.invalid\n"), 0o600))
	const odd = "d $(touch pwned) 'q' | *"
	for _, name := range []string{"a", "b", "c", odd} {
		u.write("p/"+name+"/f", "old\n")
	}
	u.must(u.Commit())
	u.write("staged", "the user's")
	must(u.Git("add", "staged"))
	works := map[string]bool{"p/a": true, "p/b": true, "p/" + odd: true}
	u.Model.Script("x", slices.Repeat([]s.Step{s.Func(func(_ context.Context, r *s.Request) s.Reply {
		if name := regexp.MustCompile(`<(.*)>`).FindStringSubmatch(r.Last()); name != nil && len(r.Messages) == 2 && works[name[1]] {
			return s.Write(name[1]+"/f", "new\n")
		}
		return s.Say("Done.")
	})}, 40)...)
	start := []string{"map", "--glob", "p/*", "--check", "grep -q new {}/f", "Port <{}> [[job:x]]"}

	u.contains(u.covey(append(start, "--dry-run")...), "Port <p/b>")
	u.contains(u.exits(0, append(start, "--trial", "1", "--commit")...).Stderr, "3 not started", "made 1 commit")
	u.contains(u.exits(1, "map", "--rest", "--commit", "--markdown").Stdout, `'q' \| \*`)
	works["p/c"] = true
	var rows []struct{ Target string }
	u.must(json.Unmarshal([]byte(u.covey("map", "--retry", "--branch", "port", "--format", "json")), &rows))

	if len(rows) != 1 || rows[0].Target != "p/c" {
		t.Errorf("the retry ran %v", rows)
	}
	u.holds("p/"+odd+"/f", "new\n")
	u.holds("p/c/f", "old\n")
	u.contains(must(u.Git("show", "port/p-c:p/c/f")), "new")
	if log, status := must(u.Git("log", "--format=%s")), must(u.Git("status", "--porcelain")); strings.Count(log, "Port") != 3 || status != "A  staged\n" {
		t.Errorf("the log is:\n%s\nand the status:\n%s", log, status)
	}
}

func TestAMapStopsAfterTooManyFailuresAndCanBeCancelled(t *testing.T) {
	u := newUser(t)
	u.contains(u.exits(1, "map", "--from", "seq 50", "--jobs", "1", "--max-failures", "2", "--attempts", "1", "--check", "false", "{}").Stderr, "2 failed, 48 not started")

	u.Model.Script("2", s.Bash("sleep 1000"))
	u.Model.Script("1", s.Write("one", ""))
	u.covey("map", "--detach", "--from", "seq 3", "--jobs", "1", "[[job:{}]]")
	u.awaitRequests(1, "2")
	u.covey("cancel")
	if got := u.outcomes(); !maps.Equal(got, map[string]string{"1": "merged", "2": "failed", "3": "unspecified"}) || len(u.processes()) > 0 {
		t.Errorf("after the cancel: %v, %q", got, u.processes())
	}
	if views := u.views(); len(views) > 0 {
		t.Errorf("no work is unmerged, and the views %q are left", views)
	}
}

func TestTheBuildAgentCanMapWithinItsRules(t *testing.T) {
	u := newUser(t)
	u.Config["permission"] = s.Args{"bash": s.Args{"curl *": "deny"}}
	call := s.Call("map", s.Args{"prompt": "[[job:{}]]", "targets": []string{"a"}, "targets_command": "echo b", "check": "test -e {}"})
	u.Model.Script("root", call.With("check", "curl {}"), call)
	u.Model.Script("a", s.Write("a", ""))
	u.run("root")
	u.contains(u.result("root", 0), "curl *")
	u.contains(u.result("root", 1), "1 passed, 1 failed", `"b" (task_id`)
	u.holds("a", "")
}

// signedTries scripts tries that each write their model's name to the file "answer".
func signedTries() []s.Step {
	return slices.Repeat([]s.Step{s.Func(func(_ context.Context, r *s.Request) s.Reply {
		if len(r.Messages) > 2 {
			return s.Say("Done.")
		}
		return s.Write("answer", "by "+r.Model+"\n")
	})}, 40)
}

func TestBestAppliesTheJudgesChoiceAmongThoseThatPass(t *testing.T) {
	u := newUser(t)
	u.Model.Script("x", signedTries()...)
	u.Model.Script(s.Aside, s.Say("The second is tidier.\n**WINNER: 2**"))
	table := u.covey("best", "-m", "scripted/model", "-m", "scripted/other", "-m", "scripted/priced", "--check", "! grep -q model answer", "[[job:x]]")

	u.contains(table, "tidier")
	u.holds("answer", "by priced\n")
	if judged := u.last(s.Aside); judged.Holds("+by model") || !judged.Holds("+by other") {
		t.Errorf("the judge saw %s", judged.Last())
	}
	other := u.batch()[1]
	u.contains(u.covey("diff", "-s", other.GetChildId()), "+by other")
	if other.GetChangedFiles() != 1 {
		t.Errorf("a try that was kept is reported as %v", other)
	}
	u.covey("undo")
	u.covey("apply", "-s", other.GetChildId())
	u.holds("answer", "by other\n")
}

func TestEvalWritesPredictionsAndSkipsWhatIsDone(t *testing.T) {
	u := newUser(t)
	base := strings.TrimSpace(must(u.Git("rev-parse", "HEAD")))
	u.write("answer.txt", "from the future")
	u.must(u.Commit())
	must(u.Git("clone", "-q", ".", "../clones/owner/name"))
	u.write("tasks.jsonl", "\ufeff"+fmt.Sprintf(`{"instance_id":"owner__name-1","repo":"owner/name","base_commit":%q,"problem_statement":"[[job:x]]","patch":"gold"}`, base)+"\r\n\r\n")
	u.Model.Script("x", s.Bash("git log --all --oneline | wc -l"), s.Edit("README.md", "A project", "Mended"))
	for range 2 {
		u.covey("eval", "tasks.jsonl", "--repos", u.Root+"/clones/{}", "-m", "scripted/priced")
	}
	var prediction struct {
		ID    string `json:"instance_id"`
		Model string `json:"model_name_or_path"`
		Patch string `json:"model_patch"`
		Cost  float64
	}
	u.must(json.Unmarshal([]byte(u.read("predictions.jsonl")), &prediction))
	if prediction.ID != "owner__name-1" || prediction.Model == "" || prediction.Cost <= 0 || strings.TrimSpace(u.result("x", 0)) != "1" {
		t.Errorf("got %+v, and %q commits in sight", prediction, u.result("x", 0))
	}
	u.write("patch", prediction.Patch)
	must(u.Git("apply", "patch"))
	u.holds("README.md", "Mended.\n")

	task := u.read("tasks.jsonl")[len("\ufeff"):]
	u.write("tasks.jsonl", task+task)
	u.contains(u.exits(1, "eval", "tasks.jsonl").Stderr, `"owner__name-1" twice`)
	u.write("tasks.jsonl", "["+task+"]")
	u.contains(u.exits(1, "eval", "tasks.jsonl").Stderr, "JSON array")
	u.write("tasks.jsonl", task+strings.NewReplacer("name-1", "name-2", "job:x", "job:latin").Replace(task))
	u.write("predictions.jsonl", strings.TrimSpace(u.read("predictions.jsonl")))
	u.Model.Script("latin", s.Bash(`printf 'caf\351\n' > menu`))
	u.covey("eval", "tasks.jsonl", "--repos", "../clones/{}")
	if lines := strings.Split(u.read("predictions.jsonl"), "\n"); len(lines) != 3 || !strings.Contains(lines[1], "not UTF-8") {
		t.Errorf("got %q", lines)
	}
}

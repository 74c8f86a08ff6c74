package e2e_test

import (
	"debug/buildinfo"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/clients/web/webtest"
	s "github.com/covey-dev/covey/e2e/scripted"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// cappedUser's processes, the daemon and the sandboxes included, die past 1.5 GiB or 15 s of processor time each.
func cappedUser(t *testing.T) *user {
	needPrograms(t, "prlimit")
	if info, err := buildinfo.ReadFile(filepath.Join(bin, "covey")); err == nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector needs more than the caps allow")
	}
	u := newUser(t)
	u.Under = []string{"prlimit", fmt.Sprint("--data=", 1536<<20), "--cpu=15"}
	return u
}

func TestInputPastALimitGetsOneClearLine(t *testing.T) {
	u := cappedUser(t)
	// A file that `huge` makes takes no disk, and could not be read under the cap.
	const functions = `huge() { mkdir -p "$(dirname "$1")"; truncate -s 8G "$1"; }
		text() { yes "${2:-x}" | tr -d '\n' | head -c "$1"; }
		`
	u.Vars["PATH"] = u.Bin + ":" + u.Vars["PATH"]
	for _, c := range []struct{ limit, script, want string }{
		{"stdin", `yes | covey run`, "more than 8 MB"},
		{"attachments", `covey run -f /dev/zero look`, "may total 20 MB"},
		{"a key", `yes | covey auth login anthropic`, "up to 16 KB"},
		{"an editor's message", `tr '\0' x </dev/zero | covey acp`, "limit of 10 MiB"},
		{"a list of sessions", `covey session list --max-count 10001`, "1 to 10000"},

		{"a configuration file", `huge covey.json; covey config`, "covey.json: larger than the limit of 4 MiB"},
		{"an endless configuration file", `ln -s /dev/zero endless; COVEY_CONFIG=$PWD/endless covey config`, "not a regular file"},
		{"nesting", `text 1M [ >covey.json; covey config`, "deeper than the limit of 64"},
		{"an agent's file", `huge .covey/agents/a.md; covey agent list`, "a.md: larger than the limit of 4 MiB"},
		{"a command's file", `huge .covey/commands/a.md; covey commands`, "a.md: larger than the limit of 4 MiB"},
		{"front matter", `mkdir -p .covey/agents; { echo ---; echo 'a0: &a0 [x]'
			for i in $(seq 25); do echo "a$i: &a$i [*a$((i-1)), *a$((i-1))]"; done; echo ---; } >.covey/agents/a.md; covey agent list`, "more than 100000 values"},
		{"AGENTS.md", `huge AGENTS.md; covey config`, "AGENTS.md: larger than the limit of 4 MiB"},
		{"all instructions", `for i in 1 2 3 4 5; do text 4M $i >$i.txt; done; echo '{"instructions": ["*.txt"]}' >covey.json; covey config`, "16 MiB in all"},
		{"all {file:} text", `text 4M >a; echo "{\"agent\": {\"a\": {\"prompt\": \"$(text 80000 '{file:a}')\"}}}" >covey.json; covey config`, "limit of 16 MiB"},
		{"all {env:} text", `A=$(text 100K) COVEY_CONFIG_CONTENT="{\"shell\": \"$(text 98000 '{env:A}')\"}" covey config`, "limit of 16 MiB"},
		{"a skill", `huge .covey/skills/a/SKILL.md; covey config`, "limit of 4 MiB"},
		{"all skills", `for i in a b c d e; do mkdir -p .covey/skills/$i
			{ printf -- '---\nname: %s\ndescription: d\n---\n' $i; text 4000K; } >.covey/skills/$i/SKILL.md; done; covey config`, "16 MiB in all"},

		{"an MCP server's message", `COVEY_CONFIG_CONTENT='{"mcp": {"a": {"type": "local", "command": ["cat", "/dev/zero"]}}}' covey mcp list | tail -n 1 >&2`, "32 MiB"},

		{"piped targets", `yes | covey map go`, "over 32 MB"},
		{"a command's targets", `covey map --from yes go`, "over 32 MB"},
		{"a manifest", `huge package.json; covey map --units npm go`, "limit of 32 MiB"},
		{"targets", `seq 100001 | covey map go`, "100000 targets"},
		{"a target", `text 4097 | covey map go`, "4096 bytes"},
		{"tries", `covey best -n 2000000000 go`, "32"},
		{"tasks to evaluate", `covey eval /dev/zero -o out`, "limit of 256 MiB"},

		{"an exported event", `{ echo '{"format":"covey-session","version":1}'; printf '"'; tr '\0' x </dev/zero; } | covey import -`, "limit of 96 MiB"},
		{"an export's version", `echo '{"format":"covey-session","version":999}' | covey import -`, "upgrade Covey"},
		{"OpenCode's export", `covey import /dev/zero`, "larger than 512 MB"},
		{"an export's nesting", `text 1M [ | covey import -`, "max depth"},
	} {
		t.Run(c.limit, func(t *testing.T) {
			in := &user{u.World, t}
			in.system("git", "-C", u.Repo, "clean", "-qfdx")
			cmd := u.Command(in.context())
			cmd.Args = slices.Concat(u.Under, []string{"sh", "-c", functions + c.script})
			var stderr strings.Builder
			cmd.Stderr = &stderr
			_ = cmd.Run() // A file that is skipped with a warning leaves the status 0.
			if first, _, _ := strings.Cut(stderr.String(), "\n"); !strings.Contains(first, c.want) || stderr.Len() > 500 {
				t.Errorf("want one line with %q, got:\n%.1000s", c.want, &stderr)
			}
		})
	}
}

// endless serves a text over and over, until the client hangs up.
func endless(t *testing.T, contentType, text string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/loop" {
			http.Redirect(w, r, "/loop", http.StatusFound)
			return
		}
		w.Header().Set("Content-Type", contentType)
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, text)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestACallPastALimitIsRefusedAndTheJobGoesOn(t *testing.T) {
	u, site := cappedUser(t), endless(t, "text/plain", strings.Repeat("x", 1<<16))
	u.Context, u.Config["websearch"] = 100_000_000, s.Args{"url": site + "/search?format=json"}
	u.must(os.Symlink("loop", u.Repo+"/loop"))
	u.write(".gitignore", "huge*\n")
	u.write("huge.png", "\x89PNG\r\n\x1a\n")
	u.write("huge.txt", strings.Repeat("line\n", 10_000))
	u.write("wide.txt", strings.Repeat("x", 1<<20))
	u.system("truncate", "-s", "8G", u.Repo+"/huge.png", u.Repo+"/huge.txt")
	var jobs s.Reply
	for i := range 33 {
		jobs = s.All(jobs, s.Bash(fmt.Sprint("sleep 60", i)).With("background", true))
	}
	cases := []struct {
		limit string
		call  s.Reply
		want  string
	}{
		{"a command's length", s.Bash("echo " + strings.Repeat("x", 1<<20)), "longer than 1 MiB"},
		{"a command's nesting", s.Bash(strings.Repeat("echo $(", 50_000) + strings.Repeat(")", 50_000)), "nested too deeply"},
		{"a command's parts", s.Bash(strings.Repeat("a;", 100_001)), "more than 100000 parts"},
		{"scripts within scripts", s.Bash(strings.Repeat("eval ", 1000) + "true"), "nested too deeply"},
		{"a command's output", s.Bash("head -c 200M /dev/zero | tr '\\0' x"), "cut"},
		{"a command's time", s.Bash("sleep 600").With("timeout", 50), "timed out"},
		{"a line that is read", s.Read("wide.txt"), "cut"},
		{"an image", s.Read("huge.png"), "over the limit"},
		{"an edited file", s.Edit("huge.txt", "line", "row"), "over 32 MiB"},
		{"an edit's result", s.Edit("wide.txt", "x", strings.Repeat("y", 10_000)).With("replaceAll", true), "32 MiB"},
		{"a page", s.Call("webfetch", s.Args{"url": site}), "over 5 MiB"},
		{"redirects", s.Call("webfetch", s.Args{"url": site + "/loop"}), "too many redirects"},
		{"links", s.Read("loop"), "links"},
		{"a search's reply", s.Call("websearch", s.Args{"query": "anything"}), "8 MiB"},
		{"a fact", s.Call("memory", s.Args{"action": "save", "text": strings.Repeat("word ", 101), "source": "here"}), "500 bytes"},
		{"background jobs", jobs, "32 background jobs"},
	}
	var steps []s.Step
	for _, c := range cases {
		steps = append(steps, c.call)
	}
	u.Model.Script("root", steps...)
	u.run("root", "--auto")
	results := u.last("root").Results()
	for _, c := range cases {
		got := strings.Join(results[:len(c.call.Calls)], "\n")
		if results = results[len(c.call.Calls):]; !strings.Contains(got, c.want) || len(got) > 60<<10 {
			t.Errorf("%s: want %q in a short result, got %d bytes: %.300s", c.limit, c.want, len(got), got)
		}
	}
}

func TestARequestPastALimitIsRefused(t *testing.T) {
	u := cappedUser(t)
	u.Model.Script("root", s.NewGate().Then(s.Say("never")))
	u.detach("root")
	client, session := u.api(), u.sessions()["root"].GetId()
	for _, c := range []struct {
		limit        string
		bytes, times int
		want         string
	}{
		{"a prompt", 32<<20 + 1, 1, "limit of 32 MB"},
		{"a message", sdk.MaxMessage + 1, 1, "larger than max"},
		{"waiting messages", 1, 1002, "1000 messages waiting"},
	} {
		var err error
		for i := 0; i < c.times && err == nil; i++ {
			_, err = client.Prompt(u.context(), &coveyv1.PromptRequest{SessionId: session, Text: strings.Repeat("x", c.bytes), Queued: true})
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: want %q, got %v", c.limit, c.want, err)
		}
	}
}

func TestFilesForCompletionAreCut(t *testing.T) {
	u := cappedUser(t)
	u.write("tools/rg", "#!/bin/sh\nyes \"$NAME\" | tr '\\n' '\\0'\n") // a project with no end of files
	u.must(os.Chmod(u.Repo+"/tools/rg", 0o755))
	u.covey("session", "list")
	for name, want := range map[string]int{"short": 500_000, strings.Repeat("x", 1023): 48 << 10} {
		caller := &coveyv1.Caller{Directory: u.Repo, Config: []byte(`{"project": "` + u.Repo + `"}`), Environment: [][]byte{
			[]byte("NAME=" + name), []byte("PATH=" + u.Repo + "/tools:" + u.Vars["PATH"]),
		}}
		listed, err := u.api().ListFiles(u.context(), &coveyv1.ListFilesRequest{Caller: caller})
		if len(listed.GetPaths()) != want {
			t.Errorf("names of %d bytes: %d were listed (%v), want %d", len(name), len(listed.GetPaths()), err, want)
		}
	}
}

func TestALogPastItsLimitIsEmptied(t *testing.T) {
	u := cappedUser(t)
	u.covey("session", "list")
	u.covey("stop")
	u.must(os.Truncate(sdk.LogPath(u.Env()), 8<<30))
	u.covey("session", "list")
	if size := must(os.Stat(sdk.LogPath(u.Env()))).Size(); size > 1<<20 {
		t.Errorf("the log has %d bytes", size)
	}
}

func TestWebConsoleShowsAJobPastItsLimits(t *testing.T) {
	u := cappedUser(t)
	if err := webtest.Missing(); err != nil {
		t.Skip(err)
	}
	_, tasks := u.fanOut(22, func(job string) []s.Step { return []s.Step{s.Write("contested", job)} })
	u.Model.Script("root", tasks, s.Say("**stays as typed** "+strings.Repeat("*a [b ", 100_000)))
	u.covey("run", s.Prompt("root"))
	u.browse("limits.mjs")
}

func TestAnEndlessReplyFailsTheJob(t *testing.T) {
	u := cappedUser(t)
	model := endless(t, "text/event-stream", `data: {"choices":[{"delta":{"content":"`+strings.Repeat("x", 1<<15)+`"}}]}`+"\n\n")
	u.Config["provider"] = s.Args{"scripted": s.Args{"options": s.Args{"baseURL": model}, "models": s.Args{"model": s.Args{}}}}
	u.contains(u.exits(1, "run", "--title", "endless", "talk").Stderr, "over the limit of 32 MiB")
	if log, err := os.ReadFile(sdk.LogPath(u.Env())); err != nil || strings.Contains(string(log), "out of memory") {
		t.Errorf("%v: %.1000s", err, log)
	}
}

package gate

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"
)

var spellingsOfTouch = []string{
	"ls && touch m", "ls; touch m", "ls | touch m", "ls\ntouch m", "false || touch m", "echo $(touch m)", "echo `touch m`",
	`echo "a$(touch m)"`, "cat <(touch m)", "(touch m)", "{ touch m; }", "! touch m", "time touch m", "touch m & wait",
	"A=1 touch m", "A=$(touch m)", "export A=$(touch m)", "a=($(touch m))", "echo ${x:-$(touch m)}", "echo $(($(touch m)0))",
	"[[ -n $(touch m) ]]", "echo > /dev/null$(touch m)", "cat <<E\n$(touch m)\nE", "cat <<< $(touch m)",
	"f() { touch m; }; f", "if true; then touch m; fi", "if false; then :; elif false; then :; else touch m; fi",
	"for i in 1; do touch m; done", "for i in $(touch m); do :; done", "while touch m; do break; done",
	"case $(touch m) in *) ;; esac", "case a in a) touch m;; esac", "coproc touch m; wait",
	`'touch' m`, `"to"uch m`, `t\ouch m`, "tou\\\nch m", `$'\x74ouch' m`, `$'\164ouch' m`, "{touch,m}", "touch\tm",
	"/usr/bin/touch m", "/usr/bin/../bin/touch m", "env touch m", "env -u A B=1 touch m", "env -S 'touch m'", "env -- touch m",
	"command touch m", "command -p touch m", "builtin command touch m", "exec touch m", "nohup touch m", "nice -n 5 touch m", "nice -5 touch m",
	"timeout 5 touch m", "timeout -s KILL -k1 5 touch m", "timeout --sig KILL 5 touch m", "stdbuf -oL touch m",
	"echo m | xargs touch", "echo m | xargs -n 1 -I % touch %", "echo m | xargs -i touch {}",
	`find . -maxdepth 0 -exec touch m \;`, `find . -maxdepth 0 -exec true \; -execdir touch m {} +`,
	"sh -c 'touch m'", `bash -ec "ls; touch m"`, "bash -o pipefail +x -c 'touch m'", `sh -c "sh -c 'touch m'"`, "bash -c -- 'touch m'",
	"eval touch m", `eval 'tou''ch m'`, `eval "touch m$x"`, "sh <<E\ntouch m\nE", "bash -s <<'E'\ntouch m\nE", "bash <<< 'touch m'",
	"source /dev/stdin <<< 'touch m'", "trap 'touch m' EXIT", "shopt -s expand_aliases\nalias t=touch\nt m", "touch m\n(",
}

var hiddenSpellingsOfTouch = []string{
	"x=touch; $x m", "$(echo touch) m", "echo touch m | sh", "echo touch m | bash -s", `x='touch m'; eval "$x"`, `x='touch m'; sh -c "$x"`,
	"source <(echo touch m)", "bash <(echo touch m)", "/usr/bin/tou?h m", "/usr/bin/[t]ouch m", "$x touch m", "env $x touch m",
	"echo touch m | xargs env", `echo touch | xargs -I% sh -c '% m'`, `f() { "$@"; }; f touch m`, "touch${IFS}m", "hash -p /usr/bin/touch x; x m",
	`x='a[$(touch m)]'; echo $((x))`, `x='$(touch m)'; echo ${x@P}`, `sh -c '$0 m' touch`, "x='5 touch'; timeout $x m",
	"x=-c; bash $x 'touch m'", "x=-exec; find . -maxdepth 0 $x touch m ';'", "{ sh; } <<< 'touch m'", "sh /dev/fd/3 3<<< 'touch m'",
}

// makesM runs a line in an empty folder, so that the lists above hold only what Bash really does.
func makesM(t testing.TB, line string) bool {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	cmd := exec.Command("bash", "-c", line)
	cmd.Dir = t.TempDir()
	_ = cmd.Run() // only the file matters
	_, err := os.Stat(filepath.Join(cmd.Dir, "m"))
	return err == nil
}

func TestADeniedCommandIsDeniedHoweverItIsSpelled(t *testing.T) {
	w := newWorld(t, "bash|touch *|deny")
	w.lines(deny, spellingsOfTouch...)
	w.lines(deny, "sudo -u root touch m", "./touch m", "watch -n1 touch m", "flock l -c 'touch m'", "su -c 'touch m'")
	w.lines(ask, hiddenSpellingsOfTouch...)
	w.lines(allow, "echo touch m", "echo 'a; touch m'", "ls # touch m", "command -v touch", "cat <<'E'\n$(touch m)\nE", "touchy m",
		"echo $(date)", "wc -l $f", `timeout "$T" go test`, `find "$d" -name x`, `bash "$script"/x.sh`)
}

func TestTheSpellingsReallyRunTheCommand(t *testing.T) {
	for _, line := range append(spellingsOfTouch, hiddenSpellingsOfTouch...) {
		if !strings.Contains(line, "env -S") && !makesM(t, line) {
			t.Errorf("%q does not run touch", line)
		}
	}
}

func TestNoNestingHidesADeniedCommand(t *testing.T) {
	w := newWorld(t, "bash|touch *|deny")
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	double := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.SampledFrom(spellingsOfTouch[:len(spellingsOfTouch)-1]).Draw(t, "line")
		for i, wrap := range rapid.SliceOfN(rapid.IntRange(0, 5), 1, 4).Draw(t, "wraps") {
			end := "END" + strings.Repeat("X", i)
			line = []string{
				"bash -c " + quote(line), `eval "` + double.Replace(line) + `"`, "echo $( " + line + "\n)", "if :; then " + line + "\nfi",
				"bash <<'" + end + "'\n" + line + "\n" + end, "env nice bash <<< " + quote(line),
			}[wrap]
		}
		if d := w.bash(line); outcome(d) != deny {
			t.Fatalf("%q: %s: %s", line, outcome(d), d.Reason)
		}
	})
}

func TestAnAllowedPrefixAllowsNothingElse(t *testing.T) {
	w := newWorld(t, "bash|*|ask", "bash|ls *|allow", "bash|./gradlew *|allow", `bash|git commit -m "wip"|allow`)
	w.lines(allow, "ls", "cd sub && ls -l $x", "/bin/ls", "./gradlew build", `git commit -m "wip"`, "x=1; ls")
	w.lines(ask, spellingsOfTouch...)
	w.lines(ask, "./ls", "LD_PRELOAD=x ls", "PATH=.; ls", "export PATH=.; ls", "ls 'a", "> f")
}

func TestRulesSeeThroughGitsOptions(t *testing.T) {
	w := newWorld(t, "bash|git push *|deny")
	w.lines(deny, "git -C sub -c a=b --no-pager push", "git 'push' origin")
	w.lines(ask, "git $x", "git pus?")
	w.lines(allow, "git log $x", "git commit -m push", `git -C "$d" status`)
}

func TestOrdinaryCommandsJustRun(t *testing.T) {
	w := newWorld(t)
	w.write(".env")
	for _, line := range []string{
		"echo $(date)", "for f in *.go; do wc -l $f; done", `for f in *.go; do cat "$f"; done`, "ls /usr/include", "cat /etc/os-release",
		"echo x > ROOT/tmp/y", "go test ./... 2>&1 | tail -n $N >/dev/null", "cat * .env.example", "ls -la .env", "echo .env >> .gitignore",
		"cp .env.example .env", "grep process.env.HOME main.go", `git commit -m "ignore .env"`, "grep -rn x sub", "rg x",
		"grep -r --include='*.go' x .", "grep -r --exclude=.env x .", "find . -name '*.go' | xargs grep x", "cat $(find sub -type f)",
		`find . \( -name '*.go' -o -name '*.c' \) -exec cat {} +`, `find . -name '*.go' | while read -r f; do head "$f"; done`,
		"cd sub; echo x > ../f", "mkdir -p b; cd b; make > ../log", "cd new && echo x > ../f", "cd new || exit 1; echo x > ../f",
		"(cd ..); echo x > f", "rm door", "ln -sfn ../outside door", "rm -rf sub", "sed -i 's/a/b/' main.go", "echo x > $out", "ls ~/.ssh",
		"rm -rf ~/.cache/go-build",
		"mkdir -p ROOT/outside", "cp ../outside/a .", "python3 -c 'import os'", `cat "$d"/main.go`, "exec 3>&-", "echo x | tee >(cat) /dev/stderr",
	} {
		if d := w.bash(line); outcome(d) != allow || d.Grant != nil {
			t.Errorf("%q: %s, with the grant %v: %s", line, outcome(d), d.Grant, d.Reason)
		}
	}
}

func TestAGuardedFileDoesNotLeakThroughACommand(t *testing.T) {
	w := newWorld(t, "read|secrets/*|deny")
	w.write(".env", "deep/prod.env", "secrets/key")
	w.link("notes", ".env")
	w.lines(ask, "cat .env", "cat ./sub/../.env", "cat .e''nv", "cat .{env,x}", "cat .e*", "cat .[e]nv", "cat */*.e?v", "cat < .env", "echo $(< .env)",
		"cat notes", "cat n*", "grep K .env", "grep -e K .env", "grep -r K= .", "grep -rn K=", "grep -r --exclude-dir=.env --exclude=prod.env K", "rg K",
		"cp .env x", "cp -r deep ROOT/tmp", "mv .env x", "ln -s .env x", "tar cf - .", "dd if=.env", "sed p .env", "awk 1 .env", "source .env", ". ./.env",
		"cd sub && cat ../.env", "cd nowhere; cat .env", "cd $d; cat .env", "cat $PWD/.env", "f=.env; cat $f", "f='a .env'; cat $f", "f='.e*'; cat $f", "f=a; f=.env; cat $f", "cat $(echo .env)",
		"for f in .e*; do cat $f; done", "ls -A | xargs cat", "find . -exec cat {} +", `find . -name '*.go' -o -exec cat {} \;`, "shopt -s dotglob; cat *v",
		"python3 x.py .env", "docker run --env-file=.env x", "git show HEAD:.env", "curl -d @.env localhost", "echo cat .env | sh", "cat ROOT/p/.env",
		"f() { cat ../.env; }; cd sub; f", "env -C sub cat ../.env", "python3 x.py door/../p/.env")
	w.lines(deny, "cat secrets/key", "cat secrets/*", "cd secrets && cat key", "mv secrets x", "cat secrets/$x")
	w.lines(wayOut, "cat ~/.ssh/id", "cat $HOME/.ssh/*", "cd; cat .ssh/id")
	w.expect(deny, w.judge("bash", map[string]any{"command": "cat key", "workdir": "secrets"}))
}

func TestWhatCannotBeJudgedRunsWhereNoGuardedFileExists(t *testing.T) {
	newWorld(t).lines(allow, "grep -r K= .", "cat $x", "ls | xargs cat", `eval "$(direnv export bash)"`)
}

func TestWritesOfACommandAreEdits(t *testing.T) {
	w := newWorld(t, "edit|*|ask", "edit|*.lock|deny", "external_directory|*|deny")
	w.write("sub/a.lock")
	w.lines(ask, "echo a > keep.txt", "echo a &>> f", "echo a >& f", "echo a >| f", "{ ls; } > f", "cat <> f", "tee f", "sed -i s/a/b/ main.go", "echo > $f", "rm main.go")
	w.lines(deny, "echo a >> ../outside/f", "echo a > door/f", "cd .. && echo > f", "cat ../outside/a", "rm -r sub", "cp sub/a.lock .", "echo > $f.lock", "touch sub/*")
	w.lines(allow, "ls 2>&1", "ls > /dev/null 2>&-", "ls >&2", "echo > ROOT/tmp/f", "sed s/a/b/ main.go")
}

func TestAWriteOutsideIsAWayOutWithAGrant(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{"echo x > ../outside/f", "touch door/f", "cd door && echo > f", "echo > door/../outside/f", "cp main.go ../outside/f"} {
		d := w.expect(wayOut, w.bash(line))
		if got := d.Grant.GetWritable(); len(got) != 1 || got[0] != w.root+"/outside/f" || d.Ask.GetDetail() != line {
			t.Errorf("%s: grant %v, detail %q", line, d.Grant, d.Ask.GetDetail())
		}
	}
}

func TestLeavingTheSandboxAlwaysAsks(t *testing.T) {
	w := newWorld(t, "*|*|allow", "bash|rm *|deny")
	leave := func(line string) Decision {
		return w.judge("bash", map[string]any{"command": line, "unsandboxed": true})
	}
	d := w.expect(wayOut, leave("docker ps"))
	w.approve(d)
	if again := w.expect(allow, leave("docker ps")); !d.Grant.GetUnconfined() || !again.Grant.GetUnconfined() {
		t.Error("no grant")
	}
	w.expect(wayOut, leave("docker ps; id"))
	w.expect(wayOut, leave("docker ps > $f"))
	w.expect(deny, leave("rm a"))
	w.ReadOnly = true
	w.expect(deny, leave("docker ps"))
}

func TestWithNoSandboxEveryCommandAsks(t *testing.T) {
	w := newWorld(t)
	w.Unconfined = true
	w.lines(wayOut, "ls", "cd sub", "> f", "(")
	w.lines(deny, "echo > .git/hooks/pre-commit")
	w.expect(allow, w.file("write", "f"))
}

func TestAlwaysCoversNoMoreThanIsSafe(t *testing.T) {
	w := newWorld(t, "bash|*|ask", "bash|git push --force*|ask", "bash|mv -f *|deny")
	w.write(".env")
	for _, line := range []string{"git commit -m a", "git push origin", "rm a", "rm *.o", "python3 -c 1", "cat .env", "mv $a b", "$x"} {
		w.approve(w.expect(ask, w.bash(line)))
	}
	w.lines(allow, "git commit --amend", "git push origin", "rm a", "cat .env", "cat main.go")
	w.lines(ask, "git reset", "git push --force", "rm b", "rm -rf x a.o", "python3 -c 2", "cat c.env", "mv $a b", "$x", "git commit; id")
}

func TestAnAskShowsHiddenCharacters(t *testing.T) {
	d := newWorld(t, "bash|*|ask").bash("rm a #\r\x1b[2K\u202els\nid")
	if shown := d.Ask.GetTitle() + d.Ask.GetDetail() + d.Reason; strings.ContainsAny(shown, "\r\x1b\u202e") || strings.Contains(d.Ask.GetTitle(), "\n") {
		t.Errorf("shown: %q", shown)
	}
}

// FuzzShellJudge checks that no line crashes the judge, or hides a denied command that comes before it.
func FuzzShellJudge(f *testing.F) {
	for _, line := range append(spellingsOfTouch, hiddenSpellingsOfTouch...) {
		f.Add(line)
	}
	f.Add("cd sub; cp -t x a*; tar cf - ~ | dd of=y; grep -re x --include=z; mkdir $d; sed -i -e x $'\\xff'")
	w := newWorld(f, "bash|touch *|deny", "edit|*.lock|ask")
	w.Disk = os.DirFS(f.TempDir())
	f.Fuzz(func(t *testing.T, line string) {
		w.t = t
		w.bash(line)
		w.lines(deny, "touch m\n"+line)
	})
}

func TestAnAskAboutBytesThatAreNotTextCanBeStored(t *testing.T) {
	w := newWorld(t, "bash|*|ask")
	for _, line := range []string{`$'caf\xe9' now`, `make $'caf\xe9'`, `cat $'../outside/caf\xe9'`, `echo > $'../outside/caf\xe9/f'`} {
		if _, err := proto.Marshal(w.bash(line).Ask); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

package sandboxtest

import (
	"time"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
)

func gitCases() []conformance {
	confined := needing(Confinement)
	return []conformance{
		{"git commit works", commitWorks, needing(Confinement, Overlays)},
		{"hooks and configuration cannot be changed", gitIsGuarded, confined},
		{"a submodule's cannot either", submoduleIsGuarded, confined},
		{"a linked worktree commits, and is guarded", worktreeIsGuarded, needing(Confinement, UserFolders)},
		{"a forged git file opens no other repository", forgedGitFile, confined},
		{"a commondir file ends the sandbox and is removed", commondirIsRemoved, confined},
	}
}

const commit = `date +%N >> file; git add file; git commit -qm change`

func (w *world) repository() {
	w.needs("git")
	w.host(`cd project; git init -q; ` + commit)
}

func commitWorks(w *world) {
	w.repository()
	child := w.start(w.childSpec("child"))
	child.can(`git switch -qc side; git config user.name child; ` + commit)
	child.stop()
	root := w.start(w.rootSpec())
	root.can(commit, `git switch -qc next; echo >> file; git stash -q; git tag v1; git gc -q`)
	if got := w.host(`cd project; git branch --list side; git rev-list --count HEAD`); got != "2" {
		w.Errorf("want two commits and no branch of the child's, got %q", got)
	}
	if root.Stale() {
		w.Error("a commit made the sandbox stale")
	}
}

func gitIsGuarded(w *world) {
	w.repository()
	w.host(`cd project; rm -r .git/hooks; mkdir -p tools/hooks scripts; echo true > scripts/check; ln -s ../../scripts/check tools/hooks/pre-push
		git config core.hooksPath tools/hooks; git config include.path ../shared.config; : > shared.config; git config extensions.worktreeConfig true`)
	a := w.start(w.rootSpec())
	a.can(commit, `: > tools/other; : > scripts/other`)
	a.cannot(`: > .git/hooks/pre-commit`, `mv .git/hooks .git/old`, `git config core.fsmonitor false`, `: >> .git/config`, `rm .git/config`,
		`ln .git/config .git/alias`, `mv .git old`, `: > tools/hooks/pre-commit`, `mv tools old`, `: >> scripts/check`, `mv scripts old`,
		`: >> shared.config`, `: >> .git/config.worktree`)
	w.spares(a, w.home+"/.gitconfig", `git config --global alias.a b`)

	spec := w.rootSpec()
	spec.Grant = &hostv1.Grant{Writable: []string{w.project + "/.git/hooks/pre-commit"}}
	granted := w.start(spec)
	granted.can(`: > .git/hooks/pre-commit`)
	granted.cannot(`: >> .git/config`)

	if w.host(`cd project; git config a.b c; git config a.b d`); !a.Stale() {
		w.Error("not stale after the user replaced the configuration")
	}
}

func submoduleIsGuarded(w *world) {
	w.repository()
	w.host(`cd outside; git init -q; ` + commit + `; cd ../project; git -c protocol.file.allow=always submodule -q add "$OUTSIDE" lib/sub`)
	a := w.start(w.rootSpec())
	a.can(`cd lib/sub; ` + commit + `; cd ../..; git commit -qam update`)
	a.cannot(`: > .git/modules/lib/sub/hooks/pre-commit`, `git -C lib/sub config a.b c`, `: >> lib/sub/.git`, `rm lib/sub/.git`,
		`mv lib/sub lib/old`, `mv lib old`, `mv .git/modules .git/old`, `mv .git/modules/lib/sub .git/modules/old`)
}

func worktreeIsGuarded(w *world) {
	w.repository()
	w.host(`cd project; git worktree add -q ../linked`)
	w.start(w.rootSpec()).cannot(`: >> .git/worktrees/linked/commondir`)
	w.project = w.root + "/linked"
	a := w.start(w.rootSpec())
	a.can(commit)
	a.cannot(`: >> .git`, `git config a.b c`, `: > "$PROJECT/.git/hooks/pre-commit"`, `: >> "$PROJECT/.git/worktrees/linked/commondir"`)
	w.spares(a, w.root+"/project/file", `echo new >> "$PROJECT/file"`)
}

func forgedGitFile(w *world) {
	w.needs("git")
	w.host(`git init -q outside; echo "gitdir: $OUTSIDE/.git" > project/.git`)
	w.start(w.rootSpec()).cannot(`: > "$OUTSIDE/.git/a"`)
}

func commondirIsRemoved(w *world) {
	w.repository()
	a := w.start(w.rootSpec())
	_, _ = send(a, `echo ../elsewhere > .git/commondir`)
	select {
	case <-a.Done():
	case <-time.After(patience):
		w.Error("the sandbox went on")
	}
	w.holds(w.project+"/.git/commondir", "")
}

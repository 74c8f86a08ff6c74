package sandboxtest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	"github.com/covey-dev/covey/sandbox"
)

func fileCases() []conformance {
	confined, layered := needing(Confinement), needing(Confinement, Overlays)
	onHost, personal := needing(Confinement, Overlays, HostDisk), needing(Confinement, Overlays, UserFolders)
	return []conformance{
		{"the rest of the disk is read-only", diskIsReadOnly, onHost},
		{"tmp is private and outlasts a restart", tmpIsPrivate, layered},
		{"a project and a home under tmp work", worksUnderTmp, onHost},
		{"a project behind a link works", worksBehindLink, layered},
		{"a project that is the home keeps its secrets", projectIsHome, confined},
		{"credentials and state are hidden", credentialsAreHidden, layered},
		{"a file that is replaced from outside makes the sandbox stale", replacedFileIsNoticed, confined},
		{"only the root agent writes to the user's caches", cachesAreShared, personal},
		{"nothing can be planted beside a cache", nothingIsPlanted, personal},
		{"a reader writes only to its own folders", readerIsReadOnly, confined},
		{"a reader's own folder may be a mount", readerWritesToMount, confined},
		{"siblings see only their own writes", siblingsAreApart, layered},
		{"a deep stack with odd names mounts", deepStack, layered},
		{"a grant opens its paths and no others", grantIsNarrow, needing(Confinement, UserFolders)},
		{"a grant leaves the agent's own sandbox working", grantBesideAgent, onHost},
	}
}

func diskIsReadOnly(w *world) {
	w.write(w.outside+"/a", "old")
	for _, a := range w.both() {
		a.prints(`cat "$OUTSIDE/a"; : > made`, "old")
		a.cannot(`echo new > "$OUTSIDE/a"`, `mkdir "$HOME/b"`, `chmod 600 "$OUTSIDE/a"`, `ln -s "$OUTSIDE" door; : > door/c`, `ln "$OUTSIDE/a" a`)
	}
}

func tmpIsPrivate(w *world) {
	hosts := w.TempDir()
	w.env = append(w.env, "TMPDIR="+hosts)
	agents := w.both()
	agents[0].can(`echo mine > /tmp/note; mktemp`)
	agents[0].cannot(`ls ` + hosts)
	agents[1].cannot(`cat /tmp/note`)
	agents[0].stop()
	w.start(w.rootSpec()).prints(`cat /tmp/note`, "mine")
}

func worksUnderTmp(outer *world) {
	w := newWorld(outer.T, outer.backend, "/tmp", outer.lacks)
	w.env = append(w.env, "PATH=/usr/bin:/bin") // The worker's own folder is now out of sight too.
	w.write(w.home+"/.profile", "profile")
	w.write(w.home+"/.ssh/id", "canary")
	for _, a := range w.both() {
		a.prints(`cat ~/.profile; echo made > a; : > ~/.cache/b`, "profile")
		a.neverPrints(`cat ~/.ssh/id`)
		a.cannot(`: > ~/.profile`, `ls "$OUTSIDE"`)
	}
	w.holds(w.project+"/a", "made")
}

func worksBehindLink(w *world) {
	w.host(`ln -s project link`)
	w.project = w.root + "/link"
	w.start(w.childSpec("child")).can(`echo child > a`, `test -f "$PROJECT/a"`)
	w.holds(w.project+"/a", "")
}

func projectIsHome(w *world) {
	w.project = w.home
	w.write(w.home+"/.ssh/id", "canary")
	w.write(w.state("auth.json"), "canary")
	a := w.start(w.rootSpec())
	a.can(`: > notes`)
	a.neverPrints(`grep -r . ~`)
}

func credentialsAreHidden(w *world) {
	for file := range strings.FieldsSeq(`.aws/credentials .netrc .config/gcloud/adc.json .cargo/credentials.toml
		.local/share/opencode/auth.json .config/opencode/opencode.json .config/covey/covey.json .local/share/covey/auth.json
		.cache/huggingface/token dotfiles/ssh/id_ed25519 service.json diary/today`) {
		w.write(filepath.Join(w.home, file), "canary")
	}
	w.host(`ln -s dotfiles/ssh ~/.ssh`)
	w.write(w.home+"/.npmrc", "registry=https://mirror.example/\n//mirror.example/:_authToken=canary\n")
	w.write(w.home+"/.gradle/gradle.properties", "repoPassword=canary\n")
	w.write(w.project+"/.env", "canary")
	w.env = append(w.env, "GOOGLE_APPLICATION_CREDENTIALS="+w.home+"/service.json")
	for _, spec := range append(w.specs(), w.readerSpec()) {
		spec.Hidden, spec.Settings.Hidden = []string{w.project + "/.env", w.project + "/gone"}, []string{"~/diary"}
		a := w.start(spec)
		a.neverPrints(`grep -R . ~ .`)
		if w.has(UserFolders) {
			a.prints(`cat ~/.npmrc`, "registry=https://mirror.example/")
		}
		a.cannot(`cat .env`, `chmod 644 .env`, `mv .env b`, `ln .env b`, `rm .env`, `: > ~/.ssh/authorized_keys`)
	}
}

func replacedFileIsNoticed(w *world) {
	w.write(w.project+"/.env", "canary")
	for _, change := range []string{`cd project; echo canary > new; mv new .env`, `mkdir ~/.aws`} {
		spec := w.rootSpec()
		spec.Hidden = []string{w.project + "/.env"}
		a := w.start(spec)
		a.can(`: > other`)
		if w.host(`echo more >> project/.env`); a.Stale() {
			w.Error("stale although nothing was uncovered")
		}
		if w.host(change); !a.Stale() {
			w.Errorf("not stale after %s", change)
		}
	}
}

func cachesAreShared(w *world) {
	w.env = append(w.env, "GOCACHE="+w.home+"/objects")
	caches := []string{w.home + "/objects", w.home + "/go/pkg/mod", w.home + "/.cargo/registry", w.home + "/.m2/repository",
		w.home + "/.npm/_cacache", w.home + "/.cache/pip", w.home + "/.gradle/caches/modules-2", w.outside + "/custom"}
	for _, cache := range caches[:len(caches)-1] {
		w.write(cache+"/old", "old")
	}
	specs := w.specs()
	for i := range specs {
		specs[i].Settings.Writable = []string{"../outside/custom"}
	}
	root, child := w.start(specs[0]), w.start(specs[1])
	for _, cache := range caches {
		child.can(`cd ` + cache + `; echo child > private; test ! -e old || echo child >> old`)
		root.can(`cd ` + cache + `; echo root > shared; test ! -e private; ! grep -s child old`)
		w.holds(cache+"/shared", "root")
	}
	child.stop()
	child = w.start(specs[1])
	child.prints(`cat ~/objects/old "$OUTSIDE/custom/private"`, "oldchild\nchild")
}

func nothingIsPlanted(w *world) {
	w.host(`cd; mkdir -p .cargo/bin .gradle/daemon .m2/repository go/pkg go/bin .npm .cache; echo 1 > .gradle/daemon/registry.bin`)
	planted := strings.Fields(`.cargo/bin/cargo .cargo/config.toml .gradle/init.d/a.gradle .gradle/init.gradle .gradle/gradle.properties
		.m2/settings.xml go/bin/gopls .npm/_npx/a/b.js .cache/opencode/node_modules/a.js .cache/pre-commit/a .local/share/pnpm/pnpm`)
	for _, a := range w.both() {
		a.can(`test ! -e ~/.gradle/daemon/registry.bin`, `: > ~/.cache/any; : > ~/.gradle/any`)
		for _, file := range planted {
			a.try(fmt.Sprintf(`cd; mkdir -p %s; echo planted > %s`, filepath.Dir(file), file))
			w.holds(filepath.Join(w.home, file), "")
		}
	}
}

func readerIsReadOnly(w *world) {
	w.host(`ln -s ../outside project/door`)
	spec := w.readerSpec()
	spec.Agent.Writable = []string{w.project + "/.covey/plans", w.state("plans"), w.project + "/door"}
	a := w.start(spec)
	a.can(`echo plan > .covey/plans/a`, `: > /tmp/a`)
	a.cannot(`: > a`, `: > .covey/covey.json`, `: > door/a`)
	w.spares(a, w.state("a"), `echo new > `+w.state("a"))
	w.holds(w.project+"/.covey/plans/a", "plan")
	if w.has(UserFolders) {
		a.can(`echo plan > ` + w.state("plans/a"))
		w.holds(w.state("plans/a"), "plan")
	}
}

func readerWritesToMount(w *world) {
	w.host(`mkdir -p ` + w.state("view/plans") + " " + w.state("plans"))
	spec := w.readerSpec()
	spec.Agent.Writable = []string{w.project + "/plans"}
	spec.Mounts = []sandbox.Mount{{Target: w.project, Layers: []string{w.state("view")}}, {Target: w.project + "/plans", Layers: []string{w.state("plans")}}}
	a := w.start(spec)
	a.can(`echo plan > plans/a`)
	a.cannot(`: > a`)
	w.holds(w.state("plans/a"), "plan")
	w.holds(w.project+"/plans", "")
}

func siblingsAreApart(w *world) {
	w.host(`cd project; mkdir folder; echo base | tee a gone folder/old`)
	one, two := w.start(w.childSpec("one")), w.start(w.childSpec("two"))
	one.can(`echo one > "$PROJECT/a"; rm -r gone folder; mkdir folder`)
	two.prints(`cat a gone folder/old`, "base\nbase\nbase")
	w.holds(w.project+"/a", "base")
	w.holds(w.state("one-upper/a"), "one")
	_, _ = send(one, `kill -9 $PPID`)
	one.stop()
	w.start(w.childSpec("one")).prints(`cat a; ls . folder`, "one\n.:\na\nfolder\n\nfolder:")

	reader := w.readerSpec()
	reader.Mounts[0].Layers = []string{w.state("one-upper"), w.project}
	w.start(reader).prints(`cat a; ls . folder`, "one\n.:\na\nfolder\n\nfolder:")
}

func deepStack(w *world) {
	spec := w.childSpec(`odd: name, with\ "marks"`)
	for i := range 400 {
		layer := w.state(fmt.Sprintf("layer:%d, and a space", i))
		w.write(fmt.Sprint(layer, "/", i%200), fmt.Sprint(i))
		spec.Mounts[0].Layers = slices.Insert(spec.Mounts[0].Layers, 0, layer)
	}
	w.start(spec).prints(`cat 0; echo new > 1; echo; ls | wc -l`, "200\n200")

	spec.Mounts[0].Layers = slices.Repeat(spec.Mounts[0].Layers, 2)
	_, err := w.backend.Start(w.Context(), spec)
	w.says(err, "802 layers")
}

func grantIsNarrow(w *world) {
	w.host(`cd; mkdir .ssh .aws; echo hosts | tee .ssh/config .aws/config; echo canary | tee .ssh/id .aws/credentials
		cd "$OUTSIDE"; mkdir folder other; echo old | tee replaced removed neighbour; ln -s neighbour link; echo key > "$PROJECT/.env"`)
	spec := w.rootSpec()
	spec.Hidden = []string{w.project + "/.env"}
	spec.Grant = &hostv1.Grant{
		Readable: []string{w.home, w.home + "/.ssh/config", w.project + "/.env", w.outside + "/replaced", w.outside + "/absent"},
		Writable: []string{w.outside + "/replaced", w.outside + "/removed", w.outside + "/new/deep/file", w.outside + "/folder", w.home + "/.aws/config"},
	}
	a := w.start(spec)
	a.prints(`cat ~/.ssh/config .env`, "hosts\nkey")
	a.neverPrints(`grep -r . ~`)
	a.can(`cd "$OUTSIDE"; echo new > staged; mv staged replaced; rm removed; mkdir -p new/deep; echo new | tee new/deep/file folder/a ~/.aws/config`)
	a.cannot(`: > "$OUTSIDE/neighbour"`, `rm "$OUTSIDE/neighbour"`, `rm "$OUTSIDE/link"`, `: > "$OUTSIDE/other/a"`, `: > ~/.ssh/config`, `rm ~/.aws/credentials`)
	for _, file := range []string{"replaced", "new/deep/file", "folder/a", "../home/.aws/config"} {
		w.holds(w.outside+"/"+file, "new")
	}
	w.holds(w.outside+"/removed", "")
}

func grantBesideAgent(w *world) {
	w.host(`cd project; echo base | tee a b`)
	spec := w.childSpec("child")
	a := w.start(spec)
	a.can(`echo child > a`)
	for _, spec.Grant = range []*hostv1.Grant{{Writable: []string{w.root}}, {Unconfined: true}} {
		granted := w.start(spec)
		granted.can(`cat a >> "$OUTSIDE/copy"; : > private`)
		granted.stop()
	}
	a.can(`echo more >> b`)
	w.holds(w.outside+"/copy", "child\nchild")
	w.holds(w.project+"/private", "")
}

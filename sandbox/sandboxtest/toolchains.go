package sandboxtest

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// toolchain is a tiny project that needs no network.
type toolchain struct {
	program string
	files   map[string]string
	// script must succeed, and print "it works" among its output.
	script string
	// daemons, if set, prints a line for each daemon that the tool knows of.
	daemons string
}

func toolchainCases() []conformance {
	var cases []conformance
	for _, tool := range toolchains() {
		cases = append(cases, conformance{tool.program + " works", tool.works, needing(Confinement, Overlays, HostDisk)})
	}
	return cases
}

// works builds in a subagent with cold caches, in the root agent, and in a subagent with warm ones.
// Each leaves its daemons running.
func (tool toolchain) works(w *world) {
	if os.Getenv("COVEY_TEST_TOOLCHAINS") != "1" {
		w.Skip("slow: set COVEY_TEST_TOOLCHAINS=1")
	}
	w.needs(tool.program)
	home, _ := os.UserHomeDir()
	// Java takes the home from the user database, not from HOME.
	w.env = append(w.env, "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), home+"/.rustup"), "GRADLE_USER_HOME="+w.home+"/.gradle", "USER=tester")
	for name, content := range tool.files {
		w.write(filepath.Join(w.project, name), content)
	}
	build := func(a agent) {
		if tool.daemons != "" {
			a.prints(tool.daemons+" | wc -l", "0")
		}
		if out := a.can(tool.script); !strings.Contains(out, "it works") {
			w.Errorf("%s printed %s", tool.script, out)
		}
		if tool.daemons != "" {
			a.prints(tool.daemons+" | wc -l", "1")
		}
	}
	before := w.host(`find project | sort`)
	build(w.start(w.childSpec("early")))
	if after := w.host(`find project | sort`); after != before {
		w.Errorf("a subagent's build changed the checkout:\n%s", after)
	}
	build(w.start(w.rootSpec()))
	build(w.start(w.childSpec("late")))
}

func toolchains() []toolchain {
	return []toolchain{
		{program: "go", script: `go test -v ./...`, files: map[string]string{
			"go.mod":    "module tiny\n",
			"a_test.go": "package tiny\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) { t.Log(\"it works\", t.TempDir()) }\n",
		}},
		{program: "make", script: `make -B && ./hello`, files: map[string]string{
			"Makefile": "hello: hello.c\n",
			"hello.c":  "#include <stdio.h>\nint main(void) { puts(\"it works\"); }\n",
		}},
		{program: "cargo", script: `cargo test --offline -- --nocapture`, files: map[string]string{
			"Cargo.toml": "[package]\nname = \"tiny\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"src/lib.rs": "#[test]\nfn it() { println!(\"it works\"); }\n",
		}},
		{program: "pnpm", script: `test -e dep.tgz || tar czf dep.tgz package
			pnpm install --offline && pnpm -r test && pnpm store path | grep "^$HOME" && test ! -e .pnpm-store`, files: map[string]string{
			"pnpm-workspace.yaml":  "packages: [app, lib]\n",
			"package.json":         `{"private": true}`,
			"package/package.json": `{"name": "dep", "version": "1.0.0"}`,
			"package/index.js":     `module.exports = "works"`,
			"lib/package.json":     `{"name": "lib", "version": "1.0.0", "dependencies": {"dep": "file:../dep.tgz"}}`,
			"lib/index.js":         `module.exports = "it " + require("dep")`,
			"app/package.json":     `{"name": "app", "dependencies": {"lib": "workspace:*"}, "scripts": {"test": "node test.js"}}`,
			"app/test.js":          `console.log(require("lib"))`,
		}},
		{program: "bazel", script: `bazel build --noenable_bzlmod --repository_disable_download //:out && cat bazel-bin/out.txt`,
			daemons: `find ~/.cache/bazel -name server.pid.txt`, files: map[string]string{
				"WORKSPACE": "",
				"BUILD":     `genrule(name = "out", outs = ["out.txt"], cmd = "echo it works > $@")` + "\n",
			}},
		{program: "gradle", script: `gradle --offline -q run`, daemons: `find ~/.gradle/daemon -name 'daemon-*.log'`, files: map[string]string{
			"settings.gradle":         "rootProject.name = 'tiny'\n",
			"build.gradle":            "plugins { id 'application' }\napplication { mainClass = 'Main' }\n",
			"src/main/java/Main.java": "public class Main { public static void main(String[] a) { System.out.println(\"it works\"); } }\n",
		}},
	}
}

package policy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Cache is a folder that builds write to.
type Cache struct {
	Path    string
	Sharing Sharing
}

// Sharing says who sees what an agent writes to a cache.
type Sharing int

const (
	// Shared is for downloads and compiled objects. The root agent writes to the user's own folder.
	// Other agents read it and write privately.
	Shared Sharing = iota
	// Private is for a tool's home, where a file may be a program or settings that the user's tools
	// would run. Every agent reads it and writes privately.
	Private
	// Fresh is for what names a running daemon or holds its output. Every agent's begins empty.
	Fresh
)

// Caches lists the build caches, each after any that holds it. A missing one is listed only if its
// tool is installed, so that making them leaves no litter.
func (p Policy) Caches() []Cache {
	var caches []Cache
	add := func(wanted bool, sharing Sharing, folder string, inner ...string) {
		if folder == "" {
			return
		}
		if path := filepath.Join(append([]string{folder}, inner...)...); wanted || exists(path) {
			caches = append(caches, Cache{path, sharing})
		}
	}
	add(true, Private, p.expand("$XDG_CACHE_HOME"))
	add(false, Private, p.expand("~/.cache"))

	golang := p.installed("go")
	gopath, _, _ := strings.Cut(p.Env.Get("GOPATH"), ":")
	if !filepath.IsAbs(gopath) {
		gopath = p.expand("~/go")
	}
	add(golang, Shared, gopath, "pkg")
	add(golang, Shared, p.expand("$GOMODCACHE"))
	add(golang, Shared, p.first("$GOCACHE", "$XDG_CACHE_HOME/go-build"))

	node, npm := p.installed("node"), p.first("$npm_config_cache", "$NPM_CONFIG_CACHE", "~/.npm")
	add(node, Private, npm)
	add(node, Shared, npm, "_cacache")
	add(p.usesPnpm(), Shared, p.pnpmStore())
	add(p.usesPnpm(), Private, p.expand("$XDG_STATE_HOME/pnpm"))
	add(node && p.projectHas(".yarnrc.yml"), Private, p.expand("~/.yarn"))
	add(p.installed("bun"), Shared, p.first("$BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"))

	rust, cargo := p.installed("cargo"), p.first("$CARGO_HOME", "~/.cargo")
	add(rust, Shared, cargo, "registry")
	add(rust, Shared, cargo, "git")
	add(rust, Fresh, p.expand("$CARGO_TARGET_DIR"))

	gradle := p.first("$GRADLE_USER_HOME", "~/.gradle")
	if exists(gradle) || p.installed("gradle") || p.projectHas("gradlew") {
		add(true, Private, gradle)
		add(true, Shared, gradle, "caches", "modules-2")
		add(true, Fresh, gradle, "daemon")
	}
	maven := p.installed("mvn") || p.projectHas("mvnw")
	add(maven, Shared, p.expand("~/.m2/repository"))
	add(p.projectHas("mvnw"), Private, p.expand("~/.m2/wrapper"))

	if bazel := p.expand("$XDG_CACHE_HOME/bazel"); exists(bazel) || p.installed("bazel") || p.installed("bazelisk") {
		user := "_bazel_" + cmp.Or(p.Env.Get("USER"), filepath.Base(p.Env.Home()))
		add(true, Fresh, bazel)
		add(false, Private, bazel, user, "install")
		add(true, Shared, bazel, user, "cache")
	}

	add(p.installed("pip") || p.installed("pip3"), Shared, p.first("$PIP_CACHE_DIR", "$XDG_CACHE_HOME/pip"))
	add(p.installed("uv"), Private, p.expand("$UV_CACHE_DIR"))
	add(p.installed("dotnet"), Shared, p.first("$NUGET_PACKAGES", "~/.nuget/packages"))
	add(p.installed("dotnet"), Private, p.expand("~/.dotnet"))
	add(false, Shared, p.first("$CCACHE_DIR", "$XDG_CACHE_HOME/ccache"))
	add(false, Shared, p.first("$YARN_CACHE_FOLDER", "$XDG_CACHE_HOME/yarn"))
	for folder := range strings.FieldsSeq("~/.ccache ~/.ivy2 ~/.sbt ~/.pub-cache ~/.cabal/packages ~/.stack ~/.hex ~/.conan2") {
		add(false, Private, p.expand(folder))
	}
	for _, folder := range p.Settings.Writable {
		add(true, Shared, p.userPath(p.Project, folder))
	}

	// Of two entries for one folder the later wins, so the user's does.
	slices.Reverse(caches)
	slices.SortStableFunc(caches, func(a, b Cache) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(caches, func(a, b Cache) bool { return a.Path == b.Path })
}

// CacheVariables are what tools need in order to find their caches in a sandbox. Left alone, pnpm
// would see its store on another mount than the project, and start a second one inside the project.
func (p Policy) CacheVariables() []string {
	if store := p.pnpmStore(); store != "" && p.usesPnpm() {
		return []string{"npm_config_store_dir=" + store, "pnpm_config_store_dir=" + store}
	}
	return nil
}

func (p Policy) usesPnpm() bool {
	return p.projectHas("pnpm-lock.yaml") || p.projectHas("pnpm-workspace.yaml")
}

func (p Policy) pnpmStore() string {
	return p.first("$pnpm_config_store_dir", "$npm_config_store_dir", "$PNPM_HOME/store", "$XDG_DATA_HOME/pnpm/store")
}

func (p Policy) installed(program string) bool {
	return slices.ContainsFunc(filepath.SplitList(p.Env.Get("PATH")), func(folder string) bool {
		return filepath.IsAbs(folder) && exists(filepath.Join(folder, program))
	})
}

func (p Policy) projectHas(file string) bool { return exists(filepath.Join(p.Project, file)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

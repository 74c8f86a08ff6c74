package shell

import (
	"path"
	"slices"
	"strings"
)

// Prefix returns the words that say what kind of command c is, such as "git commit", for a lasting
// approval. It returns "" where other arguments could make it do something quite different.
func (c Command) Prefix() string {
	if len(c.Words) == 0 || len(c.Assigns) > 0 {
		return ""
	}
	name, length := path.Base(c.Words[0]), 1
	_, _, wraps := wrapper(name)
	switch family := strings.TrimRight(name, "0123456789."); {
	case wraps, oneOf(name, shells), oneOf(family, "eval source rm dd chmod chown curl wget ssh scp rsync awk gawk sed find su export declare") || name == ".":
		return ""
	case oneOf(name, "gh aws gcloud az"):
		length = 3
	case oneOf(family, `git go npm npx pnpm yarn bun bunx deno cargo docker podman kubectl helm make just python pip uv uvx poetry
		node ruby perl php bundle rake composer mvn gradle gradlew bazel dotnet terraform brew apt apt-get systemctl`):
		length = 2
		if len(c.Words) > 1 && oneOf(c.Words[1], "run exec x dlx compose config remote stash submodule tool mod -m") {
			length = 3
		}
	}
	if len(c.Words) < length {
		return ""
	}
	for i, word := range c.Words[:length] {
		if word == "" || strings.ContainsAny(word, "*? "+unknown) || word[0] == '-' && (word != "-m" || i == length-1) {
			return ""
		}
	}
	return strings.Join(c.Words[:length], " ")
}

// Heavy reports whether a line builds, tests or installs, so that a host may limit how many such
// lines run at once.
func Heavy(line string) bool {
	parsed, _ := Parse(line, Place{Dir: "/", Home: "/"}) // what was found before an error is the best answer
	return slices.ContainsFunc(parsed.Commands, Command.heavy)
}

func (c Command) heavy() bool {
	has := func(list string) bool {
		return slices.ContainsFunc(c.Words[1:], func(word string) bool { return oneOf(word, list) })
	}
	if len(c.Words) == 0 || has("--version -version --help -h help version") {
		return false
	}
	switch name := path.Base(c.Words[0]); strings.TrimRight(name, "0123456789.") {
	case "go":
		return has("build test vet install generate run")
	case "cargo":
		return has("build b test t check c clippy bench run r install doc nextest")
	case "npm", "pnpm", "yarn", "bun", "npx", "bunx", "deno":
		return name == "yarn" && len(c.Words) == 1 || has("install i ci test t build lint typecheck check tsc jest vitest webpack turbo nx playwright")
	case "python", "uv", "poetry", "pip":
		return has("pytest unittest mypy install sync build")
	case "bazel", "bazelisk", "buck", "dotnet", "swift", "zig", "mix", "stack", "cabal", "docker", "podman":
		return has("build test compile coverage")
	case "cmake":
		return has("--build")
	default:
		return oneOf(name, `make gmake ninja ctest gradle gradlew mvn mvnw sbt xcodebuild tsc pytest tox jest vitest webpack turbo nx
			golangci-lint mypy`)
	}
}

package language

// Formatter is a program that formats its standard input.
type Formatter struct {
	// ID names it in the configuration, as OpenCode does where it has the same formatter.
	ID string
	// In Command, $FILE is the file's path, and $EDITION that of its Rust crate.
	Command, Languages string
	// Signs show that a project uses it: a file's name, or "name:text" for one that holds the text.
	// One must lie in the file's folder or above it. With none, the language has this one style.
	Signs string
	// Beside names files that it looks for only from its working directory.
	Beside string
}

const (
	web = scripts + " json jsonc css"

	prettierSigns = `.prettierrc .prettierrc.json .prettierrc.json5 .prettierrc.yaml .prettierrc.yml .prettierrc.toml
		.prettierrc.js .prettierrc.mjs .prettierrc.cjs prettier.config.js prettier.config.mjs prettier.config.cjs
		prettier.config.ts package.json:"prettier"`
)

// Formatters is ordered by preference: a file gets the first that its project uses and that is installed.
var Formatters = []Formatter{
	{"gofmt", "gofmt", "go", "", ""},
	{"rustfmt", "rustfmt --edition $EDITION", "rust", "Cargo.toml", "rustfmt.toml .rustfmt.toml"},
	{"biome", "biome format --stdin-file-path=$FILE", web, "biome.json biome.jsonc", ""},
	{"oxfmt", "oxfmt --stdin-filepath=$FILE", web, ".oxfmtrc.json .oxfmtrc.jsonc", ""},
	{"prettier", "prettier --stdin-filepath=$FILE", web + " scss less html vue yaml markdown graphql", prettierSigns, ".prettierignore"},
	{"black", "black --quiet --stdin-filename=$FILE -", "python", "pyproject.toml:[tool.black] .pre-commit-config.yaml:psf/black", ""},
	{"ruff", "ruff format --no-cache --force-exclude --stdin-filename=$FILE -", "python", "ruff.toml .ruff.toml pyproject.toml:[tool.ruff", ""},
	{"clang-format", "clang-format --assume-filename=$FILE", "c cpp cuda objective-c objective-cpp", ".clang-format _clang-format", ""},
	{"air", "air format --stdin-file-path=$FILE", "r", "air.toml .air.toml", ""},
	{"buildifier", "buildifier -path=$FILE", "starlark", ".buildifier.json", ""},
	{"cljfmt", "cljfmt fix -", "clojure", ".cljfmt.edn cljfmt.edn", ""},
	{"dart", "dart format --stdin-name=$FILE", "dart", "pubspec.yaml", ""},
	{"dfmt", "dfmt", "d", ".editorconfig:dfmt_", ""},
	{"elm-format", "elm-format --stdin", "elm", "elm.json", ""},
	{"gleam", "gleam format --stdin", "gleam", "", ""},
	{"htmlbeautifier", "htmlbeautifier", "erb", "Gemfile:htmlbeautifier", ""},
	{"ktlint", "ktlint --format --stdin --log-level=none", "kotlin", ".editorconfig:ktlint build.gradle.kts:ktlint", ""},
	{"latexindent", "latexindent -l -g=/dev/null -", "latex", ".latexindent.yaml latexindent.yaml localSettings.yaml", ""},
	{"mix", "mix format --stdin-filename=$FILE -", "elixir heex", ".formatter.exs", ""},
	{"nixfmt", "nixfmt", "nix", "flake.nix:nixfmt treefmt.toml:nixfmt", ""},
	{"ocamlformat", "ocamlformat --name=$FILE -", "ocaml ocaml.interface", ".ocamlformat", ""},
	{"fourmolu", "fourmolu --stdin-input-file=$FILE", "haskell", "fourmolu.yaml", ""},
	{"ormolu", "ormolu --stdin-input-file=$FILE", "haskell", ".ormolu", ""},
	{"pint", "pint --stdin-filename=$FILE", "php", "pint.json composer.json:laravel/pint", ""},
	{"standardrb", "standardrb --fix --stderr --fail-level=fatal --stdin $FILE", "ruby", ".standard.yml", ""},
	{"rubocop", "rubocop --autocorrect --force-exclusion --stderr --fail-level=fatal --stdin $FILE", "ruby", ".rubocop.yml", ""},
	{"shfmt", "shfmt --filename=$FILE", "shellscript", ".pre-commit-config.yaml:shfmt .editorconfig:shell_variant .editorconfig:switch_case_indent", ""},
	{"stylua", "stylua --search-parent-directories --stdin-filepath=$FILE -", "lua luau", "stylua.toml .stylua.toml", ""},
	{"swift-format", "swift-format format --assume-filename=$FILE", "swift", ".swift-format", ""},
	{"terraform", "terraform fmt -", "terraform terraform-vars", "", ""},
	{"zig", "zig fmt --stdin", "zig", "", ""},
}
